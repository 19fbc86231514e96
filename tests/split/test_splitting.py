"""The scanner and the normaliser give the library's exact words."""

import random
import unicodedata

import numpy as np
import pytest
from helpers import odd_text, odd_texts, real_texts
from tokenizers import Regex, pre_tokenizers

from tokmill.core.spans import Spans
from tokmill.core.unicode import members
from tokmill.count.settings import Words
from tokmill.pipeline.count import DEFAULTS
from tokmill.split import presets, transducer
from tokmill.split.normalize import JOINING, Normalizer
from tokmill.split.pattern import UnsupportedError, long_folds
from tokmill.split.rules import WordRules, byte_level, sequence
from tokmill.split.splitter import fast_splitter, library_splitter, why_slow

EVERY_CHARACTER = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
ATOMS = [
    *"abcs1' .é中😀", r"\n", r"\x{e9}", r"\u4e2d", r"\.", r"\s", r"\S", r"\d", r"\D",
    r"\w", r"\W", r"\h", r"\p{L}", r"\p{Lu}", r"\P{N}", r"\p{M}", r"\p{Han}", "[a-c]", "[^a ]",
    r"[\r\n]", r"[^\s\p{L}\p{N}]", "[[:punct:]]", r"[\p{L}&&[^a-z]]", r"[\w-]", "[]a]", "(?i:k)",
    "(?i:'s|'t)", "(?i:[a-s])", "(?i:σ)",
]  # fmt: skip
REPEATS = [
    "",
    "",
    "",
    "+",
    "+",
    "*",
    "?",
    "{2}",
    "{1,3}",
    "{2,}",
    "{,2}",
    "+?",
    "*?",
    "??",
    "++",
    "?+",
    "*+",
    "{1,2}+",
    "{2}?",
]


def pipeline(split, normalize=None, kind="wordpiece"):
    return Words(corpus="c", split=split, normalize=normalize or []).rules(DEFAULTS[kind])


def words_of(split, texts):
    spans, first = split(Spans.from_bytes([text.encode() for text in texts]))
    words = spans.to_bytes()
    return [words[first[index] : first[index + 1]] for index in range(len(texts))]


def assert_same_words(described, texts):
    ours, theirs = (
        words_of(fast_splitter(described), texts),
        words_of(library_splitter(described), texts),
    )
    for text, one, other in zip(texts, ours, theirs, strict=True):
        assert one == other, (described, text)


def same_unless_given_up(described, texts):
    try:
        assert_same_words(described, texts)
    except BaseException as error:
        if "retry-limit" not in str(error):  # the library gives up on some nested repeats
            raise
        return False
    return True


def random_regex(rng, depth=0):
    def part():
        draw = rng.random()
        if draw < 0.12:
            inner = "|".join(rng.choice([*ATOMS[:28], "$"]) for _ in range(rng.choice([1, 1, 2])))
            return rng.choice([f"(?={inner})", f"(?!{inner})", "$", r"\z"])
        if draw < 0.3 and depth < 2:
            group = rng.choice(["(", "(?:"]) + random_regex(rng, depth + 1) + ")"
            return group + rng.choice(REPEATS[:14])
        return rng.choice(ATOMS) + rng.choice(REPEATS)

    return "|".join(
        "".join(part() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3))
    )


@pytest.mark.parametrize("preset", presets.PRESETS)
@pytest.mark.parametrize("kind", DEFAULTS)
def test_a_preset_is_fast_and_exact_on_real_and_odd_text(preset, kind):
    assert_same_words(
        pipeline(preset, kind=kind), [*real_texts()[::12], *odd_texts(0, 1500), "7" * 1300]
    )


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_a_preset_is_exact_on_every_code_point(preset):
    """Each stands in a run of its own kind, and after a letter, an apostrophe and a digit."""
    described, blocks = pipeline(preset), range(0, len(EVERY_CHARACTER), 64)
    texts = ["".join(EVERY_CHARACTER[at : at + 64]) for at in blocks]
    assigned = [
        each for each in EVERY_CHARACTER if unicodedata.category(each) not in ("Cn", "Co", "Lo")
    ]
    texts += [
        "".join(f"a{c}a'{c}1{c} " for c in assigned[at : at + 16])
        for at in range(0, len(assigned), 16)
    ]
    assert_same_words(described, texts)


@pytest.mark.parametrize("seed", range(4))
def test_random_regexes_give_the_librarys_pieces(seed):
    rng, compared = random.Random(seed), 0
    for _ in range(150):
        steps = []
        for _ in range(rng.choice([1, 1, 1, 2])):
            behaviour = rng.choice(
                [{}, {}, {}, {"behavior": "Removed"}, {"behavior": "Removed", "invert": True}]
            )
            steps.append(presets.isolate(random_regex(rng)) | behaviour)
        described = WordRules(None, sequence(steps, "pretokenizers"))
        if not why_slow(described):
            long_runs = [
                "".join(rng.choice("abs1 '\n") * rng.randint(1, 9) for _ in range(4))
                for _ in range(15)
            ]
            compared += same_unless_given_up(
                described, [odd_text(rng) for _ in range(40)] + long_runs
            )
    assert compared > 75


