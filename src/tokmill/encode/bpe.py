"""A BPE model as the tables of its kernels, and the tokens that a word of characters starts as."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.jit.kernel import at, character, helper, kernel, wide
from tokmill.core.spans import Ids, Spans, WordModel, room_for_ids
from tokmill.core.unicode import END
from tokmill.encode import bpe_kernels
from tokmill.models.families import Bpe, ByteBpe, fallback_ids
from tokmill.split.pattern import UnsupportedError
from tokmill.split.rules import BYTE_SYMBOLS, spell, unspell
from tokmill.split.table import WordTable


@helper
def spell_bytes(data: Array, start: int, end: int, byte_ids: Array, ids: Array, used: int) -> int:
    """Write the tokens of some bytes. Returns how far `ids` is used; no further if one is -1."""
    for index in range(start, end):
        ids[used + index - start] = at(byte_ids, at(data, index))
        if at(byte_ids, at(data, index)) < 0:
            return used
    return used + end - start


@kernel
def first_tokens(
    data: Array, starts: Array, ends: Array, character_ids: Array, byte_ids: Array, unknown: int,
    fuse: bool, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """As in the library, an unknown token waits for the next known character, past any bytes."""
    used = wide(0)
    for word in range(len(starts)):
        index, end, waiting = at(starts, word), at(ends, word), False
        while index < end:
            point, after = character(data, index)
            token = at(character_ids, point)
            spelled = used if token >= 0 else spell_bytes(data, index, after, byte_ids, ids, used)
            if spelled == used:
                if waiting and (token >= 0 or not fuse):
                    ids[used], used = unknown, used + 1
                ids[used], waiting = token, token < 0
                spelled = used + (token >= 0)
            index, used = after, spelled
        ids[used] = unknown
        offsets[word + 1] = used = used + waiting


def _merger(model: Bpe, byte_ids: Array | None) -> WordModel:
    """For words of bytes; or, with no `byte_ids`, of tokens."""
    vocab, merges = model.vocab, model.merges
    if max(len(merges), model.size) >= bpe_kernels.NO_RANK:
        raise UnsupportedError("more than two million tokens")
    pairs = np.fromiter(map(vocab.__getitem__, chain.from_iterable(merges)), np.int32)
    lefts, rights = pairs[::2].copy(), pairs[1::2].copy()
    merged = np.fromiter(map(vocab.__getitem__, map("".join, merges)), np.int32)
    ranks = np.empty(1 << (5 * len(merges) // 2).bit_length(), np.int64)
    while not bpe_kernels.fill_ranks(ranks, lefts, rights):
        ranks = np.empty(2 * len(ranks), np.int64)
    byte_ranks = np.empty(0 if byte_ids is None else 1 << 16, np.int32)
    if byte_ids is not None:
        bpe_kernels.fill_byte_ranks(ranks, byte_ids, byte_ranks)
    first_ids = np.arange(model.size, dtype=np.int32) if byte_ids is None else byte_ids

    def encode(words: Spans) -> Ids:
        most = int((words.ends - words.starts).max(initial=0)) + 2 * bpe_kernels.NODES
        nodes, keys = np.empty((most, 4), np.int32), np.empty(most, np.int32)
        turns, heap = np.empty(bpe_kernels.NODES, np.int64), np.empty(3 * most, np.int64)
        ids, offsets = room_for_ids(words)
        bpe_kernels.encode_bpe(
            *words, first_ids, byte_ranks, ranks, merged, nodes, keys, turns, heap, ids, offsets
        )
        return Ids(ids[: offsets[-1]], offsets)

    return encode


def over_bytes(model: ByteBpe) -> WordModel:
    vocab = model.vocab
    if model.missing_bytes and (model.unk_token or model.byte_fallback):
        raise UnsupportedError("an alphabet with an unknown token")
    encode = _merger(model, np.array([vocab.get(each, -1) for each in BYTE_SYMBOLS], np.int32))
    if not model.ignore_merges:
        return encode
    tokens = {unspell(text): vocab[text] for text in vocab if spell(unspell(text)) == text}
    return _with_whole_words(encode, tokens)


def over_characters(model: Bpe) -> WordModel:
    if model.is_marked:
        raise UnsupportedError("a BPE model that marks a word's middle or end")
    byte_ids, unknown = np.array(fallback_ids(model), np.int32), model.unknown_id
    if unknown is None and (byte_ids < 0).any():
        raise UnsupportedError("a BPE model that drops what it does not know")
    character_ids = np.full(END, -1, np.int32)
    for text, index in model.vocab.items():
        if len(text) == 1:
            character_ids[ord(text)] = index
    merge = _merger(model, None)

    def encode(words: Spans) -> Ids:
        ids, offsets = room_for_ids(words)
        first_tokens(*words, character_ids, byte_ids, unknown or 0, model.fuse_unk, ids, offsets)
        return merge(Spans.of(ids, offsets))

    if not model.ignore_merges:
        return encode
    return _with_whole_words(encode, {text.encode(): index for text, index in model.vocab.items()})


def _with_whole_words(encode: WordModel, vocab: Mapping[bytes, int]) -> WordModel:
    """`ignore_merges`: a word that is a token is that token, whatever the merges would give."""
    texts = [text for text in vocab if b"\xff" not in text]  # no text has it, and the table cannot
    merged = encode(Spans.from_bytes(texts)).to_lists()
    odd = [text for text, ids in zip(texts, merged, strict=True) if ids != [vocab[text]]]
    if not odd:
        return encode
    odd_words, odd_ids = Spans.from_bytes(odd), np.array([vocab[text] for text in odd], np.int32)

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
