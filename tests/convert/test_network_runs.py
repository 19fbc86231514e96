"""transformers and llama.cpp run what `export transformers` writes. Old tokens keep logits."""

import subprocess
from functools import cache

import numpy as np
import pytest
from helpers import EOS, django_texts, real_texts

import tokmill
from tokmill.commands.export import export

pytestmark = pytest.mark.filterwarnings("ignore")

TEXT = "the object is the value of the name"
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 600,  # as the vocabulary, by chance
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 40,
}
LLAMA = SIZES | {"num_key_value_heads": 2}
ENCODER = {"unk_token": "<unk>", "pad_token": "<pad>"}


def texts():
    return [*real_texts()[:3], *django_texts("ru")[:300], *[TEXT] * 50]


@cache
def first(family="bpe"):
    corpus = [*real_texts()[:20], *[TEXT] * 50]
    if family == "wordpiece":
        return tokmill.train_wordpiece(corpus, 600)
    if family == "unigram":
        return tokmill.train_unigram(corpus, 600, special_tokens=["<s>", "<pad>"], **ENCODER)
    more = {"add_special_tokens": [EOS], "eos_token": EOS}  # last, so that trimming moves it
    return tokmill.train_bpe(corpus, 599, split="qwen2", **more)


@cache
def changed(how):
    russian = {"scripts": ["Cyrillic"]}
    if how == "extend":
        return tokmill.extend(first(), texts(), 700, **russian)
    if how == "trim, extend":
        return tokmill.extend(tokmill.trim(first(), texts(), 400), texts(), 500, **russian)
    if how == "extend, trim":
        return tokmill.trim(changed("extend"), texts(), 450)
    if how == "specials":
        return tokmill.trim(first(), texts(), 400, add_special_tokens=["<|x|>"], pad_token="<|x|>")
    return tokmill.train_bpe(texts(), 500, split="qwen2", special_tokens=["</s>"], eos_token="</s>")


def saved(folder, tokenizer, head, kind, dtype="float32", shard="1GB", **settings):
    import torch
    import transformers

    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos")}
    settings = {"vocab_size": len(tokenizer), "pad_token_id": None} | ids | settings
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = getattr(transformers, head).from_config(config).to(getattr(torch, dtype)).eval()
    for each in model.parameters():  # or biases would be zeros
        each.data.normal_(std=0.3)
    model.save_pretrained(folder, max_shard_size=shard)
    tokenizer.save(folder)


def assert_same_logits(folder, old, new, head):
    """Returns both models."""
    import torch
    import transformers

    out = new.export("transformers", folder.parent / "out", weights=folder)
    tokens = [new.id_to_token(index) for index in new.encode(TEXT)]
    assert tokens == [old.id_to_token(index) for index in old.encode(TEXT)]
    assert transformers.AutoTokenizer.from_pretrained(out).encode(TEXT) == new.encode(TEXT)
    shared, models, logits = sorted(old.get_vocab().keys() & new.get_vocab()), [], []
    for path, tokenizer in ((folder, old), (out, new)):
        model, faults = getattr(transformers, head).from_pretrained(path, output_loading_info=True)
        assert not any(faults.values())
        found = model(torch.tensor([tokenizer.encode(TEXT)])).logits[0]
        logits.append(found[:, [*map(tokenizer.token_to_id, shared)]])
        models.append(model)
    assert found.shape[1] == len(new) and models[0].dtype == models[1].dtype
    torch.testing.assert_close(*logits)
    return models


