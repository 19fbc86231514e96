"""llama.cpp itself reads what we export. `make test-llama` runs these."""

import json
import random
import re
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import EOS, django_texts, odd_texts, real_texts
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

import tokmill
from tokmill.convert import formats
from tokmill.convert.checking import RefusedError
from tokmill.convert.gguf import KNOWN_STOPS, llama_agrees, llama_ids
from tokmill.convert.gguf_splits import ROUGH, SPLITS
from tokmill.convert.pretrained import read_folder
from tokmill.split.presets import LLAMA3, isolate
from tokmill.split.rules import BYTE_SYMBOLS, byte_level, spell

pytestmark = pytest.mark.llama

LANGUAGES = [
    each for locale in ("hi", "ar", "ru", "ja", "th") for each in django_texts(locale)[:300]
]
CHARACTERS = {"alphabet": "characters", "words": {"split": "sentencepiece"}}


def agrees(mill, name, texts):
    said = mill.tokmill("export", "gguf", f"tokenizers/{name}", "v.gguf")
    text = "\n".join(texts) + "."
    return llama_ids(mill / "v.gguf", text) == mill.library(name).encode(text).ids, said


@pytest.mark.parametrize(
    "settings",
    [*({"words": {"split": each}} for each in ("gpt2", "llama3", "qwen35")), CHARACTERS],
    ids=str,
)
def test_the_splits_that_we_call_exact_are(mill, settings):
    mill.corpus(real_texts()[::2] + LANGUAGES + odd_texts(0, 500)).bpe(
        size=4000, **settings
    ).build()
    same, said = agrees(mill, "m", [*real_texts()[1::4], *LANGUAGES, *odd_texts(1, 2000)])
    assert same and "llama-tokenize gave the same ids" in said and "warning" not in said


VARIED = [*real_texts()[::40], *LANGUAGES[::3], *odd_texts(2, 1000)]
VARIED = [each.replace("'ſ", "'s") for each in VARIED]  # as the docs say


def exported(folder, library, **config):
    """Our warnings and our verdict on a tokenizer that the library made."""
    library.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": EOS} | config))
    _, warnings, verdict = formats.export("gguf", read_folder(folder), str(folder / "v.gguf"))
    return " ".join(warnings), verdict


def is_alike(folder, library, texts):
    text = EOS.join(texts) + "."
    return llama_ids(folder / "v.gguf", text) == library.encode(text).ids


def every_pair(steps):
    """Any two bytes of VARIED merge, so a cut in another place shows in the ids."""
    pairs = sorted({*pairwise(spell("".join(VARIED).encode()))})
    random.Random(0).shuffle(pairs)
    tokens = [*BYTE_SYMBOLS, *map("".join, pairs)]
    spec = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, byte_level()]},
        "model": {"type": "BPE", "vocab": {x: n for n, x in enumerate(tokens)}, "merges": pairs},
    }
    library = Tokenizer.from_str(json.dumps(spec))
    library.add_special_tokens([EOS])
    return library


INVERTED = [isolate(LLAMA3) | {"behavior": "Removed", "invert": True}]


@pytest.mark.parametrize("name", [*(each for each in SPLITS if each != "falcon"), "inverted"])
def test_a_split_cuts_varied_text_alike_unless_we_warn(tmp_path, name):
    library = every_pair(SPLITS.get(name, INVERTED))
    warnings, _ = exported(tmp_path, library)
    assert is_alike(tmp_path, library, VARIED) == (not warnings)
    if name in ROUGH:
        assert is_alike(tmp_path, library, [each for each in VARIED if each.isascii()])


def test_a_model_that_was_trained_with_falcons_split_is_exact(tmp_path):
    library = Tokenizer(models.BPE())
    library.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Punctuation("contiguous"),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            pre_tokenizers.Digits(),
            pre_tokenizers.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
        ]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=4000, special_tokens=[EOS], initial_alphabet=[*BYTE_SYMBOLS], show_progress=False
    )
    library.train_from_iterator(VARIED, trainer)
    assert not exported(tmp_path, library)[0]
    assert is_alike(tmp_path, library, [*VARIED, *odd_texts(3, 1000)])


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    found, folder = {}, tmp_path_factory.mktemp("specs")
    for kind, split in (("bytes", "gpt2"), ("characters", "sentencepiece")):
        options = {"alphabet": kind, "split": split, "special_tokens": [EOS, "<|user|>"]}
        tokmill.train_bpe(real_texts()[::30], 600, **options).save(folder)
        found[kind] = (folder / "tokenizer.json").read_bytes()
    return found


