"""Kernels that hash the lines of texts, and remove those with given hashes.

A line ends at a line feed. The whitespace around it does not count, and a blank one has no hash.
"""

from functools import cache

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.jit.kernel import at, character, helper, kernel, load8, mix, wide
from tokmill.core.spans import Texts
from tokmill.core.unicode import members

FEED, RETURN = b"\n\r"
BLANK = 0  # in place of a hash
HASH, DOCUMENTS, LAST = 0, 1, 2  # columns of found; LAST is the last text that had the line


@helper
def _line(data: Array, start: int, end: int, is_space: Array) -> tuple[int, int]:
    """The hash of the line at `start`, and where it stops."""
    stop = start
    while stop < end and at(data, stop) != FEED:
        stop += 1
    while start < stop and at(is_space, character(data, start)[0]):
        start = character(data, start)[1]
    last = stop
    while last > start:
        lead = last - 1
        while at(data, lead) & 0xC0 == 0x80:
            lead -= 1
        if not at(is_space, character(data, lead)[0]):
            break
        last = lead
    if start == last:
        return BLANK, stop
    value, rest = mix(last - start), wide(0)
    while start + 8 <= last:
        value, start = mix(mix(value ^ load8(data, start))), start + 8
    for index in range(start, last):
        rest = rest << 8 | at(data, index)
    return mix(mix(value ^ rest)) | 1, stop


@kernel
def _count(
    data: Array, starts: Array, ends: Array, is_space: Array, slots: Array, found: Array
) -> int:
    """`slots` is a hash table of rows of `found`, from 1. Returns the last row."""
    used, mask = wide(0), len(slots) - 1
    for text in range(len(starts)):
        start = at(starts, text)
        while start < at(ends, text):
            value, stop = _line(data, start, at(ends, text), is_space)
            slot, start = value >> 1 & mask, stop + 1
            if value == BLANK:
                continue
            while at(slots, slot) and at(found, at(slots, slot)) != value:
                slot = (slot + 1) & mask
            if not at(slots, slot):
                slots[slot] = used = used + 1
                found[used, HASH], found[used, DOCUMENTS], found[used, LAST] = value, 0, -1
            row = at(slots, slot)
            found[row, DOCUMENTS] += found[row, LAST] != text
            found[row, LAST] = text
    return used


@cache
def _spaces() -> Array:
    return members(r"\s").view(np.uint8)


def count_lines(texts: Texts) -> tuple[Array, Array]:
    """The hash of each distinct line, and the number of texts that have it.

    >>> count_lines(Texts.from_strings(["a\\nb\\na", " a\\r\\n\\n"]))[1].tolist()
    [2, 1]
    """
    most = int(np.count_nonzero(texts.data == FEED)) + texts.size
    slots = np.zeros(2 << most.bit_length(), np.int32)
    found = np.empty((most + 1, 3), np.int64)  # pages that are never touched cost nothing
    found = found[1 : 1 + _count(*texts, _spaces(), slots, found)]
    return found[:, HASH].astype(np.uint64), found[:, DOCUMENTS].astype(np.uint32)


@kernel
def _remove(
    data: Array, starts: Array, ends: Array, is_space: Array, slots: Array, out: Array,
    lengths: Array, has_words: Array,
) -> None:  # fmt: skip
    """`slots` is a hash table of the lines to remove."""
    used, mask = wide(0), len(slots) - 1
    for text in range(len(starts)):
        start, end, first = at(starts, text), at(ends, text), used
        while start < end:
            value, stop = _line(data, start, end, is_space)
            slot = value >> 1 & mask
            while at(slots, slot) != BLANK and at(slots, slot) != value:
                slot = (slot + 1) & mask
            if at(slots, slot) == BLANK:
                has_words[text] |= value != BLANK
                for index in range(min(stop + 1, end) - start):
                    out[np.uint64(used + index)] = data[np.uint64(start + index)]
                used += min(stop + 1, end) - start
            elif stop == end and used > first:  # the last line takes the line end before it along
                used -= 1 + (used > first + 1 and at(out, used - 2) == RETURN)
            start = stop + 1
        lengths[text] = used - first


@kernel
def _enter(hashes: Array, slots: Array) -> None:
    for value in hashes:
        slot = value >> 1 & len(slots) - 1
        while at(slots, slot) != BLANK:
            slot = (slot + 1) & len(slots) - 1
        slots[slot] = value


class LineRemover:
    def __init__(self, hashes: Array) -> None:
        self._slots = np.zeros(4 << len(hashes).bit_length(), np.int64)
        _enter(hashes.astype(np.int64), self._slots)

    def __call__(self, texts: Texts) -> tuple[Texts, Array]:
        """What is left of each text, and whether that is more than whitespace."""
        out, lengths = np.empty(len(texts.data), np.uint8), np.empty(texts.size, np.int64)
        has_words = np.zeros(texts.size, np.uint8)
        _remove(*texts, _spaces(), self._slots, out, lengths, has_words)
        return Texts.of(out, offsets_of(lengths)), has_words.view(bool)

    def first_change(self, texts: Texts) -> int | None:
        left, _ = self(texts)
        changed = np.flatnonzero(left.ends - left.starts < texts.ends - texts.starts)
        return int(changed[0]) if len(changed) else None
