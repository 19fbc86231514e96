"""Our encoder gives the library's exact ids."""

import json
import random
from itertools import pairwise

import pytest
from helpers import EOS, Mill, assert_exact_ids, hub_repo, odd_texts, real_texts
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Tokenizer

from tokmill.chat.masks import MaskEncoder
from tokmill.core.errors import TokmillError
from tokmill.core.spans import Spans
from tokmill.encode import encoder as encoder_module
from tokmill.encode.encoder import Encoder
from tokmill.encode.reference import Reference
from tokmill.encode.word_models import word_model
from tokmill.models.families import parse_model
from tokmill.split.presets import isolate
from tokmill.split.rules import byte_level, sequence, spell

TAGS = [{"token": text, "special": False} for text in ("<t>", "<t><t>", "</t>")]
TEXTS = [
    *real_texts()[::15],
    *(text.replace("c", "<t>").replace("K", "</t>") for text in odd_texts(7, 1200, 60)),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    mill = Mill(tmp_path_factory.mktemp("encoder")).corpus(real_texts()[::3] + odd_texts(0, 500))
    for split in ("gpt2", "o200k", "digits", "superword"):
        mill.bpe(split, 1500, {"split": split})
    mill.bpe("tags", 900, {"normalize": ["nfkc"]}, special_tokens=[EOS, *TAGS])
    mill.corpus(real_texts()[:20], name="ascii").bpe(
        "seen", 600, {"corpus": "ascii"}, alphabet="seen"
    )
    words = {"corpus": "c", "normalize": ["lowercase"]}
    mill.set(wordpiece={"bert": {"words": words, "vocab_size": 900, "max_word_chars": 9}}).build()
    return mill


def assert_exact(spec, texts=TEXTS):
    assert_exact_ids(spec, texts)


@pytest.mark.parametrize("name", ["gpt2", "o200k", "digits", "superword", "tags", "seen", "bert"])
def test_ids_and_word_starts_are_the_librarys(trained, name):
    assert_exact(trained.spec(f"models/{name}"))


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_merges_in_any_order_and_ignore_merges_are_exact(trained, ignore_merges):
    spec = trained.spec("models/superword" if not ignore_merges else "models/gpt2")
    random.Random(0).shuffle(spec["model"]["merges"])
    spec["model"] |= {"ignore_merges": ignore_merges, "merges": spec["model"]["merges"][100:]}
    assert_exact(spec)


def test_a_prefix_space_follows_each_added_token(trained):
    spec = trained.spec("models/tags")
    spec["pre_tokenizer"]["add_prefix_space"] = True
    assert_exact(spec)


def test_a_full_word_cache_starts_again_with_the_same_ids(trained, monkeypatch):
    monkeypatch.setattr(encoder_module, "CACHE_BYTES", 20_000)
    encoder, judge = Encoder(trained.model("models/gpt2")), trained.library("gpt2")
    for text in real_texts()[:30]:
        assert encoder.encode_texts([text]) == [judge.encode(text).ids]
        assert encoder._local.cache.size < 1000


@pytest.mark.parametrize("individual_digits", [False, True])
def test_falcons_split_which_cuts_within_characters_is_exact(trained, individual_digits):
    steps = [
        {"type": "Punctuation", "behavior": "Contiguous"},
        byte_level(use_regex=True),
        {"type": "Digits", "individual_digits": individual_digits},
        isolate("[0-9][0-9][0-9]"),
    ]
    spec = trained.spec("models/superword") | {"pre_tokenizer": sequence(steps, "pretokenizers")}
    assert_exact(spec, [*TEXTS, "мир 1234567 в 12½3456"])


@pytest.mark.parametrize("seed", range(6))
def test_added_tokens_that_take_the_whitespace_beside_them_are_exact(trained, seed):
    rng, spec = random.Random(seed), trained.spec("models/tags")
    for token in spec["added_tokens"][1:]:
        token |= {key: rng.random() < 0.5 for key in ("lstrip", "rstrip", "normalized")}
    bits = ["<t>", "</t>", "＜t>", *"  \n\x1c\x85\xa0\u3000\u200b¨a"]
    assert_exact(spec, ["".join(rng.choices(bits, k=rng.randint(0, 9))) for _ in range(500)])


@pytest.mark.parametrize(
    "change", [{"single_word": True}, {"rstrip": True, "content": "\n\n"}], ids=str
)
def test_an_added_token_that_the_kernels_cannot_match_goes_through_the_library(trained, change):
    spec = trained.spec("models/tags")
    spec["added_tokens"][1] |= change
    encoder, judge = Encoder(parse_model(spec)), Tokenizer.from_str(json.dumps(spec))
    assert "added tokens" in encoder.why_slow
    assert encoder.encode_texts(TEXTS) == [each.ids for each in judge.encode_batch(TEXTS)]


def test_the_safety_net_stops_an_encoder_that_is_wrong(trained):
    encoder = Encoder(trained.model("models/gpt2"))
    encoder._encode_words = Encoder(trained.model("models/o200k"))._encode_words
    with pytest.raises(TokmillError, match="different ids"):
        encoder.check(Spans.from_bytes([real_texts()[0].encode()]), lambda text: "shard")


@pytest.mark.parametrize(
    "parts", [[b"abc \xe4"], [b"\xf0\x9f", b"\x98\x80"], [b"\xf7\xbf\xbf\xbf"]]
)
def test_bytes_that_are_not_utf8_never_reach_a_kernel(trained, parts):
    with pytest.raises(ValueError, match="not valid UTF-8"):
        Encoder(trained.model("models/gpt2")).encode(Spans.from_bytes(parts))


def plain_bpe(word, model):
    """Join the pair that was learned first, the leftmost of several, until there is none."""
    ranks = {tuple(pair): rank for rank, pair in enumerate(model.merges)}
    parts = list(spell(word))
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]:
        _, at = min(found)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


