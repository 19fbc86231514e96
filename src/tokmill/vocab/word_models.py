"""A tokenizer's model as a function from words to ids."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.manifest import Json
from tokmill.vocab import word_kernels as kernels
from tokmill.vocab.spec import is_byte_level_bpe
from tokmill.words.pattern import UnsupportedError
from tokmill.words.pipeline import BYTE_SYMBOLS, Pipeline, spell, unspell
from tokmill.words.spans import Spans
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


def word_model(spec: Json) -> WordModel:
    """Raises UnsupportedError for a model that the kernels cannot run exactly."""
    model = spec["model"]
    if model["type"] == "WordPiece" and not Pipeline.of(spec).is_byte_level:
        return _wordpiece(model)
    if not is_byte_level_bpe(spec):
        kind = (
            "BPE model that is not byte-level"
            if model["type"] == "BPE"
            else f"{model['type']} model"
        )
        raise UnsupportedError(f"a {kind}")
    if missing_bytes(spec) and (model.get("unk_token") or model.get("byte_fallback")):
        raise UnsupportedError("an alphabet with an unknown token")
    return _bpe(model)


def missing_bytes(spec: Json) -> list[int]:
    """The bytes for which a byte-level model has no token."""
    vocab = spec["model"]["vocab"] if is_byte_level_bpe(spec) else BYTE_SYMBOLS
    return [byte for byte, symbol in enumerate(BYTE_SYMBOLS) if symbol not in vocab]


def _room(words: Spans) -> tuple[Array, Array]:
    return np.empty(len(words.data) + 1, np.int32), np.zeros(words.size + 1, np.int64)


def _bpe(model: Json) -> WordModel:
    vocab, merges = model["vocab"], model["merges"]
    byte_ids = np.array([vocab.get(symbol, -1) for symbol in BYTE_SYMBOLS], np.int32)
    table = kernels.empty_map(len(merges))
    kernels.fill_merges(
        table,
        np.array([vocab[left] for left, _ in merges], np.int32),
        np.array([vocab[right] for _, right in merges], np.int32),
        np.array([vocab[left + right] for left, right in merges], np.int32),
    )

    def encode(words: Spans) -> Ids:
        longest = int((words.ends - words.starts).max(initial=1))
        nodes, heap = np.empty((longest, 4), np.int64), np.empty(3 * longest + 1, np.int64)
        ids, offsets = _room(words)
        kernels.encode_bpe(*words, byte_ids, table, nodes, heap, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)

    return _with_whole_words(encode, vocab) if model.get("ignore_merges") else encode


def _with_whole_words(encode: WordModel, vocab: dict[str, int]) -> WordModel:
    """`ignore_merges`: a word that is a token is that token, whatever the merges would give."""
    texts = [text for text in vocab if spell(unspell(text)) == text]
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


def _wordpiece(model: Json) -> WordModel:
    vocab, prefix = model["vocab"], model["continuing_subword_prefix"]
    entries = [(text, kernels.WORD_START, index) for text, index in vocab.items() if text]
    entries += [
        (text.removeprefix(prefix), kernels.WORD_MIDDLE, index)
        for text, index in vocab.items()
        if text.startswith(prefix) and text != prefix
    ]
    texts, roots, token_ids = zip(*entries, strict=True)
    tokens = Spans.from_bytes([text.encode() for text in texts])
    trie, node_ids = (
        kernels.empty_map(len(tokens.data)),
        np.full(len(tokens.data) + 2, -1, np.int32),
    )
    kernels.fill_trie(trie, *tokens, np.array(roots), np.array(token_ids), node_ids)
    unknown, max_chars = vocab[model["unk_token"]], min(model["max_input_chars_per_word"], 2**31)

    def encode(words: Spans) -> Ids:
        ids, offsets = _room(words)
        kernels.encode_wordpiece(*words, trie, node_ids, unknown, max_chars, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)

    return encode
