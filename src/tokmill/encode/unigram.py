"""For Unigram: cut single words so that their tokens' scores add up highest.

Of two equal ways to a place, the one whose last token is longer stays. A character that is no token
can be passed as unknown. A run of those becomes its bytes, or else one unknown token.

The trie is asked only for the longest token that ends at each byte. The others that end there are
those that it ends with, which a chain lists. So those answers serve any part of a vocabulary too.
"""

import json
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, prefetch, wide
from tokmill.core.spans import Ids, Spans, room_for_ids
from tokmill.encode.bpe import spell_bytes
from tokmill.encode.trie import ROOT, child, longest, make_trie, token_at
from tokmill.models.families import ByteUnigram, Unigram, fallback_ids
from tokmill.split.pattern import UnsupportedError
from tokmill.split.rules import spell

# A token's row in `chains` has its length, the row of the longest shorter token that it ends with,
# and as a float its score. The last row, with a length of 0, stands for no token.
LENGTH, SHORTER, SCORE = 0, 1, 1
CHAIN = np.dtype([("length", "<i4"), ("shorter", "<i4"), ("score", "<f8")])
TOKEN, OTHER_END = 0, 1  # columns of ways, whose row is a place in the word
UNREACHED, NOWHERE = -1, -1.7e308
AHEAD = 16  # bytes


@kernel
def _find_endings(data: Array, starts: Array, ends: Array, trie: Array, endings: Array) -> None:
    for word in range(len(starts)):
        for place in range(at(ends, word) - 1, at(starts, word) - 1, -1):  # so the longest stays
            node = wide(ROOT)
            for index in range(place, at(ends, word)):
                node = child(trie, node, at(data, index))
                if not at(trie, node):
                    break
                token = token_at(trie, node)
                endings[np.uint64(index)] = token if token >= 0 else at(endings, index)


@helper
def _find_ways(
    word: Array, endings: Array, chains: Array, scores: Array, penalty: float, by_byte: bool,
    parts_only: bool, best: Array, ways: Array,
) -> None:  # fmt: skip
    """In `ways`, TOKEN is a row of `chains` so far; or UNREACHED, for an unknown character."""
    best[0], ways[0, OTHER_END], place = 0.0, UNREACHED, wide(0)
    while place < len(word):
        lead = at(word, place)
        stop = place + 1 + (0 if by_byte else (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0))
        prefetch(chains, at(endings, stop + AHEAD))
        row, top, way, start, begin = at(endings, stop - 1), NOWHERE, wide(0), wide(0), wide(-1)
        if parts_only and at(chains, row) == len(word):
            row = wide(chains[np.uint64(row), SHORTER])
        while at(chains, row):
            begin = stop - at(chains, row)
            total = scores[np.uint64(row), SCORE] + best[np.uint64(begin)]
            wins = total > top  # as selects, since a branch here could not be foretold
            way, start, top = row if wins else way, begin if wins else start, max(top, total)
            row = wide(chains[np.uint64(row), SHORTER])
        if begin != place and penalty + best[np.uint64(place)] > top:
            way, start, top = wide(UNREACHED), place, penalty + best[np.uint64(place)]
        best[np.uint64(stop)], place = top, stop
        ways[np.uint64(stop), TOKEN], ways[np.uint64(stop), OTHER_END] = way, start


