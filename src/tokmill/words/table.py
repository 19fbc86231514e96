"""A hash table of words, whose slot holds a word and what is known of it in one cache line.

A slot is four int64s. A word of up to 15 bytes is its own key, so finding it touches one slot:

    HEAD     its first 8 bytes
    TAIL     its length + 1 (8 bits) | its next 7 bytes
    NUMBER   words are numbered in the order in which they are first seen
    VALUE    for the table's user, who may take NUMBER over too

A longer word has its hash as HEAD, and as TAIL: a set sign bit | its length | where `text` has
it, plus one (32 bits). It is compared with that text.

A kernel takes a BLOCK of words at a time: `prepare` works out their keys and asks for their slots,
so that those have come from memory by the time `find` looks at them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokmill.core.arrays import Array, grown
from tokmill.core.kernel import (
    at,
    helper,
    kernel,
    load8,
    mix,
    prefetch,
    shift_right,
    store8,
    trailing_zeros,
)
from tokmill.core.spans import Spans

HEAD, TAIL, NUMBER, VALUE = 0, 1, 2, 3  # a slot is known by the index of its HEAD
SLOT = 2  # in a key, after HEAD and TAIL
FIELDS = 4
SHORT = 15
BLOCK = 128
BATCH = 1 << 17  # words for which room is made at a time
MAX_TEXT = 2**31 - 1
LINE = 64  # bytes

# By length: which bits of two loads belong to a word.
_MASKS = np.tril(np.full((SHORT + 1, 16), 0xFF, np.uint8), -1).view(np.int64).ravel()


@helper
def _key(data: Array, start: int, length: int) -> tuple[int, int]:
    if length > SHORT:
        value = length
        for index in range(start, start + length - 8, 8):
            value = mix(value + load8(data, index))
        return value + load8(data, start + length - 8), -1 << 63 | length << 32
    if start + 16 <= len(data):
        head = load8(data, start) & at(_MASKS, 2 * length)
        tail = load8(data, start + 8) & at(_MASKS, 2 * length + 1)
    else:
        head = tail = 0
        for index in range(min(length, 8)):
            head |= at(data, start + index) << 8 * index
        for index in range(8, length):
            tail |= at(data, start + index) << 8 * (index - 8)
    return head, length + 1 << 56 | tail


@helper
def _home(slots: Array, head: int, tail: int) -> int:
    value = (head ^ shift_right(head, 29) ^ tail * 0x1E3779B97F4A7C15) * 0x2545F4914F6CDD1D
    return shift_right(value, 64 - trailing_zeros(len(slots))) & -FIELDS


@helper
def prepare(data: Array, starts: Array, ends: Array, block: int, slots: Array, keys: Array) -> int:
    """For the words from number `block` on. Returns how many it took."""
    count = min(BLOCK, len(starts) - block)
    for index in range(count):
        start = at(starts, block + index)
        head, tail = _key(data, start, at(ends, block + index) - start)
        row, slot = np.uint64(index), _home(slots, head, tail)
        keys[row, HEAD], keys[row, TAIL], keys[row, SLOT] = head, tail, slot
        prefetch(slots, slot)
    return count


@helper
def _same(data: Array, start: int, length: int, text: Array, stored: int) -> bool:
    different = load8(data, start + length - 8) ^ load8(text, stored + length - 8)
    for index in range(0, length - 8, 8):
        different |= load8(data, start + index) ^ load8(text, stored + index)
    return different == 0


@helper
def find(
    data: Array, starts: Array, ends: Array, block: int, index: int, keys: Array, slots: Array,
    text: Array, offsets: Array, size: int,
) -> tuple[int, int]:  # fmt: skip
    """The slot of a block's word, and the table's size. A new word is entered, with VALUE 0."""
    row = np.uint64(index)
    head, tail, slot = keys[row, HEAD], keys[row, TAIL], keys[row, SLOT]
    while (at(slots, slot + HEAD) ^ head) | (at(slots, slot + TAIL) ^ tail):
        start, stored = at(starts, block + index), at(slots, slot + TAIL)
        length = at(ends, block + index) - start
        if stored == 0:
            used = at(offsets, size)
            if length <= SHORT:
                store8(text, used, head)
                store8(text, used + 8, tail)
            else:
                for byte in range(length):
                    text[np.uint64(used + byte)] = at(data, start + byte)
                tail |= used + 1
            slots[slot + HEAD], slots[slot + TAIL], slots[slot + NUMBER] = head, tail, size
            size += 1
            offsets[size] = used + length
            break
        is_alike = tail < 0 and at(slots, slot + HEAD) == head and stored >> 32 == tail >> 32
        if is_alike and _same(data, start, length, text, (stored & 0xFFFFFFFF) - 1):
            break
        slot = (slot + FIELDS) & (len(slots) - 1)
    return slot, size


@kernel
def _number(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, numbers: Array,
) -> int:  # fmt: skip
    for block in range(0, len(starts), BLOCK):
        for index in range(prepare(data, starts, ends, block, slots, keys)):
            slot, size = find(data, starts, ends, block, index, keys, slots, text, offsets, size)
            numbers[np.uint64(block + index)] = at(slots, slot + NUMBER)
    return size


@kernel
def _move_slots(old: Array, new: Array) -> None:
    for source in range(0, len(old), FIELDS):
        tail = at(old, source + TAIL)
        if tail:
            key = tail & -1 << 32 if tail < 0 else tail
            slot = _home(new, at(old, source + HEAD), key)
            while at(new, slot + TAIL):
                slot = (slot + FIELDS) & (len(new) - 1)
            for field in range(FIELDS):
                new[np.uint64(slot + field)] = at(old, source + field)


def _empty_slots(count: int) -> Array:
    """No slot lies across two cache lines."""
    memory = np.zeros(count * FIELDS + LINE // 8, np.int64)
    skipped = -memory.ctypes.data % LINE // 8
    return memory[skipped : skipped + count * FIELDS]


class WordTable:
    def __init__(self) -> None:
        self.size = 0
        self._slots = _empty_slots(1 << 10)
        self._text = np.zeros(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._keys = np.empty((BLOCK, 3), np.int64)

    @property
    def length(self) -> int:
        """The bytes of all its words."""
        return int(self._offsets[self.size])

    @property
    def lengths(self) -> Array:
        return np.diff(self._offsets[: self.size + 1])

    def number(self, words: Spans) -> Array:
        """Each word's number. New words get the numbers from `size` on."""
        numbers = np.empty(words.size, np.int32)
        for start, arguments in self._batches(words):
            self.size = _number(*arguments, numbers[start:])
        return numbers

    def _batches(self, words: Spans) -> Iterator[tuple[int, Any]]:
        """Makes room for each batch. Yields where it starts, and the arguments for `find`."""
        for start in range(0, words.size, BATCH):
            batch = words.select(slice(start, start + BATCH))
            self._make_room(batch.size, int(batch.ends[-1] - batch.starts[0]))
            yield start, (*batch, self._keys, self._slots, self._text, self._offsets, self.size)

    def _make_room(self, words: int, length: int) -> None:
        """At most half full as a rule, and never quite full."""
        if self.length + length > MAX_TEXT:
            raise MemoryError
        self._text = grown(self._text, self.length + length + 16)
        self._offsets = grown(self._offsets, self.size + words + 1)
        needed = max(2 * self.size, (self.size + words) * 5 // 4)
        if needed >= len(self._slots) // FIELDS:
            slots = _empty_slots(1 << needed.bit_length())
            _move_slots(self._slots, slots)
            self._slots = slots

    def words(self, start: int = 0) -> Spans:
        """The words with numbers from `start` on."""
        return Spans.of(self._text, self._offsets[start : self.size + 1])
