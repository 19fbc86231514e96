"""trim keeps the tokens that serve a corpus, and says which they were."""

import json

import pytest
from helpers import EOS, PUBLIC, Mill, hub_repo, odd_texts, real_texts, shipped_params

from tokmill.core.errors import TokmillError
from tokmill.encode.encoder import Encoder
from tokmill.encode.inspection import unreachable
from tokmill.split.rules import BYTE_SYMBOLS

CODE, PROSE = real_texts()[-70:], real_texts()[:120]
WORDS = {"words": {"corpus": "c"}, "vocab_size": 2500}


def trimmed(mill, base, size, name="t", **settings):
    if base in PUBLIC and base not in mill.params.get("pretrained", {}):
        mill.set(pretrained={base: {"hub": hub_repo(base)}}, tokenizers={base: {"model": base}})
        mill.stage("fetch_pretrained", base)
        mill.stage("post_configure", base)
    entry = {"base": base, "words": {"corpus": "code"}, "vocab_size": size} | settings
    mill.set(trim={name: entry}, tokenizers={name: {"model": name}})
    for script in ("count", "trim", "post_configure"):
        mill.stage(script, name)
    return mill.library(name)


def length(tokenizer, texts=CODE):
    return sum(len(each.ids) for each in tokenizer.encode_batch(texts))


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    mill = Mill(tmp_path_factory.mktemp("trim")).corpus(PROSE + CODE[:9] + odd_texts(0, 300))
    mill.corpus(CODE, "code").bpe("bytes", 2500).set(
        bpe={
            "characters": WORDS
            | {"alphabet": "characters", "words": {"corpus": "c", "split": "sentencepiece"}}
        },
        unigram={"unigram": WORDS},
        wordpiece={"wordpiece": WORDS},
        tokenizers={name: {"model": name} for name in ("characters", "unigram", "wordpiece")},
    ).build()
    return mill


@pytest.mark.parametrize(
    "base", ["bytes", "characters", "unigram", "wordpiece", "smol", "t5", "bert"]
)
def test_a_trimmed_model_has_its_size_its_old_ids_and_loses_nothing_more(bases, base):
    small, large = trimmed(bases, base, 900), bases.library(base)
    old_ids = json.loads((bases / "data/tokenizers/t/old_ids.json").read_bytes())
    assert small.get_vocab_size() == len(bases.auto("t")) == 900
    assert [*map(large.id_to_token, old_ids)] == [*map(small.id_to_token, range(900))]
    assert old_ids == sorted(old_ids)
    model = bases.model("tokenizers/t")
    assert type(model) is type(bases.model(f"models/{base}")) and unreachable(model) == []
    for text in CODE[::5]:
        ids = small.encode(text).ids
        assert large.decode([old_ids[each] for each in ids], False) == large.decode(
            large.encode(text).ids, False
        )
        assert Encoder(model).encode_texts([text]) == [
            small.encode(text, add_special_tokens=False).ids
        ]


@pytest.mark.parametrize("base", ["bytes", "characters", "wordpiece"])
def test_trimming_for_a_corpus_beats_cutting(bases, base):
    cut = bases.model(f"models/{base}").cut(900).library()
    assert length(trimmed(bases, base, 900)) < 0.95 * length(cut)


def test_the_corpus_keeps_its_ids_while_only_unused_tokens_go(bases):
    small, large = trimmed(bases, "smol", 8000), bases.library("smol")
    assert [each.tokens for each in small.encode_batch(CODE)] == [
        each.tokens for each in large.encode_batch(CODE)
    ]


@pytest.mark.parametrize("base", ["bytes", "characters", "unigram"])
def test_fewest_tokens_is_a_stock_unigram_that_cuts_each_word_into_the_fewest(bases, base):
    same, best = (
        length(trimmed(bases, base, 900, objective=each))
        for each in ("same_family", "fewest_tokens")
    )
    assert best < same and bases.spec("models/t")["model"]["type"] == "Unigram"
    tokenizer, texts = bases.library("t"), [*CODE[:5], *odd_texts(1, 500)]
    ids = Encoder(bases.model("tokenizers/t")).encode_texts(texts)
    assert ids == bases.auto("t")(texts)["input_ids"] and tokenizer.decode_batch(ids) == texts
    vocab = tokenizer.get_vocab()
    for word in {word for word in CODE[0].split() if word.isalpha()}:
        fewest = [0]
        for stop in range(1, len(word) + 1):
            fewest.append(1 + min(fewest[at] for at in range(stop) if word[at:stop] in vocab))
        assert len(tokenizer.model.tokenize(word)) == fewest[-1]


def test_fewest_tokens_has_all_256_bytes_even_if_the_base_lacks_some(bases, capsys):
    tokenizer = trimmed(bases, "smol", 900, objective="fewest_tokens")
    assert tokenizer.get_vocab().keys() >= {*BYTE_SYMBOLS, EOS}
    assert "added 21 bytes that the base lacks" in capsys.readouterr().err


def test_tokens_that_no_text_becomes_go_first_and_merges_may_be_many_for_a_token(bases, capsys):
    spec = bases.spec("models/bytes")
    vocab = spec["model"]["vocab"]
    spec["model"]["merges"] = [
        [token[:at], token[at:]]
        for token in vocab
        for at in range(1, len(token))
        if token[:at] in vocab and token[at:] in vocab
    ]
    vocab["Ġunreachable"] = len(vocab)
    bases.write("many/tokenizer.json", json.dumps(spec))
    bases.set(pretrained={"many": {"path": "many"}}).stage("fetch_pretrained", "many")
    assert trimmed(bases, "many", 2501).token_to_id("Ġunreachable") is None
    assert "only 2,500 of 2,501 tokens" in capsys.readouterr().err
    assert length(trimmed(bases, "many", 900)) == length(trimmed(bases, "bytes", 900))


@pytest.mark.parametrize(
    ("base", "size", "settings", "told"),
    [
        ("bytes", 200, {}, "the alphabet need 257"),
        ("bytes", 9000, {}, "the base has only 2,500"),
        ("wordpiece", 900, {"objective": "fewest_tokens"}, "needs a byte-level base"),
        ("unigram", 900, {"words": {"corpus": "code", "split": "gpt2"}}, "marks spaces"),
    ],
)
def test_what_cannot_be_trimmed_is_refused(bases, base, size, settings, told):
    with pytest.raises(TokmillError, match=told):
        trimmed(bases, base, size, **settings)


def test_on_the_speeches_fewest_tokens_needs_28_percent_fewer_than_plain_bpe(mill):
    shipped = shipped_params()
    mill.set(
        corpora={"speeches": shipped["corpora"]["speeches"] | {"clean": {"holdout": "10%"}}},
        bpe={"plain": shipped["bpe"]["plain"]},
        extend={"wide": shipped["extend"]["wide"]},
        trim=shipped["trim"],
    ).build()
    heldout = mill.texts("speeches", "heldout")
    plain, fewest = (mill.model(f"models/{name}").library() for name in ("plain", "fewest"))
    assert plain.get_vocab_size() == fewest.get_vocab_size() == 16_384
    assert length(fewest, heldout) <= 0.72 * length(plain, heldout)
