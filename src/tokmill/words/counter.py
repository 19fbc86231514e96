"""A table of words whose VALUE is how often each has occurred."""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.kernel import at, kernel
from tokmill.core.spans import Spans
from tokmill.words.table import BLOCK, FIELDS, NUMBER, TAIL, VALUE, WordTable, find, prepare


@kernel
def _count(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, amounts: Array,
) -> int:  # fmt: skip
    """With no amounts, each word counts once."""
    for block in range(0, len(starts), BLOCK):
        for index in range(prepare(data, starts, ends, block, slots, keys)):
            slot, size = find(data, starts, ends, block, index, keys, slots, text, offsets, size)
            slots[np.uint64(slot + VALUE)] += at(amounts, block + index) if len(amounts) else 1
    return size


@kernel
def _read_counts(slots: Array, counts: Array) -> None:
    """The last count is a spare, for the empty slots."""
    for slot in range(0, len(slots), FIELDS):
        number = at(slots, slot + NUMBER) if at(slots, slot + TAIL) else len(counts) - 1
        counts[np.uint64(number)] = at(slots, slot + VALUE)


class WordCounter(WordTable):
    def add(self, words: Spans, amounts: Array | None = None) -> None:
        amounts = np.empty(0, np.int64) if amounts is None else amounts
        for start, arguments in self._batches(words):
            self.size = _count(*arguments, amounts[start:])

    def counts(self) -> Array:
        """By number."""
        counts = np.empty(self.size + 1, np.int64)
        _read_counts(self._slots, counts)
        return counts[:-1]
