"""Unigram, and BPE over characters: every reader gives the same ids, and no text is lost."""

import io
import math
import random
from collections import Counter

import numpy as np
import pytest
import sentencepiece
from helpers import Mill, odd_texts, real_texts

import tokmill
from tokmill.core.errors import TokmillError
from tokmill.core.spans import Spans
from tokmill.count.counts import WordGroup
from tokmill.encode.encoder import Encoder
from tokmill.encode.inspection import unreachable
from tokmill.encode.trie import make_trie
from tokmill.train import batches
from tokmill.train.unigram.expectation import expected_counts
from tokmill.train.unigram.seeds import find_seeds

SPECIALS = {"special_tokens": ["<s>", "</s>"]}
KINDS = {
    "unigram": {"words": {"corpus": "c"}, "vocab_size": 1500} | SPECIALS,
    "bpe": {"words": {"corpus": "c", "split": "sentencepiece"}, "vocab_size": 1500}
    | SPECIALS
    | {"alphabet": "characters"},
}
TRAINING = [*real_texts()[::3], *odd_texts(0, 600), "<0x41> <unk> </s> " * 50]
TEXTS = [*real_texts()[1::9], *odd_texts(9, 1500), " ", "  a  ", "<0x41><0xE4>x", "☃☃ ☃"]


def project(mill):
    mill.corpus(TRAINING)
    for kind, entry in KINDS.items():
        mill.set(**{kind: {kind: entry}}, tokenizers={kind: {"model": kind, "eos_token": "</s>"}})
    return mill


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    mill = project(Mill(tmp_path_factory.mktemp("kinds")))
    mill.build()
    return mill


@pytest.mark.parametrize("kind", KINDS)
def test_four_readers_give_the_same_ids_and_the_text_comes_back(trained, kind):
    trained.tokmill("export", "sentencepiece", f"tokenizers/{kind}", f"{kind}.model")
    theirs = sentencepiece.SentencePieceProcessor(str(trained / f"{kind}.model"))
    encoder, library = Encoder(trained.model(f"tokenizers/{kind}")), trained.library(kind)
    ids, auto = encoder.encode_texts(TEXTS), trained.auto(kind)
    assert not encoder.why_slow
    assert ids == [each.ids for each in library.encode_batch(TEXTS)]
    assert ids == auto(TEXTS)["input_ids"] == theirs.encode(TEXTS)
    assert library.decode_batch(ids) == auto.batch_decode(ids) == TEXTS
    assert (len(auto), auto.unk_token_id, theirs.unk_id(), theirs.eos_id()) == (1500, 2, 2, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_text_that_spells_a_special_token_stays_text(trained, kind):
    text = "a </s><unk> <s>"
    [ids] = Encoder(trained.model(f"tokenizers/{kind}")).encode_texts([text])
    assert min(ids) > 2 and trained.library(kind).decode(ids) == text


def test_every_token_of_the_bpe_can_be_reached_and_a_cut_equals_training(trained):
    model = trained.model("models/bpe")
    assert unreachable(model) == []
    smaller = tokmill.train_bpe(TRAINING, 1200, alphabet="characters", **SPECIALS)._parts.model
    assert (model.cut(1200).vocab, model.cut(1200).merges) == (
        smaller.vocab,
        [*map(list, smaller.merges)],
    )


@pytest.mark.parametrize("workers", ["1", "5"])
def test_the_bytes_are_the_same_for_any_workers_and_from_python(
    trained, mill, workers, monkeypatch
):
    monkeypatch.setenv("TOKMILL_WORKERS", workers)
    monkeypatch.setattr(batches, "BATCH_BYTES", 5000)
    project(mill).build()
    assert mill.hashes("tokenizers") == trained.hashes("tokenizers")
    tokmill.train_unigram(TRAINING, 1500, eos_token="</s>", **SPECIALS).save(mill / "python")
    name = "data/tokenizers/unigram/tokenizer.json"
    assert (mill / "python/tokenizer.json").read_bytes() == (trained / name).read_bytes()


def test_unigram_compresses_as_well_as_sentencepiece():
    lines = [line for text in real_texts() for line in text.splitlines() if line.strip()]
    training, heldout, file = (
        [each for n, each in enumerate(lines) if n % 10],
        lines[::10],
        io.BytesIO(),
    )
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(training), model_writer=file, vocab_size=2000, byte_fallback=True,
        normalization_rule_name="identity", remove_extra_whitespaces=False, minloglevel=2,
        allow_whitespace_only_pieces=True,
    )  # fmt: skip
    theirs = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue()).encode(heldout)
    ours, _ = tokmill.train_unigram(training, 2000).encode_flat(heldout)
    assert len(ours) <= 1.01 * sum(map(len, theirs))


def test_a_literal_mark_is_counted_in_training_and_in_chunks(mill, capsys):
    mill.corpus([*real_texts()[:9], "a▁b ▁▁"]).set(
        unigram={"u": {"words": {"corpus": "c"}, "vocab_size": 400}},
        tokenizers={"u": {"model": "u"}},
        chunks={
            "k": {
                "corpus": "c",
                "tokenizer": "u",
                "separator": "none",
                "packing": "none",
                "format": "parquet",
            }
        },
    ).build()
    assert capsys.readouterr().err.count("3 literal ▁ in the text will decode as spaces") == 2
    assert mill.manifest("chunks/k")["train"]["space_marks"] == 3
    with pytest.warns(UserWarning, match="1 literal ▁"):
        tokmill.load(mill / "data/tokenizers/u").encode_flat(["▁"])