@pytest.mark.torch
@pytest.mark.parametrize(
    ("how", "kind", "settings"),
    [
        ("extend", "llama", LLAMA | {"tie_word_embeddings": True, "dtype": "bfloat16"}),
        ("trim, extend", "llama", LLAMA | {"shard": "30kB", "dtype": "float16"}),
        ("extend, trim", "phi", SIZES),  # its head has a bias
        ("specials", "qwen2", LLAMA | {"vocab_size": 640}),
        ("anew", "gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 600}),
        ("trim, extend", "gpt_neox", SIZES),
    ],
)
def test_a_decoder_gives_the_old_tokens_the_same_logits(tmp_path, how, kind, settings):
    import torch

    old, new, head = first(), changed(how), "AutoModelForCausalLM"
    saved(tmp_path / "old", old, head, kind, **settings)
    before, after = assert_same_logits(tmp_path / "old", old, new, head)
    assert after.config.eos_token_id == after.generation_config.eos_token_id == new.eos_token_id
    assert after.dtype == getattr(torch, settings.get("dtype", "float32"))
    assert (len([*(tmp_path / "out").glob("*.safetensors")]) > 1) == ("shard" in settings)

    word = "<|x|>" if how == "specials" else "ен"
    (index,), pieces = new.encode(word), old.encode(word)
    assert len(pieces) > 1
    for layer in ("get_input_embeddings", "get_output_embeddings"):
        theirs, ours = (getattr(each, layer)().parameters() for each in (before, after))
        for was, now in zip(theirs, ours, strict=True):
            assert torch.equal(now[index], was[pieces].double().mean(0).to(was.dtype))


@pytest.mark.torch
@pytest.mark.parametrize(
    ("kind", "family", "pad"),
    [
        ("bert", "wordpiece", None),
        ("xlm-roberta", "unigram", None),
        ("roberta", "unigram", "<|p|>"),
    ],
)
def test_a_trimmed_encoder_gives_the_same_logits_even_if_its_pad_id_moves(
    tmp_path, kind, family, pad
):
    import torch

    old, head = first(family), "AutoModelForMaskedLM"
    saved(tmp_path / "old", old, head, kind, **SIZES, pad_token_id=old.pad_token_id)
    more = {"add_special_tokens": [pad], "pad_token": pad} if pad else {}
    new = tokmill.trim(old, [*[TEXT] * 50, *real_texts()[:3]], 400, **more)
    _, after = assert_same_logits(tmp_path / "old", old, new, head)
    assert after.config.pad_token_id == new.pad_token_id
    padded = after(**new.batch_encode([TEXT, f"{TEXT} {TEXT}"], return_tensors="pt")).logits[0]
    alone = after(torch.tensor([new.encode(TEXT)])).logits[0]
    torch.testing.assert_close(padded[: len(alone)], alone)
    if pad:  # and back, to a lower id
        (tmp_path / "out").rename(tmp_path / "moved")
        assert_same_logits(tmp_path / "moved", new, tokmill.trim(old, [TEXT], 400), head)


WORDS = {"corpus": "c", "scripts": ["Cyrillic", "Latin"]}
TRIM = {"base": "old", "words": {"corpus": "c"}, "vocab_size": 400}
STEPS = {
    "extend": {"extend": {"m": {"base": "old", "words": WORDS, "vocab_size": 700}}},
    "trim": {"trim": {"m": TRIM}},
    "trim, extend": {
        "trim": {"t": TRIM},
        "extend": {"m": {"base": "t", "words": WORDS, "vocab_size": 500}},
    },
    "like": {"bpe": {"m": {"like": "old", "words": {"corpus": "c"}, "vocab_size": 500}}},
}


@pytest.mark.llama
@pytest.mark.parametrize("how", STEPS)
def test_gguf_takes_the_folder_and_llama_cpp_predicts_as_transformers_does(mill, how, monkeypatch):
    import torch
    from transformers import AutoModelForCausalLM

    sizes = LLAMA | {"vocab_size": 640, "max_position_embeddings": 256}
    saved(mill / "old", first(), "AutoModelForCausalLM", "llama", "bfloat16", **sizes)
    mill.corpus(texts()).set(pretrained={"old": {"path": "old"}}, **STEPS[how])
    mill.set(tokenizers={"m": {"model": "m"}})
    for section in ("corpora", "pretrained", *STEPS[how], "tokenizers"):
        mill.build(section)
    monkeypatch.chdir(mill.folder)
    export("transformers", "tokenizers/m", "out", False, "old")
    assert "with weights; llama-tokenize gave the same" in export("gguf", "out", "m.gguf", False)

    text = f"{TEXT} {django_texts('ru')[0]}"
    options = "-t 1 -fa off -ctk f32 -ctv f32 --no-escape --save-logits --logits-output-dir ."
    subprocess.run(["llama-debug", "-m", "m.gguf", "-p", text, *options.split()], check=True)
    model = AutoModelForCausalLM.from_pretrained("out", dtype="float32")
    expected = model(torch.tensor([mill.library().encode(text).ids])).logits[0, -1]
    assert np.fromfile("llamacpp-m.bin", "f4") == pytest.approx(expected.tolist(), abs=0.02)
    assert model.config.eos_token_id == mill.library().token_to_id(EOS)
