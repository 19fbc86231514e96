"""Encode each distinct word once: a table of words whose slots hold their ids.

NUMBER and VALUE hold 7 ids of 16 bits, or 3 of 32, and then their count. All of that is copied out
each time, and the count says how far to go on. Other words have their ids in `pool`: NUMBER says
where, and VALUE is -1 minus their count.

A new word leaves a hole in the output. When a batch's new words are encoded, the holes are filled.
"""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array, grown
from tokmill.core.jit.kernel import at, helper, kernel, load8, prefetch, store8, wide
from tokmill.core.spans import Ids, Spans, WordModel
from tokmill.split.table import HOMES, NUMBER, VALUE, WordTable, find, has_room, is_home, prepare

INLINE_BYTES = 16
WORD, PLACE, SLOT, NEW = 0, 1, 2, 3  # columns of holes: which word, where, and which new word


@kernel
def _look_up(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, pool: Array, ids: Array, places: Array, holes: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Returns the words done, the table's size, and the holes. `places` has each word's start."""
    known, block, used, missed = size, wide(0), wide(0), wide(0)
    half, count_shift = 8 // ids.itemsize, 64 - 8 * ids.itemsize
    while block < len(starts) and has_room(slots, size):
        index, count = wide(0), prepare(data, starts, ends, block, slots, keys)
        while index < count:
            while index < count:  # the usual word, in a loop small enough for the registers
                slot = at(keys, HOMES + index)
                number, value = at(slots, slot + NUMBER), at(slots, slot + VALUE)
                if not is_home(slots, keys, index) or value <= 0:
                    break
                store8(ids, used, number)
                store8(ids, used + half, value)
                places[np.uint64(block + index)] = used
                index, used = index + 1, used + (value >> count_shift)
            if index == count:
                break
            slot, size = find(data, starts, ends, block, index, keys, slots, text, offsets, size)
            number, value = at(slots, slot + NUMBER), at(slots, slot + VALUE)
            places[np.uint64(block + index)] = used
            if value > 0:
                store8(ids, used, number)
                store8(ids, used + half, value)
                used += value >> count_shift
            elif value < 0:
                for each in range(0, ~value, half):
                    store8(ids, used + each, load8(pool, number + each))
                used += ~value
            else:
                hole = np.uint64(missed)
                holes[hole, WORD], holes[hole, PLACE] = block + index, used
                holes[hole, SLOT], holes[hole, NEW] = slot, number - known
                missed += 1
            index += 1
        block += count
    places[block] = used
    return block, size, missed


@helper
def _copy(source: Array, start: int, stop: int, target: Array, place: int) -> int:
    for index in range(stop - start):
        target[np.uint64(place + index)] = source[np.uint64(start + index)]
    return place + stop - start


@kernel
def _fill_holes(
    holes: Array, new_ids: Array, new_offsets: Array, slots: Array, pool: Array, pooled: int,
    known_ids: Array, ids: Array, marks: Array, places: Array,
) -> tuple[int, int]:  # fmt: skip
    """Returns how much of `pool` and of `ids` is used. `places` are those of the words `marks`."""
    done = used = mark = wide(0)
    half, count_shift = 8 // ids.itemsize, 64 - 8 * ids.itemsize
    for hole in range(len(holes)):
        if hole + 8 < len(holes):
            prefetch(slots, holes[hole + 8, SLOT])
        while mark < len(marks) and at(marks, mark) <= holes[hole, WORD]:
            places[mark] += used - done
            mark += 1
        place, slot, new = wide(holes[hole, PLACE]), holes[hole, SLOT], holes[hole, NEW]
        start, stop = at(new_offsets, new), at(new_offsets, new + 1)
        used, done = _copy(known_ids, done, place, ids, used), place
        first, used = used, _copy(new_ids, start, stop, ids, used)
        if at(slots, slot + VALUE):
            continue
        if 0 < stop - start < INLINE_BYTES // ids.itemsize:
            slots[slot + NUMBER] = load8(ids, first)
            rest = load8(ids, first + half) & (1 << count_shift) - 1
            slots[slot + VALUE] = stop - start << count_shift | rest
        else:
            slots[slot + NUMBER], slots[slot + VALUE] = pooled, ~(stop - start)
            pooled = _copy(new_ids, start, stop, pool, pooled)
    for later in range(mark, len(marks)):
        places[later] += used - done
    return pooled, _copy(known_ids, done, len(known_ids), ids, used)


class WordCache(WordTable):
    def __init__(self, model: WordModel, vocab_size: int) -> None:
        super().__init__()
        self._model, self._dtype = model, np.uint16 if vocab_size <= 1 << 16 else np.int32
        self._pool, self._pooled = np.zeros(0, self._dtype), 0

    @property
    def memory(self) -> int:
        return self._slots.nbytes + 8 * self.size + self.length + self._pool[: self._pooled].nbytes

    def encode(self, words: Spans, marks: Array) -> Ids:
        """The ids of all words, and where those with the numbers `marks` start among them."""
        found, offsets, start, used = [], np.zeros(len(marks), np.int64), 0, 0
        while start < words.size:
            first = marks.searchsorted(start)
            done, (ids, places) = self._encode_some(words, start, marks[first:] - start)
            offsets[first : first + len(places)] = places + used
            found.append(ids)
            start, used = start + done, used + len(ids)
        return Ids(
            found[0] if len(found) == 1 else np.concatenate([self._pool[:0], *found]), offsets
        )

    def _encode_some(self, words: Spans, start: int, marks: Array) -> tuple[int, Ids]:
        """As many words from `start` on as the table has room for."""
        room, known = int(words.ends[-1] - words.starts[start]) + INLINE_BYTES, self.size
        ids, places = np.empty(room, self._dtype), np.empty(words.size + 1, np.int32)
        holes = np.empty((words.size, 4), np.int32)
        arguments: Any = (*self._arguments(words, start), self._pool, ids, places, holes)
        done, self.size, missed = _look_up(*arguments)
        marks = marks[: marks.searchsorted(done, "right")]
        known_ids, offsets = ids[: places[done]], places[marks].astype(np.int64)
        if not missed:
            return done, Ids(known_ids, offsets)
        new = self._model(self.words(known))
        self._pool = grown(self._pool, self._pooled + len(new.ids) + INLINE_BYTES)
        ids = np.empty(room, self._dtype)
        self._pooled, used = _fill_holes(
            holes[:missed], *new, self._slots, self._pool, self._pooled, known_ids, ids, marks,
            offsets,
        )  # fmt: skip
        return done, Ids(ids[:used], offsets)
