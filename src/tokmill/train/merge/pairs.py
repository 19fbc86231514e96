"""Some words and the counts of their pairs, kept current as pairs merge.

kernels.py explains the arrays. This holds them, and says when to count afresh.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import bound
from tokmill.train.batches import MAX_CELLS, Symbols
from tokmill.train.merge import kernels as kernels
from tokmill.train.merge.kernels import (
    COUNT,
    EXHAUSTED,
    FIRST,
    FLOOR,
    FULL,
    PLACES_USED,
    SAVED,
    SYMBOL,
    TIDY_AT,
    UNTIDY,
    WALL,
)
from tokmill.train.merge.pair_count import count_pairs

# Measured on web text and code: the last merge's count is symbols / vocab_size over 50 to 120.
FLOOR_DIVISOR = 150
BY_ID: Array = np.empty(0, np.int64)  # in place of ranks
_NONE: Array = np.empty(0)


class Scratch(NamedTuple):
    """For ids below some size. Several `Pairs` may share it."""

    ranks: Array  # by token, to break ties with; or BY_ID
    sides: Array
    touched: Array

    @classmethod
    def of(cls, size: int, ranks: Array = BY_ID) -> "Scratch":
        return cls(ranks, np.zeros((2 * size, 4), np.int64), np.empty(2 * size + 1, np.int64))


def _unbound(*numbers: int) -> int:
    """Stands in for a kernel while its arrays are made."""
    raise RuntimeError("the pairs are not counted")


class Pairs:
    """A pair is `left << 32 | right`."""

    def __init__(
        self, words: Iterable[Symbols], room: int, scratch: Scratch, least: int, *, keep_all: bool
    ) -> None:
        """`room` is at least the number of symbols plus the number of words.

        `best` offers no pair that is rarer than `least`. Without `keep_all`, rare pairs are not
        even entered, which is quicker; but then only the pair that `best` gave can be merged.
        """
        cells = np.empty((min(room, MAX_CELLS) + 2, 2), np.int32)  # untouched pages cost nothing
        cells[0, SYMBOL], used, self._symbols = WALL, 1, 0
        weights = [np.empty(0, np.int64)]
        for ids, offsets, counts in words:
            if used + len(ids) + len(counts) >= len(cells):
                raise MemoryError
            distinct = np.sort(counts)
            distinct = distinct[np.diff(distinct, prepend=0) > 0]
            which = np.searchsorted(distinct, counts) + sum(map(len, weights))
            used = kernels.lay_out(ids.astype(np.int32, copy=False), offsets, which, cells, used)
            weights.append(distinct)
            self._symbols += int((np.diff(offsets) * counts).sum())
        self._cells, self._weights, self._scratch = cells[:used], np.concatenate(weights), scratch
        self._tokens, self._least, self._keep_all = len(scratch.sides) // 2, least, keep_all
        self._floor = max(least, self._symbols // (FLOOR_DIVISOR * self._tokens))
        self._slots = 1 << (8 * min(self._tokens, used) + 1024).bit_length()
        if keep_all:
            self._floor, self._slots = 1, 1 << (used // 8 + 1024).bit_length()
        self._state = np.zeros(SAVED + 1, np.int64)
        self._best: Callable[..., Any] = _unbound
        self._merge: Callable[..., Any] = _unbound
        self._count()

    def __len__(self) -> int:
        """How many tokens the text has by now."""
        return self._symbols - int(self._state[SAVED])

    def best(self) -> int:
        """Take the most frequent pair off the list of those on offer. EXHAUSTED if none is left."""
        while (pair := self._best(self._least)) == EXHAUSTED and self._floor > self._least:
            self._floor = max(self._least, self._floor // 16)
            self._count()
        return int(pair)

    def merge(self, pair: int, token: int, reused: bool) -> None:
        """A token that is `reused` may have pairs already; the kernel takes them all for new."""
        status = self._merge(pair, token)
        if status == FULL or reused:
            self._scratch.sides.fill(0)
            self._count()
        elif status == UNTIDY:
            self._tidy()

    def _count(self) -> None:
        """Forget all pairs, and enter those that now reach the floor."""
        self._places = self._pairs = _NONE  # these two lines free the old arrays
        self._best = self._merge = _unbound
        spare = 2 if self._keep_all else 0.5  # a merge adds two places, and uses up a cell
        places, found, largest = count_pairs(
            self._cells, self._weights, self._tokens, self._floor, spare
        )
        while len(found) > self._slots * 5 // 16:
            self._slots *= 2
        pairs = np.zeros((self._slots, 4), np.int64)
        heap, state = np.empty((self._slots * 5 // 8, 2), np.int64), self._state
        ranks, sides, touched = self._scratch
        state[:SAVED] = 0
        state[FLOOR], state[TIDY_AT] = self._floor, len(places) * (1 if self._keep_all else 0.8)
        kernels.enter_pairs(found, pairs, heap, ranks, state)
        notes = np.empty((largest + 1, 4), np.int32)
        self._places, self._pairs = places, pairs
        self._best = bound(kernels.take_best, pairs, heap, ranks, state)
        tables = self._cells, self._weights, places, pairs, heap, ranks, state
        self._merge = bound(kernels.merge_pair, *tables, sides, touched, notes, numbers=2)

    def _tidy(self) -> None:
        """Free the places of pairs that are merged or too rare, without counting afresh."""
        places, pairs = self._places, self._pairs
        live = np.flatnonzero(pairs[:, COUNT] >= self._floor)
        used = kernels.close_up(places, pairs, live[np.argsort(pairs[live, FIRST])])
        self._state[PLACES_USED] = used
        self._state[TIDY_AT] = max(len(places) * 0.8, used + len(places) * 0.1)
