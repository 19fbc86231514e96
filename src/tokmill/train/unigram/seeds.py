"""The candidates for a Unigram model: the stretches of words that occur most.

Every place in the words is put in a group by the characters from there on, one character deeper at
a time. A group's characters are a candidate if it does not simply go on with one and the same
character, since the longer stretch would then serve as well.
"""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, helper, kernel, prefetch, wide
from tokmill.core.spans import Spans
from tokmill.core.unicode import END
from tokmill.count.counts import WordGroup
from tokmill.train.portable import highest

POINT_BITS = 21  # a cell is `its word's count << POINT_BITS | code point`, or 0 after a word
POINT = (1 << POINT_BITS) - 1
LOW, HIGH, DEPTH, TIMES = 0, 1, 2, 3  # columns of the stack of groups
PLACE, LENGTH = 0, 1  # columns of what is found
NUMBER, SUM = 0, 1  # columns of sums, whose row is a code point; NUMBER then becomes a cursor
LEAST = 2  # occurrences
AHEAD = 12


class Seeds(NamedTuple):
    tokens: Spans
    weights: Array  # occurrences times characters


@kernel
def _lay_out(
    data: Array, starts: Array, ends: Array, times: Array, cells: Array, bytes_at: Array
) -> int:
    used = 0
    for word in range(len(starts)):
        index = at(starts, word)
        while index < at(ends, word):
            bytes_at[used] = index
            point, index = character(data, index)
            cells[used], used = min(at(times, word), 1 << 41) << POINT_BITS | point, used + 1
        cells[used], bytes_at[used], used = 0, index, used + 1
    return used


@helper
def _sort(values: Array, count: int) -> None:
    """A Shell sort of the first few, which needs no memory of its own."""
    gap = wide(1)
    while 3 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            value, place = at(values, index), wide(index)
            while place >= gap and at(values, place - gap) > value:
                values[place] = at(values, place - gap)
                place -= gap
            values[place] = value
        gap //= 3


@kernel
def _search(
    cells: Array, places: Array, longest: int, sums: Array, touched: Array, notes: Array,
    stack: Array, found: Array, weights: Array,
) -> int:  # fmt: skip
    stack[0, LOW], stack[0, HIGH], stack[0, DEPTH], stack[0, TIMES] = 0, len(places), 0, 0
    height, rows = wide(1), wide(0)
    while height:
        height -= 1
        low, high = stack[height, LOW], stack[height, HIGH]
        depth, times, seen = stack[height, DEPTH], stack[height, TIMES], wide(0)
        while high - low == 1 and 0 < depth < longest and at(cells, at(places, low) + depth):
            depth += 1
        for index in range(low, high if depth < longest else low):
            if index + AHEAD < high:
                prefetch(cells, at(places, index + AHEAD) + depth)
            cell = at(cells, at(places, index) + depth)
            point = np.uint64(cell & POINT)
            notes[np.uint64(index)] = at(places, index) << POINT_BITS | cell & POINT
            touched[np.uint64(seen)] = point
            seen += sums[point, NUMBER] == 0
            sums[point, NUMBER] += 1
            sums[point, SUM] += cell >> POINT_BITS
        if depth > 1 and (seen != 1 or at(touched, 0) == 0):
            found[rows, PLACE], found[rows, LENGTH] = at(places, low), depth
            weights[rows], rows = times * depth, rows + 1
        _sort(touched, seen)  # or the seeds' order, which breaks ties, would be that of the words
        start = low
        for each in touched[:seen]:
            stop, sums[each, NUMBER] = start + sums[each, NUMBER], start
            if sums[each, SUM] >= LEAST:
                stack[height, LOW], stack[height, HIGH] = start, stop
                stack[height, DEPTH], stack[height, TIMES] = depth + 1, sums[each, SUM]
                height += 1
            start = stop
        for index in range(low, high if seen > 1 else low):
            point = np.uint64(at(notes, index) & POINT)
            places[np.uint64(sums[point, NUMBER])] = at(notes, index) >> POINT_BITS
            sums[point, NUMBER] += 1
        for each in touched[:seen]:
            sums[each, NUMBER] = sums[each, SUM] = 0
    return rows


def find_seeds(group: WordGroup, longest: int, most: int) -> Seeds:
    """At most `most`, of two to `longest` characters. No word has a NUL."""
    words, room = group.words, len(group.words.data) + group.words.size
    cells, bytes_at = np.empty(room, np.int64), np.empty(room, np.int32)
    cells = cells[: _lay_out(*words, group.counts, cells, bytes_at)]
    places = np.flatnonzero(cells).astype(np.int32)
    sums, touched = np.zeros((END, 2), np.int64), np.empty(END + 1, np.int64)
    notes, stack = np.empty(len(places), np.int64), np.empty((len(places) + 1, 4), np.int64)
    found, weights = np.empty((2 * len(places), 2), np.int32), np.empty(2 * len(places), np.int64)
    weights = weights[
        : _search(cells, places, longest, sums, touched, notes, stack, found, weights)
    ]
    chosen = highest(weights, most)
    first, lengths = found[chosen].T
    tokens = Spans(words.data, bytes_at[first], bytes_at[first + lengths])
    return Seeds(tokens.packed(), weights[chosen])
