"""The kernels of the quality rules, against the same rules in plain Python."""

import random

import numpy as np
import plain_quality
import pytest
from helpers import BITS, real_texts

from tokmill.clean.quality import c4, judging
from tokmill.clean.quality.settings import RULE_SETS, Quality
from tokmill.core.spans import Texts

PROSE = [
    *("the", "of", "mill", "Mill", "turns", "well-known", "don't", "3.14", "мельница", "a.b", "x"),
    *(" " * 30), *("\n" * 6), *".!?,:;()\"“”#•-…{=+/$©。", "...", "..", "\n\n", "\r\n", "://",
    *("[", "]", "[1]", "[edit]", "[citation needed]", "Lorem Ipsum", "JavaScript", "use cookies"),
]  # fmt: skip


def texts_for(seed):
    """Made of a few phrases each, so that lines and n-grams repeat."""
    rng, texts = random.Random(seed), ["", "\n", " ", "a"]
    for _ in range(150):
        bits = PROSE + BITS * rng.randint(0, 1)
        phrases = [
            "".join(rng.choices(bits, k=rng.randint(1, 30))) for _ in range(rng.randint(1, 6))
        ]
        texts.append("".join(rng.choices(phrases, k=rng.randint(1, 9))))
    return [*texts, *rng.sample(real_texts(), 6)]


def chosen(name, **limits):
    return Quality.model_validate({"quality": {name: limits}}).quality[0]


def values(rule_set, texts):
    [counts] = judging.counts_of(Texts.from_strings(texts), [rule_set])
    return np.column_stack(RULE_SETS[rule_set.name].values(counts)).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("gopher_quality", {"stop_words": ["the", "мельница", "of", "the"]}),
        ("gopher_repetition", {}),
        ("fineweb", {"short_line_chars": 9}),
    ],
)
def test_a_kernel_measures_what_plain_python_does(name, limits, seed):
    rule_set, texts = chosen(name, **limits), texts_for(seed)
    found = values(rule_set, texts)
    for text, ours in zip(texts, found, strict=True):
        assert ours == getattr(plain_quality, name)(text, rule_set.limits), text
    assert np.any(found, axis=0).all()  # each rule has met its case


@pytest.mark.parametrize("seed", range(8))
def test_c4_removes_what_plain_python_does_and_nothing_more_a_second_time(seed):
    limits = c4.C4(
        min_line_words=seed % 4,
        max_word_length=[1000, 9, None][seed % 3],
        line_punctuation=seed > 5,
        remove_citations=seed != 2,
        **{"line_phrases": ["MILL t", "мельница"]} if seed == 4 else {},
    )
    left, counts = c4.remove_lines(Texts.from_strings(texts := texts_for(seed)), limits)
    for text, new, (*found, changed) in zip(texts, left.to_text(), counts.tolist(), strict=True):
        assert (new, found) == plain_quality.c4(text, limits), text
        assert changed == (new != text)
    assert c4.remove_lines(left, limits)[0].to_text() == left.to_text()


def test_words_are_cut_as_the_manual_says():
    text = "(don't re-run os.path...) https://a.example/b-c, 3.14%"
    expected = "( don 't re - run os.path ... ) https://a.example/b-c , 3.14 %"
    assert plain_quality.words_of(text) == expected.split()


def test_a_long_text_is_counted_whole_in_pieces_of_bounded_size(monkeypatch):
    sizes, cut = [], judging.cut
    monkeypatch.setattr(judging, "PIECE", 1000)
    monkeypatch.setattr(judging, "cut", lambda texts: sizes.append(texts.length) or cut(texts))
    texts = ["the end", "of the mill\n" * 900, "mill " * 2000, "ж" * 5000 + "中" * 5000, "of"]
    found = values(chosen("gopher_quality"), texts)
    assert [each[0] for at, each in enumerate(found) if at != 3] == [2, 2700, 2000, 1]
    assert [each[-1] for each in found] == [1, 2, 0, 0, 1]
    assert found[3][0] * found[3][2] == pytest.approx(10_000) and max(sizes) <= 2000
