"""llama.cpp itself reads what we export. `make test-llama` runs these."""

import re
import shutil

import numpy as np
import pytest
from helpers import EOS, django_texts, hub_repo, odd_texts, real_texts

from tokmill.convert.gguf import llama_ids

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
    [*({"words": {"split": each}} for each in ("gpt2", "llama3", "qwen2")), CHARACTERS],
    ids=str,
)
def test_the_splits_that_we_call_exact_are(mill, settings):
    mill.corpus(real_texts()[::2] + LANGUAGES + odd_texts(0, 500)).bpe(
        size=4000, **settings
    ).build()
    same, said = agrees(mill, "m", [*real_texts()[1::4], *LANGUAGES, *odd_texts(1, 2000)])
    assert same and "llama-tokenize gave the same ids" in said and "warning" not in said


def test_o200k_and_unigram_differ_only_where_we_say(mill):
    mill.corpus(real_texts()[::2] + LANGUAGES).bpe(size=4000, words={"split": "o200k"})
    mill.set(
        unigram={"u": {"words": {"corpus": "c"}, "vocab_size": 2000}},
        tokenizers={"u": {"model": "u"}},
    ).build()
    plain = [each for each in real_texts()[::2] if each.isascii()][:9]
    for name in ("m", "u"):
        assert agrees(mill, name, plain)[0] and not agrees(mill, name, [*LANGUAGES, "☃"])[0]


def test_an_extended_smollm2_is_exact(mill):
    entry = {
        "base": "smol",
        "vocab_size": 50_000,
        "add_missing_bytes": True,
        "words": {"corpus": "c", "scripts": "Cyrillic"},
    }
    mill.corpus(django_texts("ru")).set(
        pretrained={"smol": {"hub": hub_repo("smol")}},
        extend={"x": entry},
        tokenizers={"x": {"model": "x"}},
    ).build()
    assert agrees(mill, "x", [*real_texts()[::9], *LANGUAGES])[0]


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
        ("llama", "bfloat16", {"tie_word_embeddings": True}),
        ("mistral", "float16", {}),
        ("qwen2", "float32", {}),
        ("qwen3", "float32", {"head_dim": 32}),
    ],
)
def test_a_model_folder_becomes_a_gguf_that_predicts_as_transformers_does(mill, kind, dtype, more):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    mill.corpus(real_texts()[::6]).bpe(size=600, words={"split": "llama3"}).build()
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=640, hidden_size=64, intermediate_size=96, num_hidden_layers=2,
        num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=256,
        initializer_range=0.3, **more,
    )  # fmt: skip
    model = AutoModelForCausalLM.from_config(config).to(getattr(torch, dtype))
    folder = shutil.copytree(mill / "data/tokenizers/m", mill / "model")
    model.save_pretrained(folder, max_shard_size="200kB")
    assert "with weights" in mill.tokmill("export", "gguf", "model", "m.gguf")

    mill.write("text.txt", text := real_texts()[3].replace(EOS, ""))
    said = mill.run(
        "llama-perplexity",
        "-m",
        "m.gguf",
        "-f",
        "text.txt",
        "-c",
        64,
        "-b",
        64,
        "--chunks",
        1,
        "-t",
        1,
    )
    ids = torch.tensor([mill.library().encode(text).ids[:64]])
    labels = torch.where(torch.arange(64) > 32, ids, -100)  # it scores the second half
    expected = model.float()(ids, labels=labels).loss.item()
    assert np.log(float(re.search(r"\[1\]([\d.]+)", said)[1])) == pytest.approx(expected, abs=0.03)