@pytest.mark.parametrize("regex", ["a+b", r"\s*\n|x", "(ab)+c|b", r"\d{20}|a{18,}b"])
def test_searches_that_fail_late_are_exact(regex):
    rng = random.Random(1)
    texts = [
        "".join(
            rng.choice(["a", "b", "ab", " ", "\n", "1", "c"]) * rng.choice([1, 19, 45])
            for _ in range(8)
        )
        for _ in range(300)
    ]
    assert_same_words(pipeline({"regex": regex}), texts)


@pytest.mark.parametrize(
    "split",
    [
        {"separator": " <SEP> "},
        {"separator": "a.b"},
        ["whitespace", "digits", {"separator": "##"}],
        {"regex": presets.DIGITS},
    ],
)
def test_separators_and_chains_are_exact(split):
    texts = [text.replace("the", " <SEP> ").replace("c", "a.b") for text in odd_texts(2, 800)]
    assert_same_words(pipeline(split), texts)


@pytest.mark.parametrize(
    "before", [[], presets.PRESETS["numbers"], [{"type": "Digits", "individual_digits": True}]]
)
def test_a_prefix_space_goes_where_the_library_puts_it(before):
    step = byte_level(use_regex=True) | {"add_prefix_space": True}
    assert_same_words(
        WordRules(None, sequence([*before, step], "pretokenizers")), odd_texts(3, 800)
    )


BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithNext", "MergedWithPrevious"]
SPELLED_DIGITS = "м12в²½3456 ¼789"  # the spelling of м ends in ¼, and that of в in ²


@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_each_behaviour_cuts_at_punctuation_or_a_character_as_the_library_does(behavior):
    texts = [*odd_texts(8, 400), "".join(EVERY_CHARACTER[:0x3100]), "a--b...¿«$"]
    for step in ({"type": "Punctuation"}, presets.remove("a")):
        assert_same_words(WordRules(None, step | {"behavior": behavior}), texts)


