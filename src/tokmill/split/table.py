"""A hash table of words, whose slot holds a word and what is known of it in one cache line.

A slot is four int64s. A word of up to 15 bytes is its own key, so finding it touches one slot:

    HEAD     its first 8 bytes
    TAIL     its next 8. The word is filled up with 0xFF, which UTF-8 never has
    NUMBER   words are numbered in the order in which they are first seen
    VALUE    for the table's user, who may take NUMBER over too

A longer word has its hash as HEAD, and as TAIL: its length | where `text` has it, plus one (32
bits each). It is compared with that text. So TAIL is negative for a short word alone.

A kernel takes a BLOCK of words at a time: `prepare` works out their keys and asks for their slots,
so that those have come from memory by the time `find` looks at them.
"""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array, aligned, grown
from tokmill.core.jit.kernel import (
    at,
    helper,
    kernel,
    load8,
    mix,
    prefetch,
    shift_right,
    store8,
    trailing_zeros,
    wide,
)
from tokmill.core.spans import Spans

FIELDS, SHORT, BLOCK = 4, 15, 256
HEAD, TAIL, NUMBER, VALUE = 0, 1, 2, 3  # a slot is known by the index of its HEAD
HEADS, TAILS, HOMES = 0, BLOCK, 2 * BLOCK  # where each part of `keys` starts
MAX_TEXT = 2**31 - 1
LARGE = 1 << 18  # slots; a smaller table grows fourfold

# By length: what fills a word up.
_FILLS = np.triu(np.full((SHORT + 1, 16), 0xFF, np.uint8)).view(np.int64).ravel()


@helper
def _key(data: Array, start: int, length: int) -> tuple[int, int]:
    """For any word, anywhere in `data`."""
    if length > SHORT:
        value = length
        for index in range(start, start + length - 8, 8):
            value = mix(value + load8(data, index))
        return value + load8(data, start + length - 8), length << 32
    head, tail = at(_FILLS, 2 * length), at(_FILLS, 2 * length + 1)
    for index in range(length):
        byte = at(data, start + index) << 8 * (index & 7)
        head, tail = head | byte * (index < 8), tail | byte * (index >= 8)
    return head, tail


@helper
def _home(slots: Array, head: int, tail: int) -> int:
    value = head * 0x2545F4914F6CDD1D + tail * 0x1E3779B97F4A7C15
    return shift_right(value, 64 - trailing_zeros(len(slots))) & -FIELDS


@helper
def _note(keys: Array, index: int, head: int, tail: int, slots: Array) -> None:
    home = _home(slots, head, tail)
    keys[np.uint64(HEADS + index)], keys[np.uint64(TAILS + index)] = head, tail
    keys[np.uint64(HOMES + index)] = home
    prefetch(slots, home)


@helper
def prepare(data: Array, starts: Array, ends: Array, block: int, slots: Array, keys: Array) -> int:
    """For the words from number `block` on. Returns how many it took."""
    count = min(BLOCK, len(starts) - block)
    longest = SHORT if at(starts, block + count - 1) + 16 <= len(data) else -1
    index = 0
    while index < count:
        while index < count:  # the usual word, in a loop small enough for the registers
            start = at(starts, block + index)
            length = at(ends, block + index) - start
            if length > longest:
                break
            head = load8(data, start) | at(_FILLS, 2 * length)
            _note(keys, index, head, load8(data, start + 8) | at(_FILLS, 2 * length + 1), slots)
            index += 1
        if index < count:
            head, tail = _key(data, start, length)
            _note(keys, index, head, tail, slots)
            index += 1
    return count


@helper
def is_home(slots: Array, keys: Array, index: int) -> bool:
    """Whether a block's word is short, and lies in its first slot. Most are, and do."""
    slot = at(keys, HOMES + index)
    head, tail = at(keys, HEADS + index), at(keys, TAILS + index)
    return (at(slots, slot + HEAD) ^ head) | (at(slots, slot + TAIL) ^ tail) == 0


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
    head, tail, slot = at(keys, HEADS + index), at(keys, TAILS + index), at(keys, HOMES + index)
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
        is_alike = tail > 0 and at(slots, slot + HEAD) == head and stored >> 32 == tail >> 32
        if is_alike and _same(data, start, length, text, (stored & 0xFFFFFFFF) - 1):
            break
        slot = (slot + FIELDS) & (len(slots) - 1)
    return slot, size


@helper
def has_room(slots: Array, size: int) -> bool:
    """For one more block. The table may get rather full: the words that come late are rare ones."""
    return 4 * FIELDS * (size + BLOCK) <= 3 * len(slots)


@kernel
def _number(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, numbers: Array,
) -> tuple[int, int]:  # fmt: skip
    """Returns how many words it had room for, and the table's size."""
    block = wide(0)
    while block < len(starts) and has_room(slots, size):
        count = prepare(data, starts, ends, block, slots, keys)
        for index in range(count):
            slot, size = find(data, starts, ends, block, index, keys, slots, text, offsets, size)
            numbers[np.uint64(block + index)] = at(slots, slot + NUMBER)
        block += count
    return block, size


@kernel
def _move_slots(old: Array, new: Array) -> None:
    for source in range(0, len(old), FIELDS):
        tail = at(old, source + TAIL)
        if tail:
            key = tail if tail < 0 else tail & -1 << 32
            slot = _home(new, at(old, source + HEAD), key)
            while at(new, slot + TAIL):
                slot = (slot + FIELDS) & (len(new) - 1)
            for field in range(FIELDS):
                new[np.uint64(slot + field)] = at(old, source + field)


class WordTable:
    def __init__(self) -> None:
        self.size = 0
        self._slots = aligned(FIELDS << 10, np.int64)
        self._text = np.zeros(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._keys = np.empty(3 * BLOCK, np.int64)

    @property
    def length(self) -> int:
        """The bytes of all its words."""
        return int(self._offsets[self.size])

    @property
    def lengths(self) -> Array:
        return np.diff(self._offsets[: self.size + 1])

    def number(self, words: Spans) -> Array:
        """Each word's number. New words get the numbers from `size` on."""
        numbers, start = np.empty(words.size, np.int32), 0
        while start < words.size:
            arguments: Any = (*self._arguments(words, start), numbers[start:])
            done, self.size = _number(*arguments)
            start += done
        return numbers

    def _arguments(self, words: Spans, start: int) -> Any:
        """For a kernel that enters the words from `start` on. There is room for some at least."""
        rest = words.select(slice(start, None))
        if (length := self.length + int(rest.ends[-1] - rest.starts[0])) > MAX_TEXT:
            raise MemoryError
        self._text = grown(self._text, length + 16)
        self._offsets = grown(self._offsets, self.size + rest.size + 1)
        if not has_room(self._slots, self.size):
            count = len(self._slots) // FIELDS
            slots = aligned(FIELDS * count * (4 if count < LARGE else 2), np.int64)
            _move_slots(self._slots, slots)
            self._slots = slots
        return *rest, self._keys, self._slots, self._text, self._offsets, self.size

    def words(self, start: int = 0) -> Spans:
        """The words with numbers from `start` on."""
        return Spans.of(self._text, self._offsets[start : self.size + 1])
