"""A table of words whose VALUE is how often each has occurred."""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel, wide
from tokmill.core.spans import Spans
from tokmill.words.table import (
    FIELDS,
    HOMES,
    NUMBER,
    TAIL,
    VALUE,
    WordTable,
    find,
    has_room,
    is_home,
    prepare,
)


@kernel
def _count(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, amounts: Array,
) -> tuple[int, int]:  # fmt: skip
    """With no amounts, each word counts once. Returns the words done, and the table's size."""
    block = wide(0)
    while block < len(starts) and has_room(slots, size):
        index, count = wide(0), prepare(data, starts, ends, block, slots, keys)
        while index < count:
            while index < count and not len(amounts) and is_home(slots, keys, index):
                slots[np.uint64(at(keys, HOMES + index) + VALUE)] += 1
                index += 1
            if index < count:
                slot, size = find(
                    data, starts, ends, block, index, keys, slots, text, offsets, size
                )
                slots[np.uint64(slot + VALUE)] += at(amounts, block + index) if len(amounts) else 1
                index += 1
        block += count
    return block, size


@kernel
def _read_counts(slots: Array, counts: Array) -> None:
    """The last count is a spare, for the empty slots."""
    for slot in range(0, len(slots), FIELDS):
        number = at(slots, slot + NUMBER) if at(slots, slot + TAIL) else len(counts) - 1
        counts[np.uint64(number)] = at(slots, slot + VALUE)


class WordCounter(WordTable):
    def add(self, words: Spans, amounts: Array | None = None) -> None:
        amounts = np.empty(0, np.int64) if amounts is None else amounts
        start = 0
        while start < words.size:
            arguments: Any = (*self._arguments(words, start), amounts[start:])
            done, self.size = _count(*arguments)
            start += done

    def counts(self) -> Array:
        """By number."""
        counts = np.empty(self.size + 1, np.int64)
        _read_counts(self._slots, counts)
        return counts[:-1]