def test_splits_after_byte_level_see_each_byte_as_its_symbol():
    rng, compared = random.Random(9), 0
    for _ in range(120):
        choices = [
            {"type": "Digits", "individual_digits": rng.random() < 0.5},
            {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
            {"type": rng.choice(["WhitespaceSplit", "BertPreTokenizer"])},
            presets.remove(rng.choice("Ġ ¼")) | {"behavior": rng.choice(BEHAVIORS)},
            presets.isolate(random_regex(rng)),
            presets.remove("") | {"pattern": {"Regex": random_regex(rng)}, "invert": True},
        ]
        steps = [byte_level(use_regex=rng.random() < 0.5), *rng.sample(choices, rng.randint(1, 2))]
        described = WordRules(None, sequence(steps, "pretokenizers"))
        if not why_slow(described):
            texts = [SPELLED_DIGITS, *(odd_text(rng) for _ in range(30))]
            compared += same_unless_given_up(described, texts)
    assert compared > 70


@pytest.mark.parametrize(
    "step",
    [
        byte_level(),
        presets.isolate(presets.GROUP_DIGITS),
        presets.isolate("(?i:st)"),
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
    ],
)
def test_what_cannot_run_on_bytes_after_byte_level_is_left_to_the_library(step):
    assert "ByteLevel" in why_slow(WordRules(None, sequence([byte_level(), step], "pretokenizers")))


@pytest.mark.parametrize(
    "regex",
    [
        r"(?<=a)b",
        r"a(?=bc)",
        r"(a)\1",
        r"\bx",
        "^a",
        "(?>ab)c",
        "(?i:ss)",
        "(?i:s(?:t))",
        r"(?i:\p{L})",
        "(a*)*b",
        "(?x)a b",
        "[ab]*a[ab]{20}",
        "a{9999}",
    ],
)
def test_what_is_outside_the_subset_is_never_approximated(regex):
    with pytest.raises(UnsupportedError):
        fast_splitter(pipeline({"regex": regex}))


def test_the_list_of_long_case_folds_is_whole():
    assert {ord(each) for each in EVERY_CHARACTER if len(each.casefold()) > 1} == set(long_folds())


@pytest.mark.parametrize("preset", [*presets.PRESETS, {"regex": r"\p{L}+\d|\d+x|\s+y"}], ids=str)
@pytest.mark.parametrize("character", "7 x")
def test_a_million_of_one_character_is_split_whole(preset, character):
    """Quadratic time would take hours here."""
    spans, _ = fast_splitter(pipeline(preset))(Spans.from_bytes([character.encode() * 10**6]))
    dropped = character == " " and preset in ("bert", "whitespace")
    marked = ("▁" + character.replace(" ", "▁") * 10**6).encode()
    whole = len(marked) if preset == "sentencepiece" else 10**6
    assert (spans.ends - spans.starts).sum() == (0 if dropped else whole)


BERT = {
    "type": "BertNormalizer",
    "clean_text": True,
    "handle_chinese_chars": True,
    "strip_accents": None,
    "lowercase": True,
}
NORMALIZERS = [
    ["nfc"],
    ["nfkc", "lowercase"],
    ["nfd", "strip_accents"],
    ["lowercase", "nfkd", "strip_accents", "nfc"],
]


@pytest.mark.parametrize(
    "normalizer", [BERT, *(pipeline("bert", each).normalizer for each in NORMALIZERS)], ids=str
)
def test_normalising_by_cluster_equals_normalising_the_whole(normalizer):
    rng = random.Random(4)
    changing = [
        c
        for c in EVERY_CHARACTER[:0x20000]
        if unicodedata.decomposition(c) or unicodedata.combining(c)
    ]
    texts = odd_texts(4, 2000) + [
        "".join(rng.choices(changing + [*"a\0ᄀ가 ｶ"] * 300, k=12)) for _ in range(4000)
    ]
    described = WordRules(normalizer, None)
    ours = Normalizer(described)(Spans.from_bytes([text.encode() for text in texts])).to_text()
    assert ours == [*map(described.library().normalizer.normalize_str, texts)]


def test_a_cluster_never_starts_with_a_character_that_can_join_the_one_before():
    pairs = (unicodedata.decomposition(each).split() for each in EVERY_CHARACTER)
    seconds = {chr(int(pair[1], 16)) for pair in pairs if len(pair) == 2 and pair[0][0] != "<"}
    seconds |= {*map(chr, range(0x1161, 0x1176)), *map(chr, range(0x11A8, 0x11C3))}
    for point in np.flatnonzero(~members(JOINING)):
        first = unicodedata.normalize("NFKD", chr(point))[0]
        assert not unicodedata.combining(first) and first not in seconds, hex(point)


def test_the_presets_are_the_published_patterns():
    """tiktoken builds its encodings from a download, so its source is read for the pattern."""
    import inspect

    from tiktoken_ext import openai_public

    source = inspect.getsource(openai_public.o200k_base)
    assert (
        "|".join(source.split('r"""')[index].split('"""')[0] for index in range(1, 8))
        == presets.O200K
    )
    texts = odd_texts(5, 500)
    builtin = pre_tokenizers.ByteLevel(add_prefix_space=False)
    ours = pre_tokenizers.Split(Regex(presets.GPT2), "isolated")
    for text in texts:
        assert [at for _, at in ours.pre_tokenize_str(text)] == [
            at for _, at in builtin.pre_tokenize_str(text)
        ]


def long_text(rng):
    """Several windows, with runs that are longer than a stretch."""
    runs = (
        rng.choice([*"abs1 '\n中", "ab", " \n"]) * rng.choice([2, 3, 40, 1200]) for _ in range(12)
    )
    return "".join(run + odd_text(rng, 900) for run in runs)


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_a_preset_is_exact_across_stretches_and_windows(preset):
    rng = random.Random(6)
    assert_same_words(pipeline(preset), [long_text(rng) for _ in range(6)])


@pytest.mark.parametrize("steps", [transducer.MAX_STEPS, 0], ids=["tails", "no tails"])
def test_random_regexes_are_exact_across_stretches_and_windows(steps, monkeypatch):
    monkeypatch.setattr(transducer, "MAX_STEPS", steps)
    rng, compared = random.Random(steps), 0
    for _ in range(120):
        removed = rng.choice([{}, {"behavior": "Removed"}, {"behavior": "Removed", "invert": True}])
        described = WordRules(None, presets.isolate(random_regex(rng, depth=2)) | removed)
        if not why_slow(described):
            runs = [rng.choice("abs1 '\n中") * rng.randint(1, 30) for _ in range(300)]
            texts = ["".join(run + odd_text(rng) for run in runs), odd_text(rng, 2000)]
            compared += same_unless_given_up(described, texts)
    assert compared > 60


def test_what_lies_between_spans_need_not_be_text():
    data = np.frombuffer(b"\xff\xf7\xbf\xbf\xbfone two\xe4three\xf0\x9f", np.uint8)
    spans = Spans(data, np.array([5, 13], np.int32), np.array([12, 18], np.int32))
    assert fast_splitter(pipeline("gpt2"))(spans).spans.to_text() == ["one", " two", "three"]
