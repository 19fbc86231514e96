"""Counted words in batches, for work on all cores."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokmill.core.arrays import Array, batches
from tokmill.core.spans import Spans, WordModel
from tokmill.core.work.tasks import in_threads
from tokmill.train.pairs import Symbols
from tokmill.words.counts import WordGroup

BATCH_BYTES = 500_000


def in_batches(groups: Iterable[WordGroup]) -> Iterator[WordGroup]:
    for words, times in groups:
        offsets = np.append(0, words.ends)
        for start, stop in batches(offsets, BATCH_BYTES):
            yield WordGroup(Spans.of(words.data, offsets[start : stop + 1]), times[start:stop])


def encoded(groups: Iterable[WordGroup], encode: WordModel) -> Iterator[Symbols]:
    return in_threads(lambda each: Symbols(*encode(each.words), each.counts), in_batches(groups))


def usage(groups: Iterable[WordGroup], encode: WordModel, size: int) -> Array:
    """How often each token occurs. Whole numbers add up exactly, so their order does not matter."""

    def tally(batch: WordGroup) -> Array:
        ids, offsets = encode(batch.words)
        return np.bincount(ids, np.repeat(batch.counts, np.diff(offsets)), size)

    total = np.zeros(size)
    for each in in_threads(tally, in_batches(groups)):
        total += each
    return total
