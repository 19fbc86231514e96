"""Hashes of every few words in a row, whatever their case, accents and punctuation.

A script without spaces has no words to go by, so each of its characters is a unit of its own that
weighs less than a word. An n-gram is the shortest run of units that weighs as much as n words.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.cache import remembered
from tokmill.core.jit.kernel import at, character, helper, kernel, mix, wide
from tokmill.core.spans import Texts
from tokmill.core.unicode import END, members
from tokmill.core.work.code import code_hash

# A character's entry is `what it folds to << KIND_BITS | its kind`. Words are made of the odd
# kinds. Each of the last two is also the weight of its characters.
GAP, ACCENT, LETTER, DIGIT, THAI, HAN = 0, 1, 3, 5, 2, 4
KIND_BITS, WORD = 3, 6  # WORD is a word's weight
# Of a unit: the sum and the weight before it, its place, and its hash unless it has a digit
SUM, WEIGHT, START, PLAIN, UNIT = 0, 1, 2, 3, 4
FACTOR = 0x1E3779B97F4A7C15
VARIED = 4  # different words, up to which they are counted
RING = 64  # units that are remembered; more than an n-gram has


class Ngrams(NamedTuple):
    hashes: Array
    first: Array  # each text's first n-gram
    edges: Array  # where each starts and stops in the texts' data


@cache
def _folds() -> Array:
    def make() -> bytes:
        from tokenizers import normalizers as steps

        fold = steps.Sequence([steps.NFKD(), steps.Lowercase()]).normalize_str
        kinds, folded = np.zeros(END, np.int32), np.arange(END, dtype=np.int32)
        for kind, pattern in (
            (LETTER, r"[\p{L}\p{M}]"),
            (THAI, r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{M}]]"),
            (HAN, r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}]"),
            (DIGIT, r"\p{N}"),
            (ACCENT, r"[\x{300}-\x{36F}\x{AD}\x{200C}\x{200D}]"),
        ):
            kinds[members(pattern)] = kind
        for point in np.flatnonzero(members(r"[\p{Lu}\p{Ll}\p{Lt}\p{Nd}]")).tolist():
            plain = [ord(each) for each in fold(chr(point)) if kinds[ord(each)] != ACCENT]
            folded[point] = plain[0] if len(plain) == 1 else point
        return (folded << KIND_BITS | kinds).tobytes()

    return np.frombuffer(
        remembered("classes", ("folds", code_hash(Path(__file__))), make), np.int32
    )


@helper
def _variety(units: Array, oldest: int, newest: int) -> int:
    count = one = two = three = wide(0)
    for unit in range(oldest, newest):
        word = at(units, unit % RING * UNIT + PLAIN)
        if word and word != one and word != two and word != three and count < VARIED:
            count, one, two, three = count + 1, word, one, two
    return count


@kernel
def _hash_ngrams(
    data: Array, starts: Array, ends: Array, folds: Array, needed: int, any_number: bool,
    powers: Array, units: Array, hashes: Array, edges: Array, first: Array, variety: Array,
) -> None:  # fmt: skip
    """`units` is a ring. The hash of a run of units is the difference of two running sums."""
    count = wide(0)
    for text in range(len(starts)):
        index, end = at(starts, text), at(ends, text)
        oldest = newest = running = weight = wide(0)
        after_number = False
        while index < end:
            start, (point, index) = index, character(data, index)
            value = at(folds, point)
            kind = value & (1 << KIND_BITS) - 1
            if kind <= ACCENT:
                continue
            value = 0 if any_number and kind == DIGIT else value * FACTOR
            has_digit = kind == DIGIT
            while kind & 1 and index < end:  # a word goes on over letters, digits and accents
                point, after = character(data, index)
                entry = at(folds, point)
                if not entry & 1:
                    break
                more = entry & (1 << KIND_BITS) - 1
                if more != ACCENT:
                    is_idle, has_digit = any_number and more == DIGIT, has_digit | (more == DIGIT)
                    value, kind = value if is_idle else (value + entry) * FACTOR, min(kind, more)
                index = after
            is_number = any_number and kind == DIGIT
            if is_number and after_number:  # or all tables of figures would be alike
                continue
            after_number, row = is_number, newest % RING * UNIT
            units[row + SUM], units[row + WEIGHT], units[row + START] = running, weight, start
            units[row + PLAIN] = 0 if has_digit else value
            running = running * FACTOR + (1 if is_number else mix(value))
            weight, newest = weight + (WORD if kind & 1 else kind), newest + 1
            while oldest < newest and weight - at(units, oldest % RING * UNIT + WEIGHT) >= needed:
                row = oldest % RING * UNIT
                found = mix(running - at(units, row + SUM) * at(powers, newest - oldest))
                hashes[np.uint64(count)] = found
                edges[np.uint64(2 * count)], edges[np.uint64(2 * count + 1)] = (
                    at(units, row + START),
                    index,
                )
                if len(variety):
                    variety[np.uint64(count)] = _variety(units, oldest, newest)
                count, oldest = count + 1, oldest + 1
        first[text + 1] = count


_POWERS = np.array([pow(FACTOR, n, 2**64) for n in range(RING)], np.uint64).view(np.int64)


def _ngrams(texts: Texts, words: int, any_number: bool, variety: Array) -> Ngrams:
    room = len(texts.data) // 2 + texts.size + 1
    hashes, edges = np.empty(room, np.int64), np.empty(2 * room, np.int32)
    first, units = np.zeros(texts.size + 1, np.int64), np.empty(RING * UNIT, np.int64)
    _hash_ngrams(
        *texts, _folds(), words * WORD, any_number, _POWERS, units, hashes, edges, first, variety
    )
    return Ngrams(hashes[: first[-1]].view(np.uint64), first, edges[: 2 * first[-1]].reshape(-1, 2))


def ngrams(texts: Texts, words: int, *, any_number: bool) -> Ngrams:
    """With `any_number`, all numbers count as the same word, and so does a run of them."""
    return _ngrams(texts, words, any_number, np.empty(0, np.uint8))


def counted_ngrams(texts: Texts, words: int) -> tuple[Ngrams, Array]:
    """And how many different words without a digit each n-gram has, up to VARIED."""
    variety = np.empty(len(texts.data) // 2 + texts.size + 1, np.uint8)
    found = _ngrams(texts, words, False, variety)
    return found, variety[: len(found.hashes)]
