"""The fast path for SentencePiece's families gives the library's exact ids."""

import json
import random
import unicodedata

import numpy as np
import pytest
from helpers import assert_exact_ids, hub_repo, odd_texts, real_texts
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Tokenizer

from tokmill.core.spans import Spans
from tokmill.encode.encoder import Encoder
from tokmill.encode.unigram import as_the_library_reads
from tokmill.models.families import BYTE_TOKENS, from_library, parse_model
from tokmill.models.model import numbered
from tokmill.split.normalize import Normalizer
from tokmill.split.rules import MARKING, WordRules, sequence

LETTERS = "▁▁aab>中"
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
STRIP = {"type": "Strip", "strip_left": False, "strip_right": True}
FORMS = {  # normalisers, and pre-tokenizers
    "Llama 2": (MARKING, []),
    "Mistral": ([], [METASPACE | {"prepend_scheme": "first", "split": False}]),
    "Gemma": (
        MARKING[1:],
        [
            {
                "type": "Split",
                "pattern": {"String": " "},
                "behavior": "MergedWithPrevious",
                "invert": False,
            }
        ],
    ),
    "T5": ([], [{"type": "WhitespaceSplit"}, METASPACE]),
    "first": ([], [METASPACE | {"prepend_scheme": "first"}]),
    "never": ([STRIP | {"strip_left": True}], [METASPACE | {"prepend_scheme": "never"}]),
    "newer T5": (
        [STRIP, {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "▁"}],
        [METASPACE],
    ),
    "plain": (
        [{"type": "Replace", "pattern": {"String": "ab"}, "content": ""}],
        [
            {
                "type": "Split",
                "pattern": {"String": "a"},
                "behavior": "MergedWithPrevious",
                "invert": False,
            }
        ],
    ),
}


def random_model(rng, family):
    """A small alphabet, so that ties, unknown runs and tokens across marks are all common."""
    bytes_kept = rng.choice([BYTE_TOKENS, BYTE_TOKENS, BYTE_TOKENS[:200]])
    names, tokens, merges = ["<unk>", *bytes_kept], [*dict.fromkeys(LETTERS)], []
    crosses = rng.random() < 0.5
    while len(merges) < 40:
        left, right = rng.choices(tokens, k=2)
        if len(left + right) < 7 and (crosses or "▁" not in (left + right).lstrip("▁")):
            merges.append([left, right])
            tokens = [*dict.fromkeys([*tokens, left + right])]
    common = {"type": family, "byte_fallback": rng.random() < 0.6}
    if family == "BPE":
        options = {name: rng.random() < 0.5 for name in ("fuse_unk", "ignore_merges")}
        return (
            common
            | options
            | {"unk_token": "<unk>", "vocab": numbered(names + tokens), "merges": merges}
        )
    score = rng.choice(
        [lambda: -rng.randint(1, 9) / 4, lambda: -float(np.float32(rng.random() * 9))]
    )
    tokens.remove(rng.choice("ab中"))
    return common | {"unk_id": 0, "vocab": [[each, score()] for each in names + tokens]}


@pytest.mark.parametrize("family", ["BPE", "Unigram"])
@pytest.mark.parametrize("form", FORMS)
def test_random_models_give_the_librarys_ids(form, family):
    rng, (normalizers, splits) = random.Random(form), FORMS[form]
    bits = [*LETTERS, *"   a\n\tzé😀", "  ", "<t>", "<unk>", "<0x41>", "aaa"]
    for _ in range(12):
        spec = {
            "normalizer": sequence(normalizers, "normalizers"),
            "pre_tokenizer": sequence(splits, "pretokenizers"),
            "model": random_model(rng, family),
        }
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        tokenizer.add_tokens([AddedToken("<t>", normalized=rng.random() < 0.3)])
        texts = ["".join(rng.choices(bits, k=rng.randint(0, 25))) for _ in range(150)]
        assert_exact_ids(from_library(tokenizer, json.dumps(spec)).to_json(), texts)


@pytest.mark.parametrize("form", FORMS)
def test_an_end_token_that_takes_the_whitespace_after_it_is_exact_as_in_phi_3(form):
    rng, (normalizers, splits) = random.Random(form), FORMS[form]
    bits = [*LETTERS, *"   \n\u3000", "</s>", "</s>"]
    for others in range(4):
        spec = {
            "normalizer": sequence(normalizers, "normalizers"),
            "pre_tokenizer": sequence(splits, "pretokenizers"),
            "model": random_model(rng, "BPE"),
        }
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        token = AddedToken("</s>", rstrip=True, lstrip=others % 2 == 1, normalized=others > 1)
        tokenizer.add_tokens([token])
        texts = ["".join(rng.choices(bits, k=rng.randint(0, 12))) for _ in range(150)]
        assert_exact_ids(from_library(tokenizer, json.dumps(spec)).to_json(), texts)


def test_scores_are_read_as_the_library_reads_them():
    rng = random.Random(0)
    scores = [-float(np.float32(rng.random() * 10 ** rng.randint(-7, 3))) for _ in range(5000)]
    model = {"type": "Unigram", "vocab": [[str(n), each] for n, each in enumerate(scores)]}
    written = json.loads(Tokenizer.from_str(json.dumps({"model": model})).to_str())
    theirs = [score for _, score in written["model"]["vocab"]]
    assert scores != theirs == as_the_library_reads(scores).tolist()


@pytest.fixture(scope="module")
def xlmr():
    with open(hf_hub_download(hub_repo("xlmr"), "tokenizer.json"), "rb") as file:  # noqa: PTH123
        text = file.read().decode()
    return from_library(Tokenizer.from_str(text), text)


def test_xlm_r_gives_the_librarys_ids(xlmr):
    assert_exact_ids(xlmr.to_json(), [*real_texts()[::4], *odd_texts(1, 3000), "-" * 99, "." * 77])


def test_the_precompiled_normaliser_is_exact_on_clusters_of_every_kind(xlmr):
    rng, rules = random.Random(2), WordRules(xlmr.rules.normalizer, None)
    every = [chr(point) for point in range(0x20000) if not 0xD800 <= point < 0xE000]
    changing = [c for c in every if unicodedata.decomposition(c) or unicodedata.combining(c)]
    joining = (
        "\r\n\0 ae\xa0\xa8\u0301\u0308\u200d\u200c\u0600\u0d4e\u094d\u0958\u1100가ｶﾞ™©🏽🇩\ufe0f"
    )
    texts = ["".join(rng.choices(joining, k=6)) for _ in range(20_000)]
    texts += ["".join(rng.choices([*changing, *joining * 200], k=12)) for _ in range(1500)]
    texts += [
        "".join(f"{c}e\u0301 \xa0{c}" for c in every[at : at + 64])
        for at in range(0, len(every), 64)
    ]
    ours = Normalizer(rules)(Spans.from_bytes([text.encode() for text in texts])).to_text()
    normalize = rules.library().normalizer.normalize_str
    assert [text for text, found in zip(texts, ours, strict=True) if found != normalize(text)] == []


def test_a_text_with_no_split_is_still_cached_by_the_word():
    spec = {
        "normalizer": sequence(MARKING, "normalizers"),
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "vocab": numbered(["<unk>", *"▁ab", "▁a"]),
            "merges": [["▁", "a"]],
        },
    }
    encoder = Encoder(parse_model(spec))
    encoder.encode_texts(["a b  a a b"])
    assert encoder._local.cache.words().to_text() == ["▁a", "▁b", "▁▁a"]
