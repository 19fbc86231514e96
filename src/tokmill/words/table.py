"""A hash table that numbers words in the order in which it first sees them.

A slot is two int64s. A word of up to 11 bytes is its own key, so finding it touches one slot:

    HEAD   its first 8 bytes
    TAIL   its number + 1 (32 bits) | its next 3 bytes | its length

A longer word has its hash as HEAD and LONG as its length, and is compared with the stored text.
"""

import numpy as np

from tokmill.core.arrays import Array, grown
from tokmill.core.kernel import at, helper, kernel, load8, mix, prefetch, shift_right
from tokmill.core.spans import Spans

HEAD, TAIL = 0, 1
SHORT, LONG = 11, 0xFF
KEY_BITS = 0xFFFFFFFF
BLOCK = 128  # words whose slots are fetched from memory together
BATCH = 1 << 16  # words for which room is made at a time
_HEAD_MASKS = np.array([(1 << 8 * min(n, 8)) - 1 for n in range(SHORT + 1)], np.uint64).view(
    np.int64
)
_TAIL_MASKS = np.array([(1 << 8 * max(n - 8, 0)) - 1 for n in range(SHORT + 1)], np.int64)


@helper
def _key(data: Array, start: int, length: int) -> tuple[int, int]:
    if length > SHORT:
        value = length
        for index in range(start, start + length - 8, 8):
            value = mix(value + load8(data, index))
        return value + load8(data, start + length - 8), LONG
    if start + 16 <= len(data):
        head, tail = load8(data, start), load8(data, start + 8)
    else:
        head = tail = 0
        for index in range(min(length, 8)):
            head |= at(data, start + index) << 8 * index
        for index in range(8, length):
            tail |= at(data, start + index) << 8 * (index - 8)
    return head & at(_HEAD_MASKS, length), (tail & at(_TAIL_MASKS, length)) << 8 | length


@helper
def _hash(head: int, tail: int) -> int:
    return mix(head + tail * 0x1E3779B97F4A7C15)


@helper
def _is_stored(
    data: Array, start: int, length: int, text: Array, offsets: Array, number: int
) -> bool:
    stored = at(offsets, number)
    if at(offsets, number + 1) - stored != length:
        return False
    different = load8(data, start + length - 8) ^ load8(text, stored + length - 8)
    for index in range(0, length - 8, 8):
        different |= load8(data, start + index) ^ load8(text, stored + index)
    return different == 0


@kernel
def _number(
    data: Array, starts: Array, ends: Array, slots: Array, text: Array, offsets: Array, size: int,
    keys: Array, numbers: Array,
) -> int:  # fmt: skip
    mask = len(slots) - 1
    for block in range(0, len(starts), BLOCK):
        count = min(BLOCK, len(starts) - block)
        for index in range(count):
            start = at(starts, block + index)
            head, tail = _key(data, start, at(ends, block + index) - start)
            slot = _hash(head, tail) & mask
            keys[index, 0], keys[index, 1], keys[index, 2] = head, tail, slot
            prefetch(slots, slot)
        for index in range(count):
            head, tail, slot = keys[index, 0], keys[index, 1], keys[index, 2]
            word = block + index
            while True:
                stored = slots[np.uint64(slot), TAIL]
                number = shift_right(stored, 32) - 1
                if (at(slots, slot) ^ head) | (stored & KEY_BITS ^ tail) == 0 and stored != 0:
                    if tail != LONG:
                        break
                    start = at(starts, word)
                    if _is_stored(data, start, at(ends, word) - start, text, offsets, number):
                        break
                elif stored == 0:
                    number, size = size, size + 1
                    slots[slot, HEAD], slots[slot, TAIL] = head, size << 32 | tail
                    start, used = at(starts, word), at(offsets, number)
                    length = at(ends, word) - start
                    for byte in range(length):
                        text[np.uint64(used + byte)] = at(data, start + byte)
                    offsets[size] = used + length
                    break
                slot = (slot + 1) & mask
            numbers[np.uint64(word)] = number
    return size


@kernel
def _move_slots(old: Array, new: Array) -> None:
    mask = len(new) - 1
    for index in range(len(old)):
        head, tail = old[index, HEAD], old[index, TAIL]
        if tail:
            slot = _hash(head, tail & KEY_BITS) & mask
            while new[slot, TAIL]:
                slot = (slot + 1) & mask
            new[slot, HEAD], new[slot, TAIL] = head, tail


@kernel
def _buckets(data: Array, starts: Array, ends: Array, bits: int, buckets: Array) -> None:
    for word in range(len(starts)):
        start = at(starts, word)
        head, tail = _key(data, start, at(ends, word) - start)
        buckets[word] = shift_right(_hash(head, tail), 64 - bits)


@kernel
def _reorder(text: Array, offsets: Array, order: Array, out: Array, out_offsets: Array) -> None:
    used = 0
    for index in range(len(order)):
        if index + 16 < len(order):
            prefetch(offsets, at(order, index + 16))
            prefetch(text, at(offsets, at(order, index + 8)))
        word = at(order, index)
        for byte in range(at(offsets, word), at(offsets, word + 1)):
            out[np.uint64(used)] = at(text, byte)
            used += 1
        out_offsets[index + 1] = used


@kernel
def _tally(numbers: Array, amounts: Array, counts: Array) -> None:
    """With no amounts, each word counts once."""
    if len(amounts):
        for index in range(len(numbers)):
            counts[np.uint64(at(numbers, index))] += at(amounts, index)
    else:
        for index in range(len(numbers)):
            counts[np.uint64(at(numbers, index))] += 1


class WordTable:
    def __init__(self) -> None:
        self.size = 0
        self._slots = np.zeros((1 << 10, 2), np.int64)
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
        for start in range(0, words.size, BATCH):
            batch = words.select(slice(start, start + BATCH))
            self._make_room(batch.size, int(batch.ends[-1] - batch.starts[0]))
            self.size = _number(
                *batch,
                self._slots,
                self._text,
                self._offsets,
                self.size,
                self._keys,
                numbers[start:],
            )
        return numbers

    def _make_room(self, words: int, length: int) -> None:
        self._text = grown(self._text, self.length + length)
        self._offsets = grown(self._offsets, self.size + words + 1)
        if 2 * (self.size + words) > len(self._slots):
            slots = np.zeros((1 << (2 * (self.size + words)).bit_length(), 2), np.int64)
            _move_slots(self._slots, slots)
            self._slots = slots

    def words(self, start: int = 0) -> Spans:
        """The words with numbers from `start` on."""
        return Spans.of(self._text, self._offsets[start : self.size + 1])

    def in_order(self, numbers: Array) -> tuple[Array, Array]:
        """The text and the offsets of some of the words."""
        text, offsets = np.empty(self.length, np.uint8), np.zeros(len(numbers) + 1, np.int64)
        _reorder(self._text, self._offsets, numbers, text, offsets)
        return text[: offsets[-1]], offsets

    def buckets(self, bits: int) -> Array:
        """For each word, a number below `2 ** bits` that depends on the word alone."""
        buckets = np.empty(self.size, np.uint16)
        _buckets(*self.words(), bits, buckets)
        return buckets


class WordCounter(WordTable):
    def __init__(self) -> None:
        super().__init__()
        self._counts = np.zeros(0, np.int64)

    @property
    def counts(self) -> Array:
        return self._counts[: self.size]

    def add(self, words: Spans, amounts: Array | None = None) -> None:
        numbers = self.number(words)
        self._counts = grown(self._counts, self.size)
        _tally(numbers, np.empty(0, np.int64) if amounts is None else amounts, self._counts)
