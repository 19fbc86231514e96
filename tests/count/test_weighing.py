"""Fractional weights, temperature, skip and whole_characters."""

import codecs

import pyarrow.parquet as pq
import pytest
from helpers import EOS, django_texts, jsonl, real_texts

import tokmill
from tokmill.core.errors import TokmillError
from tokmill.split.rules import unspell


def two_sources(mill, first, second):
    mill.write("b.jsonl", jsonl(second))
    mill.corpus(first).params["corpora"]["c"]["sources"].append({"path": "b.jsonl"})
    return mill


def counts(mill, name="m"):
    table = pq.read_table(mill / f"data/counts/{name}/words-00000.parquet").to_pydict()
    scale = mill.manifest(f"counts/{name}").get("scale", 1)
    return {word: n / scale for word, n in zip(table["word"], table["count"], strict=True)}


def test_half_the_weight_for_one_source_is_twice_the_weight_for_the_other(mill):
    two_sources(mill, real_texts()[:20], django_texts("ru"))
    mill.bpe("half", 3000, {"weights": {"c": 0.5}}, min_frequency=3)
    mill.bpe("twice", 3000, {"weights": {"b": 2}}, min_frequency=6).build()
    assert mill.spec("models/half") == mill.spec("models/twice")
    assert {word: 2 * n for word, n in counts(mill, "half").items()} == counts(mill, "twice")


def test_min_count_is_of_weighted_counts_and_by_default_leaves_nothing_out(mill):
    two_sources(mill, ["rare", *["often"] * 8], ["other"]).bpe(words={"weights": {"c": 0.25}})
    mill.bpe("least", words={"weights": {"c": 0.25}, "min_count": 2})
    mill.set(unigram={"u": {"words": {"corpus": "c", "weights": {"c": 0.25}}, "vocab_size": 300}})
    mill.build()
    assert counts(mill) == {"rare": 0.25, "often": 2, "other": 1}
    assert counts(mill, "least") == {"often": 2} and "a" in mill.model("models/u").ids


def test_a_source_counts_as_its_size_to_the_power_of_one_over_the_temperature(mill):
    two_sources(mill, ["aaaa"] * 270, ["bbbb"] * 10).bpe(words={"temperature": 3}).build()
    assert counts(mill)["aaaa"] / counts(mill)["bbbb"] == pytest.approx(27 ** (1 / 3))


@pytest.mark.parametrize(
    "words", [{"weights": {"c": -1}}, {"weights": {"c": 1e-9}}, {"temperature": 0.3}]
)
def test_a_weight_or_temperature_out_of_range_is_refused(mill, words):
    with pytest.raises(TokmillError, match=rf"words.{next(iter(words))}.*: expected"):
        mill.corpus(["text"]).bpe(words=words).build()


def test_skipped_text_adds_no_merges_and_parts_words_as_the_token_would(mill):
    parts = [part for text in real_texts()[:20] for part in text.split("\n\n")]
    joined = [EOS.join(parts[at : at + 9]) for at in range(0, len(parts), 9)]
    mill.corpus(joined).corpus(parts, name="d").bpe("spelled", 2000).bpe(
        size=2000, words={"skip": EOS}
    )
    mill.bpe("apart", 2000, {"corpus": "d"}).build()
    assert "endoftext" in mill.model("models/spelled").ids
    assert mill.spec("models/m") == mill.spec("models/apart")
    trained = tokmill.train_bpe(joined, 2000, split="gpt2", skip=[EOS], special_tokens=[EOS])
    assert trained.encode(parts[0]) == mill.library().encode(parts[0]).ids


def is_whole(token):
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(unspell(token))
    return "\ufffd" not in text and not (text and decoder.getstate()[0])


def test_whole_characters_keeps_every_token_from_cutting_across_one(mill):
    mill.corpus(django_texts("ja") + django_texts("ka")).bpe("plain", 2000)
    entry = {"base": "m", "keep": 257, "vocab_size": 2000, "words": {"corpus": "c"}}
    mill.bpe(size=2000, whole_characters=True)
    mill.set(extend={"x": entry | {"whole_characters": True}}).build()
    cutting = {
        name: [a + b for a, b in mill.model(f"models/{name}").merges if not is_whole(a + b)]
        for name in ("plain", "m", "x")
    }
    assert len(cutting["plain"]) > 50 and cutting["m"] == cutting["x"] == []
    assert mill.model("models/m").size == 2000
