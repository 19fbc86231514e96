"""How often each token is expected to occur, over all the ways to cut each word."""

from collections.abc import Sequence

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel, prefetch, wide
from tokmill.core.work.tasks import in_threads
from tokmill.count.counts import WordGroup
from tokmill.encode.trie import ROOT, child, token_at

MAX_CHARS = 32  # of a word. The probability of a longer one could be too small for a float.
MAX_BYTES = 4 * MAX_CHARS
START, STOP, TOKEN, EDGE = 0, 1, 2, 3  # of an edge: a token at some place in the word
TINY = 1e-280


@kernel
def _expect(
    data: Array, starts: Array, ends: Array, times: Array, trie: Array, probabilities: Array,
    scale: float, edges: Array, before: Array, after: Array, totals: Array,
) -> None:  # fmt: skip
    """`before` has the probability of the word up to each place, and `after` that of the rest."""
    for word in range(len(starts)):
        start, length, used = at(starts, word), at(ends, word) - at(starts, word), wide(0)
        for place in range(length):
            node = wide(ROOT)
            for index in range(place, length if at(data, start + place) & 0xC0 != 0x80 else 0):
                node = child(trie, node, at(data, start + index))
                if not at(trie, node):
                    break
                edges[np.uint64(used + START)], edges[np.uint64(used + STOP)] = place, index + 1
                edges[np.uint64(used + TOKEN)] = token = token_at(trie, node)
                prefetch(probabilities, token)
                prefetch(totals, token)
                used += EDGE * (token >= 0)
        before[: length + 1], after[: length + 1] = 0.0, 0.0
        before[0] = after[length] = 1.0
        for edge in range(0, used, EDGE):
            probability = (
                before[np.uint64(at(edges, edge))]
                * probabilities[np.uint64(at(edges, edge + TOKEN))]
            )
            before[np.uint64(at(edges, edge + STOP))] += probability
        weight = scale * at(times, word) / before[length] if before[length] > TINY else 0.0
        for edge in range(used - EDGE, -1, -EDGE):
            first, which = np.uint64(at(edges, edge + START)), np.uint64(at(edges, edge + TOKEN))
            rest = probabilities[which] * after[np.uint64(at(edges, edge + STOP))]
            after[first] += rest
            totals[which] += int(before[first] * rest * weight)


def expected_counts(batches: Sequence[WordGroup], trie: Array, probabilities: Array) -> Array:
    """They are added up as whole numbers, so that no order of adding changes a bit."""
    length = sum(float(each.counts @ (each.words.ends - each.words.starts)) for each in batches)
    scale, cores = 2.0 ** (62 - int(length).bit_length()), min(machine.workers(), len(batches))

    def add_up(core: int) -> Array:
        totals, edges = (
            np.zeros(len(probabilities), np.int64),
            np.empty(EDGE * MAX_BYTES**2, np.int32),
        )
        before, after = np.empty((2, MAX_BYTES + 1))
        for words, times in batches[core::cores]:
            _expect(*words, times, trie, probabilities, scale, edges, before, after, totals)
        return totals

    counts: Array = (
        sum(in_threads(add_up, range(cores)), np.zeros(len(probabilities), np.int64)) / scale
    )
    return counts
