import json
import random
from collections import Counter
from itertools import pairwise

import pytest
from helpers import EOS, assert_same_model, real_texts, shipped_params

from tokmill.core.errors import TokmillError
from tokmill.encode.encoder import Encoder


def extend(mill, base="m", **settings):
    entry = {"base": base, "words": {"corpus": "c"}} | settings
    return mill.set(extend={"x": entry}, tokenizers={"x": {"model": "x"}})


@pytest.mark.parametrize("split", ["gpt2", "digits"])
def test_cutting_then_extending_equals_training(mill, split):
    mill.corpus(real_texts()).bpe("m", 900, {"split": split}).bpe("whole", 2000, {"split": split})
    extend(mill, keep=600, vocab_size=2000).build()
    assert mill.spec("models/x") == mill.spec("models/whole")


def slow_extension(texts, base, keep, size, max_words):
    """Count every pair afresh for each merge."""
    vocab = {text: index for text, index in base["model"]["vocab"].items() if index < keep}
    merges = [pair for pair in base["model"]["merges"] if "".join(pair) in vocab]

    def merged(word, pair):
        result = []
        for symbol in word:
            if result and [result[-1], symbol] == pair:
                result[-1] += symbol
            else:
                result.append(symbol)
        return result

    def allowed(pair):
        text = "".join(pair).replace("Ġ", " ")
        return not max_words or (len(text.split()) <= max_words and ": " not in text)

    words = [list(line.replace(" ", "Ġ")) for text in texts for line in text.split("\n")]
    for pair in merges:
        words = [merged(word, pair) for word in words]
    while len(vocab) < size:
        pairs = Counter(pair for word in words for pair in pairwise(word) if allowed(pair))
        if not pairs:
            break
        best = list(min(pairs, key=lambda pair: (-pairs[pair], vocab[pair[0]], vocab[pair[1]])))
        merges.append(best)
        vocab.setdefault("".join(best), len(vocab))
        words = [merged(word, best) for word in words]
    return {"vocab": vocab, "merges": merges}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("max_words", [None, 2, 4])
def test_the_kernel_agrees_with_a_slow_reference(mill, seed, max_words):
    rng = random.Random(seed)
    texts = [
        "".join(rng.choices(["a", "b", "ab", " ", " ", ": ", " a", "\n"], k=80)) for _ in range(12)
    ]
    words = {"corpus": "c", "split": {"separator": "\n"}}
    extend(
        mill.corpus(texts).bpe(size=270), keep=263, vocab_size=350, words=words, max_words=max_words
    ).build()
    assert_same_model(
        mill.spec("models/x")["model"],
        slow_extension(texts, mill.spec("models/m"), 263, 350, max_words),
    )


def test_extending_gpt2_to_russian_keeps_its_ids_and_needs_far_fewer_tokens(mill, public):
    source = shipped_params()["corpora"]["mixed"]["sources"][2]
    source |= {"files": "**/ru/**/*.po", "documents": "line"}
    clean = {"holdout": "4%"}
    mill.set(
        corpora={"c": {"sources": [source], "clean": clean}},
        pretrained={"g": {"path": str(public("gpt2") / "data/models/gpt2")}},
    )
    extend(mill, "g", vocab_size=54_257).build()
    old, new, heldout = (
        public("gpt2").library("gpt2"),
        mill.library("x"),
        mill.texts(split="heldout"),
    )
    heldout = [line for line in heldout if "о" in line]  # the Russian lines
    assert old.get_vocab().items() <= new.get_vocab().items() and old.get_vocab_size() == 50_257
    assert (
        mill.spec("models/x")["model"]["merges"][:50_000]
        == public("gpt2").spec("models/gpt2")["model"]["merges"]
    )
    ids = [each.ids for each in new.encode_batch(heldout)]
    assert sum(map(len, ids)) < 0.7 * sum(len(each.ids) for each in old.encode_batch(heldout))
    assert (
        mill.auto("x")(heldout).input_ids
        == ids
        == Encoder(mill.model("tokenizers/x")).encode_texts(heldout)
    )
    assert mill.auto("x").eos_token_id == 50_256
    added = json.loads((mill / "data/tokenizers/x/new_tokens.json").read_bytes())
    assert [each["id"] for each in added] == list(range(50_257, 54_257))
    for each in added:
        assert "".join(map(old.id_to_token, each["pieces"])) == new.id_to_token(each["id"])


def test_new_ids_follow_added_tokens_that_the_model_itself_lacks(mill):
    mill.corpus(real_texts()[:30]).bpe(size=300).build()
    base = mill.library()
    base.add_special_tokens(["<|late|>"])
    base.save(str(mill / "base.json"))
    extend(mill.set(pretrained={"p": {"path": "base.json"}}), "p", vocab_size=320).build()
    assert mill.auto("x").convert_tokens_to_ids([EOS, "<|late|>"]) == [0, 300]
    assert sorted(mill.library("x").get_vocab().values()) == list(range(320))
    extend(mill, "p", keep=280, vocab_size=320).build()
    assert mill.library("x").token_to_id("<|late|>") == 280


def test_the_shipped_superword_tokenizer_needs_a_fifth_fewer_tokens_and_round_trips(mill):
    shipped = shipped_params()
    mill.set(
        corpora={"speeches": shipped["corpora"]["speeches"]},
        bpe={"plain": shipped["bpe"]["plain"]},
        extend={"superword": shipped["extend"]["superword"]},
    )
    mill.set(
        tokenizers={name: shipped["tokenizers"][name] for name in ("plain", "superword")}
    ).build()
    heldout, superword = mill.texts("speeches", "heldout"), mill.library("superword")
    ids = [each.ids for each in superword.encode_batch(heldout)]
    assert superword.get_vocab_size() == 16_384
    assert sum(map(len, ids)) <= 0.8 * sum(
        len(each.ids) for each in mill.library("plain").encode_batch(heldout)
    )
    assert superword.decode_batch(ids) == heldout
    texts = [superword.decode([index]) for index in range(12_288, 16_384)]
    assert max(len([*filter(None, text.split(" "))]) for text in texts) == 4 and not any(
        ": " in text for text in texts
    )


@pytest.mark.parametrize(
    ("base", "settings", "reason"),
    [
        ("bert", {"vocab_size": 40_000}, "WordPiece"),
        ("t5", {"vocab_size": 40_000}, "Unigram"),
        ("gpt2", {"vocab_size": 50_257}, "no larger than the base's size"),
        ("gpt2", {"vocab_size": 1000, "keep": 1000}, "no larger than keep"),
        ("gpt2", {"vocab_size": 1000, "keep": 100}, "alphabet"),
    ],
)
def test_what_cannot_be_extended_is_refused_with_the_reason(mill, public, base, settings, reason):
    mill.corpus(["some text"]).set(
        pretrained={"p": {"path": str(public(base) / "data/models" / base)}}
    )
    with pytest.raises(TokmillError, match=reason):
        extend(mill, "p", **settings).build()
