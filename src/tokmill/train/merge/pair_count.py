"""Count all pairs afresh, on all cores. kernels.py explains the arrays.

The places of all pairs are first grouped by their left token, each core taking a stretch of the
words. Each core then takes some left tokens, and sorts their groups by the right token.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.jit.kernel import at, kernel, prefetch, wide
from tokmill.core.work.tasks import in_threads
from tokmill.train.merge.kernels import (
    AHEAD,
    COUNT,
    FIRST,
    KEY,
    SIZE,
    SYMBOL,
    WALL,
    WEIGHT,
    after,
    pair_key,
)

CELLS_PER_CORE = 200_000  # fewer are not worth a thread
SUM, NUMBER = 0, 1  # columns of sums, whose row is a right token; NUMBER then becomes a cursor


class PairCount(NamedTuple):
    places: Array
    found: Array  # the pairs that reach the floor, as rows of `pairs`, in the order of their runs
    largest: int  # the most places that one left token has


@kernel
def _group_by_left(cells: Array, place: int, stop: int, starts: Array, places: Array) -> None:
    """With no `places`: count the pairs by their left token, in `starts`. Else: sort them by it."""
    while place < stop:
        left, following = at(cells, place), after(cells, place)
        if left != WALL and at(cells, following) != WALL:
            if len(places):
                places[np.uint64(at(starts, left))] = place
            starts[np.uint64(left)] += 1
        place = following


@kernel
def _sort_by_right(
    cells: Array, weights: Array, places: Array, edges: Array, first_left: int, floor: int,
    sums: Array, touched: Array, notes: Array, found: Array,
) -> int:  # fmt: skip
    """Turn the groups between `edges` into runs, in place. Returns how many pairs it found."""
    used, rows = at(edges, 0), wide(0)
    for group in range(len(edges) - 1):
        start, size, seen = at(edges, group), at(edges, group + 1) - at(edges, group), wide(0)
        for index in range(size):
            if index + AHEAD < size:
                prefetch(cells, at(places, start + index + AHEAD))
            place = at(places, start + index)
            right = np.uint64(at(cells, after(cells, place)))
            notes[np.uint64(2 * index)], notes[np.uint64(2 * index + 1)] = place, right
            touched[np.uint64(seen)] = right
            seen += sums[right, NUMBER] == 0
            sums[right, SUM] += at(weights, cells[np.uint64(place), WEIGHT])
            sums[right, NUMBER] += 1
        for token in touched[:seen]:
            count, number = sums[token, SUM], sums[token, NUMBER]
            sums[token, NUMBER] = used if count >= floor else -1
            if count >= floor:
                found[rows, KEY], found[rows, COUNT] = pair_key(first_left + group, token), count
                found[rows, FIRST], found[rows, SIZE] = used, number
                used, rows = used + number, rows + 1
        for index in range(size):
            right = np.uint64(at(notes, 2 * index + 1))
            cursor = sums[right, NUMBER]
            if cursor >= 0:
                places[np.uint64(cursor)], sums[right, NUMBER] = at(notes, 2 * index), cursor + 1
        for token in touched[:seen]:
            sums[token, SUM] = sums[token, NUMBER] = 0
    return rows


@kernel
def _next_wall(symbols: Array, place: int) -> int:
    while symbols[place] != WALL:
        place += 1
    return place


def count_pairs(cells: Array, weights: Array, tokens: int, floor: int, spare: float) -> PairCount:
    """No token's id reaches `tokens`. There is room for `spare` times as many places again."""
    cores = min(machine.workers(), 1 + len(cells) // CELLS_PER_CORE)
    walls = [_next_wall(cells[:, SYMBOL], (len(cells) - 1) * n // cores) for n in range(cores + 1)]
    sizes = np.zeros((cores, tokens), np.int64)

    def group(starts: Array, places: Array) -> None:
        calls = [(cells, *each, starts[n], places) for n, each in enumerate(pairwise(walls))]
        list(in_threads(lambda call: _group_by_left(*call), calls))

    group(sizes, np.empty(0, np.int32))
    edges = offsets_of(totals := sizes.sum(axis=0))
    places = np.empty(int(edges[-1] * (1 + spare)) + 1024, np.int32)
    group(edges[:-1] + np.cumsum(sizes, axis=0) - sizes, places)

    def sort(lefts: tuple[int, int]) -> Array:
        first, last = lefts
        sums, touched = np.zeros((tokens, 2), np.int64), np.empty(tokens + 1, np.int64)
        notes = np.empty(2 * totals[first:last].max(initial=0), np.int32)
        found = np.empty((edges[last] - edges[first], 4), np.int64)  # untouched pages cost nothing
        own = edges[first : last + 1]
        rows = _sort_by_right(
            cells, weights, places, own, first, floor, sums, touched, notes, found
        )
        return found[:rows]

    cuts = edges.searchsorted(np.arange(cores) * edges[-1] // cores).tolist()
    found = np.concatenate([*in_threads(sort, pairwise([*cuts, tokens]))])
    return PairCount(places, found, int(totals.max()))
