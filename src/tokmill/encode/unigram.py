"""For Unigram: cut single words so that their tokens' scores add up highest.

Of two equal ways to a place, the one whose last token is longer stays. A character that is no token
can be passed as unknown. A run of those becomes its bytes, or else one unknown token.

A `Matcher` gives only the longest token that ends at each byte. The others that end there are
those that it ends with, which a chain lists. So those answers serve any part of a vocabulary too.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tokmill.core.arrays import Array, aligned
from tokmill.core.jit.kernel import at, helper, kernel, prefetch, wide
from tokmill.core.spans import Ids, Spans, room_for_ids
from tokmill.encode.bpe import spell_bytes
from tokmill.encode.trie import ROOT, Matcher, longest
from tokmill.models.families import ByteUnigram, Unigram, fallback_ids
from tokmill.split.pattern import UnsupportedError
from tokmill.split.rules import spell

# A token's row in `chains` is one cache line. It has the scores and the lengths of the token and of
# the next ones that it ends with, the last repeated to fill the row; and the row that goes on.
WIDTH = 5
CHAIN = np.dtype([("scores", "<f8", WIDTH), ("lengths", "<i4", WIDTH), ("next", "<i4")])
LENGTHS, NEXT = 2 * WIDTH, 3 * WIDTH  # its columns as int32
TOKEN, STOP = 0, 1  # columns of ways, whose row is the place in the word where a token starts
NOWHERE = -1.7e308
AHEAD = 32  # bytes


@helper
def _find_best(
    word: Array, endings: Array, chains: Array, scores: Array, penalty: float, by_byte: bool,
    best: Array,
) -> None:  # fmt: skip
    """The highest sum of scores up to each place."""
    best[0], place = 0.0, wide(0)
    while place < len(word):
        lead = at(word, place)
        stop = place + 1 + (0 if by_byte else (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0))
        prefetch(chains, at(endings, min(stop + AHEAD, len(endings) - 1)))
        row, top, begin = np.uint64(at(endings, stop - 1)), NOWHERE, stop
        while row != len(chains) - 1:
            for column in range(WIDTH):
                begin = stop - chains[row, LENGTHS + column]
                total = scores[row, column] + best[np.uint64(begin)]
                top = total if total > top else top
            row = np.uint64(chains[row, NEXT])
        if begin != place:
            top = max(top, penalty + best[np.uint64(place)])
        best[np.uint64(stop)], place = top, stop


@helper
def _last_token(
    word: Array, stop: int, row: int, chains: Array, scores: Array, tokens: Array, unknown: int,
    by_byte: bool, best: Array,
) -> tuple[int, int]:  # fmt: skip
    """That of the best way up to `stop`, and where it starts."""
    while row != len(chains) - 1:
        for column in range(WIDTH):
            begin = stop - chains[np.uint64(row), LENGTHS + column]
            if scores[np.uint64(row), column] + best[np.uint64(begin)] == best[np.uint64(stop)]:
                return wide(tokens[np.uint64(row), column]), begin
        row = wide(chains[np.uint64(row), NEXT])
    begin = stop - 1
    while not by_byte and begin and at(word, begin) & 0xC0 == 0x80:
        begin -= 1
    return unknown, begin


@kernel
def encode_unigram(
    data: Array, starts: Array, ends: Array, endings: Array, trie: Array, chains: Array,
    scores: Array, tokens: Array, byte_ids: Array, unknown: int, penalty: float, by_byte: bool,
    parts_only: bool, best: Array, ways: Array, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    used = wide(0)
    for number in range(len(starts)):
        word, own = data[at(starts, number) : at(ends, number)], endings[at(starts, number) :]
        _find_best(word, own, chains, scores, penalty, by_byte, best)
        stop = len(word)
        while stop:
            token, place = _last_token(
                word, stop, at(own, stop - 1), chains, scores, tokens, unknown, by_byte, best
            )
            ways[np.uint64(place), TOKEN], ways[np.uint64(place), STOP], stop = token, stop, place
        place = 0
        while place < len(word):
            token, stop = wide(ways[place, TOKEN]), wide(ways[place, STOP])
            spelled = used
            if token == unknown:
                while stop < len(word) and ways[stop, TOKEN] == unknown:
                    stop = wide(ways[stop, STOP])
                whole, reached = longest(word, place, stop, trie, wide(ROOT))
                if reached == stop and not parts_only and at(tokens, whole) == whole:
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

    matcher: Matcher
    # By id, and for one more that stands for no token
    lengths: Array
    is_kept: Array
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
        lengths = np.append(tokens.ends - tokens.starts, 0)
        return cls(Matcher.of(tokens), lengths, lengths >= 0, scores, byte_ids, unknown, by_byte)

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
        is_kept = np.zeros_like(self.is_kept)
        is_kept[ids] = is_kept[-1] = True
        return replace(self, is_kept=is_kept, scores=scores)

    @cached_property
    def _chains(self) -> tuple[Array, Array]:
        """And the tokens that each row describes. The row of one that is not kept skips it."""
        nearest = np.arange(count := len(self.lengths), dtype=np.int32)
        while len(gone := np.flatnonzero(~self.is_kept[nearest])):
            nearest[gone] = self.matcher.shorter[nearest[gone]]
        following, columns = nearest[self.matcher.shorter], [nearest]
        for _ in range(WIDTH - 1):
            after = following[columns[-1]]
            columns.append(np.where(after == count - 1, columns[-1], after))
        chains, tokens = aligned(count, CHAIN), np.stack(columns, 1)
        chains["scores"], chains["lengths"] = (
            np.append(self.scores, NOWHERE)[tokens],
            self.lengths[tokens],
        )
        chains["next"] = following[columns[-1]]
        return chains, tokens

    def __call__(
        self, words: Spans, endings: Array | None = None, *, parts_only: bool = False
    ) -> Ids:
        """`parts_only` passes over a token that is the whole word."""
        endings = self.matcher.endings(words) if endings is None else endings
        sizes = words.ends - words.starts
        if parts_only:
            lasts = words.ends[sizes > 0] - 1
            whole = lasts[self.lengths[endings[lasts]] == sizes[sizes > 0]]
            endings[whole] = self.matcher.shorter[endings[whole]]
        most, (rows, tokens) = int(sizes.max(initial=0)) + 1, self._chains
        best, ways = np.empty(most), np.empty((most, 2), np.int32)
        penalty, (ids, offsets) = float(self.scores.min()) - UNKNOWN_PENALTY, room_for_ids(words)
        chains, scores = (rows.view(x).reshape(len(rows), -1) for x in ("<i4", "<f8"))
        encode_unigram(
            *words, endings, self.matcher.trie, chains, scores, tokens, self.byte_ids, self.unknown,
            penalty, self.by_byte, parts_only, best, ways, ids, offsets,
        )  # fmt: skip
        return Ids(ids[: offsets[-1]], offsets)
