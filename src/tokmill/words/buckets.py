"""Sort counted words into buckets by hash. The hash gives the order of stored counts: keep it."""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, load8, mix, prefetch, shift_right
from tokmill.core.spans import Spans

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
