"""Our merge loop learns what the library's trainer learns."""

import json
import random

import numpy as np
import pytest
from helpers import EOS, assert_same_model, library_bpe, odd_texts, real_texts
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tokmill.core.errors import TokmillError
from tokmill.train.batches import Symbols
from tokmill.train.merge import pairs
from tokmill.train.merge.loop import learn

GPT2 = pre_tokenizers.ByteLevel(add_prefix_space=False)


def random_texts(rng):
    letters = rng.choice(["ab", "aab ", "abc  ", "aé中 \n", "ab# ", "abcdefgh  "])
    return [
        "".join(rng.choices(letters, k=rng.choice([3, 20, 200]))) for _ in range(rng.randint(1, 40))
    ]


def test_bpe_equals_the_library_on_real_text(mill):
    texts = real_texts() + odd_texts(0, 300)
    mill.corpus(texts, shard_size="200KB").bpe(size=6000, words={"normalize": ["nfkc"]}).build()
    theirs = library_bpe(texts, GPT2, 6000, special_tokens=[EOS], normalizer=normalizers.NFKC())
    assert_same_model(mill.spec("models/m")["model"], theirs)


@pytest.mark.parametrize("seed", range(40))
def test_bpe_equals_the_library_on_random_corpora_and_settings(mill, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(pairs, "FLOOR_DIVISOR", rng.choice([100, 0.01]))  # so the floor falls often
    texts, seen, longest = random_texts(rng), rng.random() < 0.5, rng.choice([None, 2, 3, 7])
    specials, least = rng.choice([[], [EOS], ["ab", "aaa"]]), rng.choice([0, 2, 5])
    size = rng.randint(20, 150) + 256 * (not seen)
    settings = {
        "min_frequency": least,
        "alphabet": "seen" if seen else "bytes",
        "allow_plain_words": True,
    }
    mill.corpus(texts).bpe(
        size=size, special_tokens=specials, max_token_bytes=longest, **settings
    ).build()
    theirs = library_bpe(
        texts,
        GPT2,
        size,
        seen=seen,
        special_tokens=specials,
        min_frequency=least,
        max_token_length=longest and longest + 1,
    )
    assert_same_model(mill.spec("models/m")["model"], theirs)


def library_wordpiece(texts, spec, size):
    """With the symbols given as special tokens, the library numbers them as we do."""
    vocab = spec["model"]["vocab"]
    last = max(index for text, index in vocab.items() if len(text) == 3 and text.startswith("##"))
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    judge = Tokenizer.from_str(json.dumps(spec))
    tokenizer.pre_tokenizer = judge.pre_tokenizer
    if judge.normalizer:
        tokenizer.normalizer = judge.normalizer
    seeds = list(vocab)[: last + 1]
    tokenizer.train_from_iterator(
        texts, trainers.WordPieceTrainer(vocab_size=size, special_tokens=seeds, show_progress=False)
    )
    return tokenizer.get_vocab()


def wordpiece(mill, texts, size, **words):
    model = {"words": {"corpus": "c", **words}, "vocab_size": size}
    mill.corpus(texts, shard_size="200KB").set(wordpiece={"m": model}).build()
    return mill.spec("models/m")


@pytest.mark.parametrize(
    "words",
    [{}, {"split": "whitespace", "normalize": ["nfd", "strip_accents", "lowercase"]}],
    ids=str,
)
def test_wordpiece_equals_the_seeded_library_on_real_text(mill, words):
    spec = wordpiece(mill, real_texts(), 4000, **words)
    assert spec["model"]["vocab"] == library_wordpiece(real_texts(), spec, 4000)


@pytest.mark.parametrize("seed", range(15))
def test_wordpiece_equals_the_seeded_library_on_random_corpora(mill, seed):
    rng = random.Random(seed)
    texts, size = [*random_texts(rng), "ab"], rng.randint(30, 120)
    spec = wordpiece(mill, texts, size)
    assert spec["model"]["vocab"] == library_wordpiece(texts, spec, size)


def test_wordpiece_ids_are_specials_then_characters_then_their_inner_forms(mill):
    vocab = wordpiece(mill, ["ba, c"], 12)["model"]["vocab"]
    assert list(vocab) == [
        "[UNK]",
        "[PAD]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        ",",
        "a",
        "b",
        "c",
        "##a",
        "##b",
        "##c",
    ]


def test_a_word_that_starts_with_the_prefix_joins_the_token_that_exists(mill):
    """`#`, `###`, `##a` merge into `##a`, whose pairs then count together with the older ones."""
    vocab = wordpiece(
        mill, ["##ab"] * 2 + ["##a"] * 9 + ["xab yab", "cd cd cd"], 20, split="whitespace"
    )["model"]["vocab"]
    assert list(vocab)[19:] == ["##"]
    vocab = wordpiece(
        mill, ["##ab"] * 2 + ["##a"] * 9 + ["xab yab", "cd cd cd"], 22, split="whitespace"
    )["model"]["vocab"]
    assert list(vocab)[19:] == ["##", "##ab", "cd"]


def test_wordpiece_is_the_same_in_every_process_and_with_any_workers(mill):
    wordpiece(mill, real_texts(), 2000)
    before = mill.hashes()
    for workers in (1, 2):
        mill.forget()
        mill.build("corpora")
        for script in ("count", "train_wordpiece"):
            mill.script(script, "m", TOKMILL_WORKERS=workers, PYTHONHASHSEED=workers, LC_ALL="C")
        assert mill.hashes() == before


def test_counts_above_two_to_the_31_give_the_right_merge():
    words = Symbols(
        np.array([0, 1, 2, 3, 0, 1, 4]),
        np.array([0, 2, 4, 7]),
        np.array([2**31, 2**32 + 5, 2**31 + 6]),
    )
    learned = learn([words], 10, list("abcde"), str.__add__, vocab_size=8, min_frequency=0)
    assert learned.merges == [("a", "b"), ("c", "d"), ("ab", "e")]


@pytest.mark.parametrize("character", "7 x")
def test_a_million_of_one_character_trains_and_encodes(mill, character):
    mill.corpus([character * 10**6]).bpe(size=270).set(
        chunks={"k": {"corpus": "c", "tokenizer": "m"}}
    ).build()
    assert max(map(len, mill.spec("models/m")["model"]["vocab"])) == 2**13
    assert (
        mill.manifest("chunks/k")["train"]["tokens"]
        == 10**6 // 2**13 + (10**6 % 2**13).bit_count() + 1
    )


@pytest.mark.parametrize(
    ("settings", "why"), [({}, "no more pairs"), ({"min_frequency": 2}, "min_frequency")]
)
def test_a_vocabulary_that_comes_out_smaller_says_so_and_why(mill, capsys, settings, why):
    mill.corpus(["hello hello world"]).bpe(size=1000, **settings).build()
    reached, said = mill.library().get_vocab_size(), capsys.readouterr().err
    assert f"only {reached} of 1,000 tokens" in said and why in said
    assert mill.manifest("tokenizers/m")["vocab_size"] == reached


def test_training_that_will_not_fit_names_a_min_count_that_does(mill, monkeypatch):
    mill.corpus(real_texts()).bpe(size=300).build()
    monkeypatch.setenv("TOKMILL_MEMORY", "1.6MB")
    with pytest.raises(TokmillError, match=r"min_count: \d+.*sample") as error:
        mill.stage("train_bpe", "m")
    mill.bpe(
        size=300, words={"min_count": int(str(error.value).split("min_count: ")[1].split()[0])}
    ).build()
    assert mill.library().get_vocab_size() == 300
