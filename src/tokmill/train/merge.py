"""The merge loop that BPE, WordPiece and extension share.

They differ only in the starting symbols and in which pairs may merge. The rules are those of the
library's trainer: the highest count wins; ties go to the smallest (left id, right id);
overlapping pairs count; and a merge whose text already has an id reuses it.

    "aaab" x 2  ->  (a, a) 4 times  ->  "aa" "a" "b"  ->  (a, b) beats (aa, a) on ids  -> ...
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.kernel import bound
from tokmill.core.progress import Progress, silent
from tokmill.train import merge_kernels as kernels
from tokmill.train.memory import MAX_CELLS
from tokmill.train.merge_kernels import (
    COUNT,
    EXHAUSTED,
    FIRST,
    FLOOR,
    FULL,
    PLACES_USED,
    SYMBOL,
    TOP,
    WALL,
)
from tokmill.train.pair_count import count_pairs

# Measured on web text and code: the last merge's count is symbols / vocab_size over 50 to 120.
FLOOR_DIVISOR = 150
_NONE: Array = np.empty(0)


class Symbols(NamedTuple):
    """Words as token ids: word `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array
    counts: Array


class Learned(NamedTuple):
    tokens: list[str]
    merges: list[tuple[str, str]]
    warnings: list[str]  # why there are fewer tokens than were asked for


class _Corpus:
    """The arrays of merge_kernels, and when to count the pairs afresh."""

    def __init__(self, words: Iterable[Symbols], room: int, tokens: int, vocab_size: int) -> None:
        cells = np.empty((min(room, MAX_CELLS) + 2, 2), np.int32)  # untouched pages cost nothing
        cells[0, SYMBOL], used, total = WALL, 1, 0.0
        weights = [np.empty(0, np.int64)]
        for ids, offsets, counts in words:
            if used + len(ids) + len(counts) >= len(cells):
                raise MemoryError
            distinct = np.sort(counts)
            distinct = distinct[np.diff(distinct, prepend=0) > 0]
            ranks = np.searchsorted(distinct, counts) + sum(map(len, weights))
            used = kernels.lay_out(ids.astype(np.int32, copy=False), offsets, ranks, cells, used)
            weights.append(distinct)
            total += float((np.diff(offsets) * counts.astype(float)).sum())
        self.cells, self.weights = cells[:used], np.concatenate(weights)
        self.tokens = min(vocab_size, tokens + used)  # each merge uses up a cell
        self.floor = int(total / (FLOOR_DIVISOR * vocab_size))
        self.slots = 1 << (8 * min(self.tokens, used) + 1024).bit_length()
        self.step: Callable[[int], int] = int  # merge_and_find_next, once there are pairs

    def count_pairs(self) -> None:
        """Forget all pairs, and enter those that now reach the floor."""
        self.step, self.places, self.pairs = int, _NONE, _NONE  # frees the old ones
        places, found, largest = count_pairs(self.cells, self.weights, self.tokens, self.floor)
        while len(found) > self.slots * 5 // 16:
            self.slots *= 2
        pairs = np.zeros((self.slots, 4), np.int64)
        heap = np.empty((self.slots * 5 // 8, 2), np.int64)
        self.state = np.zeros(TOP + 1, np.int64)
        self.state[FLOOR], self.tidy_at = self.floor, len(places) * 0.8
        kernels.enter_pairs(found, pairs, heap, self.state)
        self.places, self.pairs = places, pairs
        self.step = bound(
            kernels.merge_and_find_next,
            self.cells,
            self.weights,
            places,
            pairs,
            heap,
            self.state,
            np.zeros((2 * self.tokens, 4), np.int64),  # sides
            np.empty(2 * self.tokens + 1, np.int64),  # touched
            np.empty((largest + 1, 4), np.int32),  # notes
        )

    def tidy(self) -> None:
        """Free the places of pairs that are merged or too rare, without counting afresh."""
        places, pairs = self.places, self.pairs
        live = np.flatnonzero(pairs[:, COUNT] >= self.floor)
        used = kernels.close_up(places, pairs, live[np.argsort(pairs[live, FIRST])])
        self.state[PLACES_USED] = used
        self.tidy_at = max(len(places) * 0.8, used + len(places) * 0.1)


def learn(
    words: Iterable[Symbols],
    room: int,
    tokens: list[str],
    join: Callable[[str, str], str | None],
    *,
    vocab_size: int,
    min_frequency: int,
    progress: Progress = silent,
) -> Learned:
    """Go on from `tokens`. `join` gives a pair's text, or None if the pair may not merge.

    `room` is at least the number of symbols plus the number of words.
    """
    least = max(1, min_frequency)
    corpus = _Corpus(words, room, len(tokens), vocab_size)
    corpus.floor = max(least, corpus.floor)
    tokens, merges = list(tokens), []
    ids = {text: index for index, text in enumerate(tokens)}
    pair, refused = FULL, False
    with progress("merge", vocab_size - len(tokens)) as advance:
        while len(tokens) < vocab_size:
            if pair == EXHAUSTED:
                if corpus.floor == least:
                    break
                corpus.floor = max(least, corpus.floor // 16)
            if pair < 0:
                corpus.count_pairs()
                pair = corpus.step(-1)
                continue
            left, right = tokens[pair >> 32], tokens[pair & 0xFFFFFFFF]
            token, reused = -1, False
            if (text := join(left, right)) is None:
                refused = True
            else:
                merges.append((left, right))
                token = ids.setdefault(text, len(tokens))
                if not (reused := token < len(tokens)):
                    tokens.append(text)
                    advance(1)
            if corpus.state[PLACES_USED] > corpus.tidy_at:
                corpus.tidy()
            pair = corpus.step(token)
            if reused:  # its pairs may exist already, and the kernel takes them all for new
                pair = FULL
    if len(tokens) >= vocab_size:
        return Learned(tokens, merges, [])
    shortfall = f"only {len(tokens):,} of {vocab_size:,} tokens: {_why(least, refused)}"
    return Learned(tokens, merges, [shortfall])


def _why(least: int, refused: bool) -> str:
    allowed = " within the limits on a token" if refused else ""
    if least > 1:
        return (
            f"no more pairs{allowed} occur {least} times (min_frequency); lower that, or add text"
        )
    return f"the corpus has no more pairs to merge{allowed}; add text, or lower vocab_size"
