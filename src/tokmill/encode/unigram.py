"""For Unigram: cut single words so that their tokens' scores add up highest.

Of two equal ways to a place, the one whose last token is longer stays. A character that is no token
can be passed as unknown. A run of those becomes its bytes, or else one unknown token.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, wide
from tokmill.core.spans import Ids, Spans, room_for_ids
from tokmill.encode.bpe import spell_bytes
from tokmill.encode.trie import ROOT, child, longest, make_trie, token_at
from tokmill.models.families import ByteUnigram, Unigram, fallback_ids
from tokmill.split.pattern import UnsupportedError
from tokmill.split.rules import spell

TOKEN, OTHER_END = 0, 1  # columns of ways, whose row is a place in the word
UNREACHED, NOWHERE = -1, -1.7e308


@helper
def _offer(best: Array, ways: Array, place: int, stop: int, token: int, score: float) -> None:
    row, total = np.uint64(stop), score + best[np.uint64(place)]
    wins = total > best[row]  # as selects, since a branch here could not be foretold
    ways[row, TOKEN] = token if wins else ways[row, TOKEN]
    ways[row, OTHER_END] = place if wins else ways[row, OTHER_END]
    best[row] = total if wins else best[row]


@helper
def _find_ways(
    word: Array, trie: Array, scores: Array, unknown: int, penalty: float, by_byte: bool,
    parts_only: bool, best: Array, ways: Array,
) -> None:  # fmt: skip
    best[: len(word) + 1] = NOWHERE
    best[0], ways[0, OTHER_END], place = 0.0, UNREACHED, wide(0)
    while place < len(word):
        lead, node, is_known = at(word, place), wide(ROOT), False
        after = place + 1 + (0 if by_byte else (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0))
        for index in range(place, len(word) - (parts_only and place == 0)):
            node = child(trie, node, at(word, index))
            if not at(trie, node):
                break
            token = token_at(trie, node)
            if token >= 0:
                _offer(best, ways, place, index + 1, token, scores[np.uint64(token)])
                is_known |= index + 1 == after
        if not is_known:
            _offer(best, ways, place, after, unknown, penalty)
        place = after


@kernel
def encode_unigram(
    data: Array, starts: Array, ends: Array, trie: Array, scores: Array, byte_ids: Array,
    unknown: int, penalty: float, by_byte: bool, parts_only: bool, best: Array, ways: Array,
    ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """`parts_only` passes over a token that is the whole word."""
    used = wide(0)
    for number in range(len(starts)):
        word = data[at(starts, number) : at(ends, number)]
        _find_ways(word, trie, scores, unknown, penalty, by_byte, parts_only, best, ways)
        place, stop, token = len(word), wide(UNREACHED), wide(UNREACHED)
        while place >= 0:  # turn the best way round, so that each row has the token that follows
            before, last = wide(ways[place, OTHER_END]), wide(ways[place, TOKEN])
            ways[place, TOKEN], ways[place, OTHER_END] = token, stop
            place, stop, token = before, place, last
        place = 0
        while place < len(word):
            token, stop = wide(ways[place, TOKEN]), wide(ways[place, OTHER_END])
            spelled = used
            if token == unknown:
                while stop < len(word) and ways[stop, TOKEN] == unknown:
                    stop = wide(ways[stop, OTHER_END])
                whole, reached = longest(word, place, stop, trie, wide(ROOT))
                if reached == stop and not parts_only:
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


@dataclass(frozen=True)
class Viterbi:
    """Finds the best way to cut each word. Safe to share between threads."""

    trie: Array
    scores: Array  # by id
    byte_ids: Array  # to fall back on
    unknown: int
    by_byte: bool = False  # whether a token may end within a character

    @classmethod
    def of(cls, model: Unigram) -> Self:
        by_byte = isinstance(model, ByteUnigram)
        if model.missing_bytes or (model.unk_id is None and not by_byte):
            raise UnsupportedError("a Unigram model that cannot spell every text")
        tokens = [model.token_bytes(text) for text, _ in model.vocab]
        if by_byte:  # one with other characters is in no text
            pairs = zip(tokens, model.vocab, strict=True)
            tokens = [each if spell(each) == text else b"" for each, (text, _) in pairs]
        return cls(
            make_trie(Spans.from_bytes(tokens), np.arange(len(tokens))),
            as_the_library_reads([float(score) for _, score in model.vocab]),
            np.array(fallback_ids(model), np.int32),
            -1 if model.unk_id is None else model.unk_id,
            by_byte,
        )

    def __call__(self, words: Spans, *, parts_only: bool = False) -> Ids:
        """`parts_only` passes over a token that is the whole word."""
        most = int((words.ends - words.starts).max(initial=0)) + 1
        best, ways = np.empty(most), np.empty((most, 2), np.int32)
        penalty, (ids, offsets) = float(self.scores.min()) - UNKNOWN_PENALTY, room_for_ids(words)
        encode_unigram(
            *words, self.trie, self.scores, self.byte_ids, self.unknown, penalty, self.by_byte,
            parts_only, best, ways, ids, offsets,
        )  # fmt: skip
        return Ids(ids[: offsets[-1]], offsets)