def plain_wordpiece(word, model):
    """Take the longest start that is a token, and go on with the rest."""
    rest, parts = word.decode(), []
    if len(rest) > model.max_input_chars_per_word:
        return [model.unk_token]
    while rest:
        prefix = "##" if parts else ""
        ends = [end for end in range(1, len(rest) + 1) if prefix + rest[:end] in model.vocab]
        if not ends:
            return [model.unk_token]
        parts.append(prefix + rest[: ends[-1]])
        rest = rest[ends[-1] :]
    return parts


@pytest.mark.parametrize(("name", "plain"), [("superword", plain_bpe), ("bert", plain_wordpiece)])
def test_a_kernel_does_what_these_few_lines_do(trained, name, plain):
    model = trained.model(f"models/{name}")
    words = [word.encode() for word in (*real_texts()[1].split(), *odd_texts(5, 200, 12)) if word]
    expected = [[model.vocab[token] for token in plain(word, model)] for word in words]
    assert word_model(model)(Spans.from_bytes(words)).to_lists() == expected


@pytest.mark.parametrize("seed", range(6))
def test_added_tokens_are_found_before_and_after_normalising(trained, seed):
    rng, spec = random.Random(seed), trained.spec("models/tags")
    contents = [
        "  ",
        "   ",
        "e\u0301",
        "ﬆ#",
        "<t>",
        "<t></t>",
        "#",
        "a'",
        "123",
        "the",
        "\n\n",
        "中",
    ]
    spec["added_tokens"] = spec["added_tokens"][:1]
    spec["normalizer"] = rng.choice(
        [{"type": "NFC"}, {"type": "NFKC"}, {"type": "Lowercase"}, None]
    )
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_tokens(
        [AddedToken(each, normalized=rng.random() < 0.6) for each in rng.sample(contents, 8)]
    )
    assert_exact(json.loads(tokenizer.to_str()))


@pytest.mark.parametrize("name", ["neox", "modernbert"])
def test_gpt_neox_and_modernbert_are_on_the_fast_path(name):
    spec = json.loads(
        Tokenizer.from_file(hf_hub_download(hub_repo(name), "tokenizer.json")).to_str()
    )
    assert_exact(spec, [*TEXTS, "a |||EMAIL_ADDRESS|||[unused1]" + " " * 60 + "e\u0301"])


def test_a_tokenizer_of_deepseek_v3s_form_is_on_the_fast_path(trained):
    """An empty list of normalisers, three splits, and added tokens of both kinds."""
    spec = trained.spec("models/tags")
    regexes = [
        r"\p{N}{1,3}",
        "[一-龥぀-ゟ゠-ヿ]+",
        r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
    spec["normalizer"] = {"type": "Sequence", "normalizers": []}
    spec["pre_tokenizer"] = sequence([*map(isolate, regexes), byte_level()], "pretokenizers")
    spec["added_tokens"][1]["normalized"] = spec["added_tokens"][3]["normalized"] = True
    assert_exact(spec)
    assert MaskEncoder(Encoder(parse_model(spec))).is_fast


@pytest.mark.parametrize("judge_lives", [True, False])
def test_the_safety_net_holds_with_a_judge_in_another_process_and_if_that_dies(
    trained, judge_lives
):
    judge = Reference(str(trained / "data/models/gpt2/tokenizer.json"))
    text = real_texts()[0]
    assert judge.encode([text]) == [trained.library("gpt2").encode(text).ids]
    if not judge_lives:
        judge._worker.end()
    right, wrong = (Encoder(trained.model("models/gpt2"), judge) for _ in range(2))
    wrong._encode_words = Encoder(trained.model("models/o200k"))._encode_words
    right.check(Spans.from_bytes([text.encode()]), lambda text: "shard")
    assert ("_library" not in vars(right)) == judge_lives
    with pytest.raises(TokmillError, match="different ids"):
        wrong.check(Spans.from_bytes([text.encode()]), lambda text: "shard")
