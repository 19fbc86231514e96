"""A tokenizer's model as a function from words to ids."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Spans
from tokmill.encode import bpe_kernels, wordpiece_kernels
from tokmill.encode.trie import make_trie
from tokmill.models.bpe import Bpe, ByteBpe
from tokmill.models.model import Model
from tokmill.models.wordpiece import WordPiece
from tokmill.words.byte_symbols import BYTE_SYMBOLS, spell, unspell
from tokmill.words.pattern import UnsupportedError
from tokmill.words.table import WordTable


class Ids(NamedTuple):
    """Item `i` has `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array

    @classmethod
    def from_lists(cls, lists: list[list[int]]) -> "Ids":
        ids = np.array([each for row in lists for each in row], np.int32)
        return cls(ids, offsets_of([*map(len, lists)]))

    def to_lists(self) -> list[list[int]]:
        ids, edges = self.ids.tolist(), self.offsets.tolist()
        return [ids[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


WordModel = Callable[[Spans], Ids]  # safe to share between threads


def word_model(model: Model) -> WordModel:
    """Raises UnsupportedError for a model that the kernels cannot run exactly."""
    if make := KERNELS.get(type(model)):
        return make(model)
    if isinstance(model, Bpe):
        raise UnsupportedError("a BPE model that is not byte-level")
    raise UnsupportedError(f"a {model.family} model")


def _room(words: Spans) -> tuple[Array, Array]:
    return np.empty(len(words.data) + 1, np.int32), np.zeros(words.size + 1, np.int64)


def _bpe(model: ByteBpe) -> WordModel:
    vocab, merges = model.vocab, model.merges
    if model.missing_bytes and (model.unk_token or model.byte_fallback):
        raise UnsupportedError("an alphabet with an unknown token")
    if max(len(merges), model.size) >= bpe_kernels.NO_RANK:
        raise UnsupportedError("more than two million tokens")
    byte_ids = np.array([vocab.get(symbol, -1) for symbol in BYTE_SYMBOLS], np.int32)
    pairs = np.fromiter(map(vocab.__getitem__, chain.from_iterable(merges)), np.int32)
    lefts, rights = pairs[::2].copy(), pairs[1::2].copy()
    merged = np.fromiter(map(vocab.__getitem__, map("".join, merges)), np.int32)
    ranks = np.empty(1 << (5 * len(merges) // 2).bit_length(), np.int64)
    while not bpe_kernels.fill_ranks(ranks, lefts, rights):
        ranks = np.empty(2 * len(ranks), np.int64)
    byte_ranks = np.empty(1 << 16, np.int32)
    bpe_kernels.fill_byte_ranks(ranks, byte_ids, byte_ranks)

    def encode(words: Spans) -> Ids:
        most = int((words.ends - words.starts).max(initial=0)) + 2 * bpe_kernels.NODES
        nodes, keys = np.empty((most, 4), np.int32), np.empty(most, np.int32)
        turns, heap = np.empty(bpe_kernels.NODES, np.int64), np.empty(3 * most, np.int64)
        ids, offsets = _room(words)
        bpe_kernels.encode_bpe(
            *words, byte_ids, byte_ranks, ranks, merged, nodes, keys, turns, heap, ids, offsets
        )
        return Ids(ids[: offsets[-1]], offsets)

    return _with_whole_words(encode, vocab) if model.ignore_merges else encode


def _with_whole_words(encode: WordModel, vocab: Mapping[str, int]) -> WordModel:
    """`ignore_merges`: a word that is a token is that token, whatever the merges would give."""
    # No text holds the byte 0xFF, and the table cannot.
    texts = [text for text in vocab if spell(unspell(text)) == text and spell(b"\xff") not in text]
    tokens = Spans.from_bytes([unspell(text) for text in texts])
    merged = encode(tokens).to_lists()
    odd = [index for index, text in enumerate(texts) if merged[index] != [vocab[text]]]
    if not odd:
        return encode
    odd_words = tokens.select(np.array(odd))
    odd_ids = np.array([vocab[texts[index]] for index in odd], np.int32)

    def encode_whole(words: Spans) -> Ids:
        table = WordTable()
        table.number(odd_words)
        numbers = table.number(words)
        ids, offsets = encode(words)
        whole, lengths = numbers < len(odd), np.diff(offsets)
        ids = ids[np.repeat(~whole, lengths)]
        places = offsets_of(lengths * ~whole)[:-1][whole]
        ids = np.insert(ids, places, odd_ids[numbers[whole]])
        return Ids(ids, offsets_of(np.where(whole, 1, lengths)))

    return encode_whole


def _wordpiece(model: WordPiece) -> WordModel:
    if model.rules.is_byte_level:
        raise UnsupportedError("a byte-level WordPiece model")
    vocab, prefix = model.vocab, model.continuing_subword_prefix
    entries = [(text, wordpiece_kernels.WORD_START, index) for text, index in vocab.items() if text]
    entries += [
        (text.removeprefix(prefix), wordpiece_kernels.WORD_MIDDLE, index)
        for text, index in vocab.items()
        if text.startswith(prefix) and text != prefix
    ]
    texts, roots, token_ids = zip(*entries, strict=True)
    trie = make_trie(Spans.from_bytes([text.encode() for text in texts]), token_ids, roots)
    unknown, max_chars = vocab[model.unk_token], min(model.max_input_chars_per_word, 2**31)

    def encode(words: Spans) -> Ids:
        ids, offsets = _room(words)
        wordpiece_kernels.encode_wordpiece(*words, *trie, unknown, max_chars, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)

    return encode


# The families that have a kernel. The others go through the library.
KERNELS: dict[type[Model], Callable[[Any], WordModel]] = {ByteBpe: _bpe, WordPiece: _wordpiece}