@pytest.mark.parametrize(
    ("kind", "scheme", "flag", "told"),
    [
        ("bytes", None, None, ""),
        ("bytes", None, "normalized", ""),
        ("bytes", None, "rstrip", "keeps the whitespace after <|user|>"),
        ("bytes", None, "lstrip", "keeps the whitespace before <|user|>"),
        ("bytes", None, "single_word", "finds <|user|> inside a word"),
        ("characters", None, None, ""),
        ("characters", None, "normalized", "looks for <|user|>"),
        ("characters", "never", None, ""),
        ("characters", "first", None, "puts ▁ after"),
        ("characters", "always", None, "before a space that follows"),
    ],
)
def test_text_beside_a_special_token_is_alike_or_we_say_how_it_differs(
    tmp_path, specs, kind, scheme, flag, told
):
    spec = json.loads(specs[kind])
    if flag:
        next(x for x in spec["added_tokens"] if x["content"] == "<|user|>")[flag] = True
    if scheme:
        marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
        spec |= {"normalizer": None, "pre_tokenizer": marks}
    library = Tokenizer.from_str(json.dumps(spec))
    warnings, verdict = exported(tmp_path, library)
    assert is_alike(tmp_path, library, ["The<|user|>mill <|user|> turns<|user|>\nand"]) != bool(
        told
    )
    assert told in warnings and bool(warnings) == bool(told) == ("same ids" not in verdict)


def test_a_difference_that_we_did_not_foresee_is_refused_beside_one_that_we_did(tmp_path, specs):
    spec = json.loads(specs["bytes"])
    spec["added_tokens"][1]["rstrip"] = True
    exported(tmp_path, Tokenizer.from_str(json.dumps(spec)))
    model = read_folder(tmp_path).model
    with pytest.raises(RefusedError, match="gave other ids"):
        llama_agrees(tmp_path / "v.gguf", replace(model, merges=model.merges[:9]))


def test_o200k_and_unigram_differ_only_where_we_say(mill):
    mill.corpus(real_texts()[::2] + LANGUAGES).bpe(size=4000, words={"split": "o200k"})
    mill.set(
        unigram={"u": {"words": {"corpus": "c"}, "vocab_size": 2000}},
        tokenizers={"u": {"model": "u"}},
    ).build()
    plain = [each for each in real_texts()[::2] if each.isascii()][:9]
    for name in ("m", "u"):
        assert agrees(mill, name, plain)[0] and not agrees(mill, name, [*LANGUAGES, "☃"])[0]


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}


@pytest.mark.parametrize(
    ("kind", "dtype", "more"),
    [
        ("llama", "float32", {"rope_parameters": LLAMA3_ROPE}),
        (
            "llama",
            "bfloat16",
            {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
        ),
        ("mistral", "float16", {}),
        ("qwen2", "float32", {"use_sliding_window": True, "sliding_window": 8}),
        ("qwen3", "float32", {"head_dim": 32}),
    ],
)
def test_a_model_folder_becomes_a_gguf_that_predicts_as_transformers_does(mill, kind, dtype, more):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    specials = [EOS, "<|a|>", "<|b|>", *KNOWN_STOPS[1:]]
    mill.corpus(real_texts()[::6]).bpe(size=600, words={"split": "llama3"}, special_tokens=specials)
    mill.set(tokenizers={"m": {"model": "m", "eos_token": "<|im_end|>"}}).build()
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=640, hidden_size=64, intermediate_size=96, num_hidden_layers=2,
        num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=256,
        initializer_range=0.3, **more,
    )  # fmt: skip
    model = AutoModelForCausalLM.from_config(config).to(getattr(torch, dtype))
    for vector in (each for each in model.parameters() if each.ndim == 1):
        vector.data += torch.randn_like(vector) * 0.3  # a bias of 0 would not be missed
    model.generation_config.eos_token_id = stops = [*range(len(specials))]
    folder = shutil.copytree(mill / "data/tokenizers/m", mill / "model")
    model.save_pretrained(folder, max_shard_size="200kB")
    assert "with weights" in mill.tokmill("export", "gguf", "model", "m.gguf")

    text = real_texts()[3][:300].strip()
    options = "-t 1 -fa off -ctk f32 -ctv f32 --no-escape --save-logits --logits-output-dir ."
    mill.run("llama-debug", "-m", "m.gguf", "-p", text, *options.split())
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    expected = model(torch.tensor([mill.library().encode(text).ids])).logits[0, -1]
    logits = np.fromfile(mill / "llamacpp-m.bin", np.float32)
    assert logits == pytest.approx(expected.tolist(), abs=0.3 if dtype == "bfloat16" else 0.05)
    said = mill.run("llama-tokenize", "-m", "m.gguf", "-p", "a")
    assert sorted(int(each) for each in re.findall(r"EOG token += (\d+)", said)) == stops
