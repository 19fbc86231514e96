"""trim for some scripts, and without a size."""

import re
import unicodedata
from functools import cache

import pytest
from helpers import real_texts, saved_files

import tokmill
from tokmill.split.rules import unspell

pytestmark = pytest.mark.filterwarnings("ignore:dropped")

ENGLISH, CODE = real_texts()[:12], real_texts()[-3:]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
RUSSIAN, HINDI = (
    [text.lower().translate({ord(x): first + n for n, x in enumerate(LETTERS)}) for text in ENGLISH]
    for first in (0x430, 0x92A)
)
KINDS = ["bytes", "characters", "unigram", "wordpiece"]


@cache
def base(kind):
    texts = ENGLISH + RUSSIAN + HINDI
    if kind == "bytes":
        return tokmill.train_bpe(texts, 2000, split="gpt2")
    if kind == "characters":
        return tokmill.train_bpe(texts, 2000, alphabet="characters")
    return getattr(tokmill, f"train_{kind}")(texts, 2000)


def tokens(tokenizer, texts):
    return [[*map(tokenizer.id_to_token, tokenizer.encode(text))] for text in texts]


def scripts_in(tokenizer, kind):
    texts = tokenizer.get_vocab()
    if kind == "bytes":
        texts = [unspell(each).decode(errors="ignore") for each in texts]
    return {unicodedata.name(each).split()[0] for each in "".join(texts) if each.isalpha()}


@pytest.mark.parametrize("kind", KINDS)
def test_no_room_goes_to_other_scripts(kind):
    assert "CYRILLIC" in scripts_in(tokmill.trim(base(kind), CODE, 700), kind)
    small = tokmill.trim(base(kind), CODE, 700, scripts=["Latin"])
    assert len(small) == 700 and scripts_in(small, kind) == {"LATIN"}


@pytest.mark.parametrize("kind", KINDS)
def test_without_a_size_the_corpus_keeps_its_tokens_and_little_else_stays(kind):
    small, used = tokmill.trim(base(kind), CODE), tokens(base(kind), CODE)
    assert tokens(small, CODE) == used
    used = {token for text in used for token in text}
    others = [
        x for x in small.get_vocab().keys() - used if not re.fullmatch(r"(##)?.|[<[].+[]>]", x)
    ]
    parts = [each for each in others if any(each in token for token in used)]
    assert others == (parts if kind in ("bytes", "characters") else [])


def test_text_in_other_scripts_is_warned_of_and_not_lost():
    with pytest.warns(UserWarning, match="in other scripts.*add Cyrillic to scripts"):
        small = tokmill.trim(base("wordpiece"), CODE + RUSSIAN[:1], scripts="Latin")
    assert "[UNK]" not in tokens(small, RUSSIAN[:1])[0]
    assert max(len(x.lstrip("#")) for x in small.get_vocab() if not x.isascii()) == 1


def test_the_pipeline_does_the_same_and_leaves_the_split_alone(mill):
    base("bytes").save(mill / "theirs")
    words = {"corpus": "c", "scripts": ["Devanagari", "Latin"]}
    mill.corpus(HINDI[:2]).set(
        pretrained={"p": {"path": "theirs"}},
        trim={"t": {"base": "p", "words": words}},
        tokenizers={"t": {"model": "t"}},
    ).build()
    small = tokmill.trim(base("bytes"), HINDI[:2], scripts=words["scripts"])
    assert saved_files(small, mill / "saved") == mill.tokenizer_files("t")
    assert tokens(small, HINDI[:2]) == tokens(base("bytes"), HINDI[:2])
