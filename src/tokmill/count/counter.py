"""Count words in a table, and sort them into buckets by hash."""

from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, load8, mix, prefetch, shift_right, wide
from tokmill.core.spans import Spans
from tokmill.split.table import (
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


BUCKET_BITS = 14
BUCKETS = 1 << BUCKET_BITS
SHORT = 11  # bytes


class Counted(NamedTuple):
    text: Array
    offsets: Array
    counts: Array


@helper
def _bucket(data: Array, start: int, length: int) -> int:
    head = tail = 0
    if length > SHORT:
        head, tail = length, 0xFF
        for index in range(start, start + length - 8, 8):
            head = mix(head + load8(data, index))
        head += load8(data, start + length - 8)
    else:
        for index in range(min(length, 8)):
            head |= at(data, start + index) << 8 * index
        for index in range(8, length):
            tail |= at(data, start + index) << 8 * (index - 7)
        tail |= length
    return shift_right(mix(head + tail * 0x1E3779B97F4A7C15), 64 - BUCKET_BITS)


@kernel
def _buckets(data: Array, starts: Array, ends: Array, buckets: Array) -> None:
    for word in range(len(starts)):
        buckets[word] = _bucket(data, at(starts, word), at(ends, word) - at(starts, word))


@kernel
def _reorder(
    data: Array, starts: Array, ends: Array, order: Array, out: Array, out_offsets: Array
) -> None:
    used = 0
    for index in range(len(order)):
        if index + 16 < len(order):
            prefetch(starts, at(order, index + 16))
            prefetch(data, at(starts, at(order, index + 8)))
        word = at(order, index)
        for byte in range(at(starts, word), at(ends, word)):
            out[np.uint64(used)] = at(data, byte)
            used += 1
        out_offsets[index + 1] = used


def by_bucket(words: Spans, counts: Array, min_count: int = 1) -> tuple[Counted, Array]:
    """The words in bucket order, and their buckets."""
    buckets = np.empty(words.size, np.uint16)
    _buckets(*words, buckets)
    order = np.argsort(buckets, kind="stable")
    if min_count > 1:
        order = order[counts[order] >= min_count]
    text, offsets = np.empty(len(words.data), np.uint8), np.zeros(len(order) + 1, np.int64)
    _reorder(*words, order, text, offsets)
    return Counted(text[: offsets[-1]], offsets, counts[order]), buckets[order]


BYTES_PER_WORD = 220  # in a table at its emptiest, beside three copies of the text


def over_budget(counter: WordCounter, budget: int) -> bool:
    """Leaves room for the table to double, or to be sorted."""
    return counter.size * BYTES_PER_WORD + 3 * counter.length > budget
