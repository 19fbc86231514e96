"""new_tokens.json and old_ids.json refer to the first model of a chain, whatever its steps."""

import json

import pytest
from helpers import EOS, django_texts, real_texts
from tokenizers import Tokenizer

import tokmill

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_maps_lead_to(first, folder):
    old, new = (Tokenizer.from_file(str(each / "tokenizer.json")) for each in (first, folder))
    maps = {path.stem: json.loads(path.read_bytes()) for path in folder.glob("*_[it]*s.json")}
    size, listed = new.get_vocab_size(), {each["id"]: each for each in maps.get("new_tokens", ())}
    old_ids = maps.get("old_ids", [None if index in listed else index for index in range(size)])
    assert [index for index in range(size) if old_ids[index] is None] == [*listed] != []
    for index in range(size):
        pieces = listed[index]["pieces"] if index in listed else [old_ids[index]]
        assert "".join(map(old.id_to_token, pieces)) == new.id_to_token(index)


def test_make_counts_the_new_tokens_of_a_whole_chain(mill):
    mill.corpus(real_texts()[:5]).bpe(size=300).set(
        extend={"x": {"base": "m", "words": {"corpus": "c"}, "vocab_size": 320}},
        tokenizers={"x": {"model": "x", "add_special_tokens": ["<|a|>"]}},
    )
    assert "321 tokens (21 new: see" in mill.build()


@pytest.mark.parametrize("steps", ["tx", "xt", "xx", "txt", "ts", "sxt", "xs", "sk"])
def test_the_maps_of_a_chain_in_python(tmp_path, steps):
    tokenizer = tokmill.train_bpe(real_texts()[:20], 600, split="gpt2", special_tokens=[EOS])
    for name in ("first", "last"):
        tokenizer.save(tmp_path / name)
    texts = [*real_texts()[:3], *django_texts("ru")[:300]]
    for step in steps:
        match step:
            case "t":
                tokenizer = tokmill.trim(tokenizer, texts, len(tokenizer) - 150)
            case "x":
                tokenizer = tokmill.extend(tokenizer, texts, len(tokenizer) + 100)
            case "k":  # which moves the special token
                tokenizer = tokmill.extend(tokenizer, texts, 700, keep=500)
            case "s":
                tokenizer = tokmill.load(tmp_path / "last", add_special_tokens=["<|statement|>"])
        tokenizer.save(tmp_path / "last")
    assert_maps_lead_to(tmp_path / "first", tmp_path / "last")


def test_the_maps_of_a_chain_in_the_pipeline(mill):
    mill.corpus(real_texts()[:20]).corpus(django_texts("ru")[:300], "ru").bpe(size=600)
    mill.set(
        trim={"t": {"base": "m", "words": {"corpus": "c"}, "vocab_size": 400}},
        extend={"x": {"base": "t", "words": {"corpus": "ru"}, "vocab_size": 500}},
        tokenizers={"x": {"model": "x", "add_special_tokens": ["<|statement|>"]}},
    )
    for section in ("corpora", "bpe", "trim", "extend", "tokenizers"):
        mill.build(section)
    for folder in ("models/x", "tokenizers/x"):
        assert_maps_lead_to(mill / "data/models/m", mill / "data" / folder)