def test_unigram_takes_another_split_and_says_what_it_loses_without_byte_fallback():
    tokenizer = tokmill.train_unigram(TRAINING, 900, split="o200k")
    assert [tokenizer.decode(tokenizer.encode(text)) for text in TEXTS] == TEXTS
    with pytest.warns(UserWarning, match="without byte_fallback, 2 characters"):
        lossy = tokmill.train_unigram(
            ["the mill and the miller " * 99, "☃☄"],
            26,
            byte_fallback=False,
            character_coverage="99%",
        )
    assert lossy.encode("a☃☄")[-1] == 0


@pytest.mark.parametrize(
    ("sections", "told"),
    [
        ({"bpe": {"m": {"alphabet": "characters"}}}, "needs split: sentencepiece"),
        ({"bpe": {"m": KINDS["bpe"] | {"alphabet": "bytes"}}}, "set alphabet: characters"),
        ({"wordpiece": {"m": {"words": KINDS["bpe"]["words"]}}}, "use another"),
        ({"unigram": {"m": {"vocab_size": 270}}}, "use at least 280"),
        ({"unigram": {"m": {"special_tokens": ["<0x41>"]}}}, "one character or byte"),
        ({"unigram": {"m": {"words": {"corpus": "c", "scripts": "Thai"}}}}, "only extend and trim"),
    ],
)
def test_settings_that_cannot_work_are_refused(mill, sections, told):
    [(section, entries)] = sections.items()
    entry = {"words": {"corpus": "c"}, "vocab_size": 500} | entries["m"]
    with pytest.raises(TokmillError, match=told):
        mill.corpus(real_texts()[:5]).set(**{section: {"m": entry}}).build()


def some_words(seed):
    rng = random.Random(seed)
    words = Counter("".join(rng.choices("ab中", k=rng.randint(1, 7))) for _ in range(120))
    return words, WordGroup(
        Spans.from_bytes([*map(str.encode, words)]), np.array([*words.values()])
    )


def test_the_seeds_are_the_repeated_stretches_that_can_go_on_in_several_ways():
    words, group = some_words(0)
    counts, following = Counter(), {}
    for word, times in words.items():
        for start in range(len(word)):
            for stop in range(start + 2, min(start + 4, len(word)) + 1):
                counts[word[start:stop]] += times
                following.setdefault(word[start:stop], set()).add(word[stop : stop + 1])
    expected = {
        text: count * len(text)
        for text, count in counts.items()
        if count > 1 and (len(text) == 4 or len(following[text]) > 1 or "" in following[text])
    }
    seeds = find_seeds(group, 4, 10**6)
    assert dict(zip(seeds.tokens.to_text(), seeds.weights.tolist(), strict=True)) == expected


def test_expected_counts_are_those_of_listing_every_cut():
    (words, group), rng = some_words(1), random.Random(1)
    chances = {token: rng.random() / 9 for token in ("a", "b", "中", "ab", "中中", "ba中", "aaa")}

    def cuts(word):
        starts = (token for token in chances if word.startswith(token))
        return (
            [[token, *rest] for token in starts for rest in cuts(word[len(token) :])]
            if word
            else [[]]
        )

    expected = Counter()
    for word, times in words.items():
        weights = [math.prod(map(chances.get, cut)) for cut in cuts(word)]
        for cut, weight in zip(cuts(word), weights, strict=True):
            for token in cut:
                expected[token] += times * weight / sum(weights)
    trie = make_trie(Spans.from_bytes([*map(str.encode, chances)]), range(len(chances)))
    found = expected_counts([group], trie, np.array([*chances.values()]))
    assert found.tolist() == pytest.approx([expected[token] for token in chances])


def test_a_chat_template_is_warned_of_where_conversations_will_look_otherwise():
    tokens = {"special_tokens": ["<s>", "<|im_start|>", "<|im_end|>"], "bos_token": "<s>"}
    with pytest.warns(UserWarning) as caught:
        tokmill.train_unigram(real_texts()[:9], 400, chat_template="chatml", add_bos=True, **tokens)
    spaces, bos = (str(each.message) for each in caught)
    assert "decode with a space" in spaces and "apply_chat_template will not" in bos


def test_unigram_does_not_depend_on_the_order_of_the_words(mill):
    rng = random.Random(0)  # so few letters give more tied seeds than there is room for
    texts = [" ".join("".join(rng.choices("abcdefgh", k=9)) for _ in range(9)) for _ in range(60)]
    first, second = (
        tokmill.train_unigram(each * 2, vocab_size=700) for each in (texts, texts[::-1])
    )
    first.save(mill / "first"), second.save(mill / "second")
    assert (mill / "first/tokenizer.json").read_bytes() == (
        mill / "second/tokenizer.json"
    ).read_bytes()
    groups = (
        WordGroup(Spans.from_bytes([*map(str.encode, each)]), np.full(60, 2))
        for each in (texts, texts[::-1])
    )
    assert len({tuple(find_seeds(each, 8, 500).tokens.to_text()) for each in groups}) == 1