@kernel
def encode_unigram(
    data: Array, starts: Array, ends: Array, endings: Array, trie: Array, chains: Array,
    scores: Array, owners: Array, byte_ids: Array, unknown: int, penalty: float, by_byte: bool,
    parts_only: bool, best: Array, ways: Array, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    used = wide(0)
    for number in range(len(starts)):
        word, own = data[at(starts, number) : at(ends, number)], endings[at(starts, number) :]
        _find_ways(word, own, chains, scores, penalty, by_byte, parts_only, best, ways)
        place, stop, token = len(word), wide(UNREACHED), wide(UNREACHED)
        while place >= 0:  # turn the best way round, so that each row has the token that follows
            before, last = wide(ways[place, OTHER_END]), wide(ways[place, TOKEN])
            ways[place, TOKEN], ways[place, OTHER_END] = token, stop
            place, stop, token = before, place, at(owners, last) if place and last >= 0 else unknown
        place = 0
        while place < len(word):
            token, stop = wide(ways[place, TOKEN]), wide(ways[place, OTHER_END])
            spelled = used
            if token == unknown:
                while stop < len(word) and ways[stop, TOKEN] == unknown:
                    stop = wide(ways[stop, OTHER_END])
                whole, reached = longest(word, place, stop, trie, wide(ROOT))
                if reached == stop and not parts_only and at(owners, whole) == whole:
                    token = whole
                else:
                    spelled = spell_bytes(word, place, stop, byte_ids, ids, used)
            if spelled == used:
                ids[used], spelled = token, used + 1
            place, used = stop, spelled
        offsets[number + 1] = used


UNKNOWN_PENALTY = 10  # below the lowest score
COMMA, CLOSING, EXPONENT, POINT, MINUS, ZERO = b",]e.-0"
NO_BYTES = np.full(256, -1, np.int32)


def as_the_library_reads(scores: list[float]) -> Array:
    """Its JSON parser rounds the digits first, and then divides. That last bit can break a tie.

    >>> as_the_library_reads([-3.25, -3.5449328422546387, 1e-07, -3.25]).tolist()
    [-3.25, -3.5449328422546387, 1e-07, -3.25]
    """
    distinct, places = np.unique(scores, return_inverse=True)
    digits, powers = np.empty(len(distinct), np.int64), np.empty(len(distinct), np.int64)
    _read_numbers(np.frombuffer(json.dumps(distinct.tolist()).encode(), np.uint8), digits, powers)
    tens = np.array([float(10**power) for power in range(309)])[np.abs(powers).clip(max=308)]
    values = digits / tens
    values[powers > 0] = digits[powers > 0] * tens[powers > 0]
    read: Array = np.copysign(values, distinct)[places]
    return read


@kernel
def _read_numbers(text: Array, digits: Array, powers: Array) -> None:
    """Each number of a JSON list, as its digits and a power of ten; signs are left out."""
    index = wide(1)
    for number in range(len(digits)):
        value = power = exponent = step = wide(0)
        while at(text, index) not in (COMMA, CLOSING, EXPONENT):
            if ZERO <= at(text, index) <= ZERO + 9:
                value, power = 10 * value + at(text, index) - ZERO, power - step
            step |= at(text, index) == POINT
            index += 1
        if at(text, index) == EXPONENT:
            step, index = -1 if at(text, index + 1) == MINUS else 1, index + 2
            while ZERO <= at(text, index) <= ZERO + 9:
                exponent, index = 10 * exponent + step * (at(text, index) - ZERO), index + 1
        digits[number], powers[number], index = value, power + exponent, index + 1


def _endings(words: Spans, trie: Array, none: int) -> Array:
    endings = np.full(len(words.data) + AHEAD + 1, none, np.int32)
    _find_endings(*words, trie, endings)
    return endings


@dataclass(frozen=True)
class Viterbi:
    """Finds the best way to cut each word. Safe to share between threads."""

    trie: Array
    chains: Array
    owners: Array  # the token that each row of `chains` describes
    scores: Array  # by id
    byte_ids: Array  # to fall back on
    unknown: int
    by_byte: bool  # whether a token may end within a character

    @classmethod
    def of_tokens(
        cls, tokens: Spans, scores: Array, byte_ids: Array = NO_BYTES, unknown: int = -1,
        *, by_byte: bool = False,
    ) -> Self:  # fmt: skip
        """`tokens` has the text of each id; none for one that no text becomes."""
        trie, none = make_trie(tokens, np.arange(tokens.size)), tokens.size
        chains, lengths = np.zeros(none + 1, CHAIN), tokens.ends - tokens.starts
        endings = _endings(tokens._replace(starts=tokens.starts + 1), trie, none)
        chains["length"][:none], chains["score"][:none] = lengths, scores
        chains["shorter"] = np.append(np.where(lengths > 1, endings[tokens.ends - 1], none), none)
        return cls(trie, chains, np.arange(none + 1), scores, byte_ids, unknown, by_byte)

    @classmethod
    def of(cls, model: Unigram, tokens: Spans | None = None) -> Self:
        """`tokens` stand in for its own."""
        by_byte = isinstance(model, ByteUnigram)
        if model.missing_bytes or (model.unk_id is None and not by_byte):
            raise UnsupportedError("a Unigram model that cannot spell every text")
        if tokens is None:
            texts = [model.token_bytes(text) for text, _ in model.vocab]
            if by_byte:  # one with other characters is in no text
                pairs = zip(texts, model.vocab, strict=True)
                texts = [each if spell(each) == text else b"" for each, (text, _) in pairs]
            tokens = Spans.from_bytes(texts)
        return cls.of_tokens(
            tokens,
            as_the_library_reads([float(score) for _, score in model.vocab]),
            np.array(fallback_ids(model), np.int32),
            -1 if model.unk_id is None else model.unk_id,
            by_byte=by_byte,
        )

    def only(self, ids: Array, scores: Array) -> Self:
        """With some of its tokens. The row of any other describes the next in its chain."""
        is_kept, owners = np.zeros(len(self.chains), bool), self.owners.copy()
        is_kept[ids] = is_kept[-1] = True
        while len(gone := np.flatnonzero(~is_kept[owners])):
            owners[gone] = self.owners[self.chains["shorter"][owners[gone]]]
        chains = self.chains[owners]
        chains["score"] = np.append(scores, 0)[owners]
        return replace(self, chains=chains, owners=owners, scores=scores)

    def endings(self, words: Spans) -> Array:
        """For each byte, the longest token that ends with it."""
        return _endings(words, self.trie, len(self.chains) - 1)

    def __call__(
        self, words: Spans, endings: Array | None = None, *, parts_only: bool = False
    ) -> Ids:
        """`parts_only` passes over a token that is the whole word."""
        endings = self.endings(words) if endings is None else endings
        most = int((words.ends - words.starts).max(initial=0)) + 1
        best, ways = np.empty(most), np.empty((most, 2), np.int32)
        penalty, (ids, offsets) = float(self.scores.min()) - UNKNOWN_PENALTY, room_for_ids(words)
        chains, scores = (self.chains.view(x).reshape(len(self.chains), -1) for x in ("<i4", "<f8"))
        encode_unigram(
            *words, endings, self.trie, chains, scores, self.owners, self.byte_ids, self.unknown,
            penalty, self.by_byte, parts_only, best, ways, ids, offsets,
        )  # fmt: skip
        return Ids(ids[: offsets[-1]], offsets)
