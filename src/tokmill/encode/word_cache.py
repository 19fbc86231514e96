"""Encode each distinct word once: a table of words whose slots hold their ids.

Up to INLINE ids lie in NUMBER and VALUE, with their count plus one in the top byte. All are copied
out each time, and the count says how far to go on. More ids lie in `pool`: NUMBER says where, and
VALUE is minus their count.

A new word leaves a hole in the output. When a batch's new words are encoded, the holes are filled.
"""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array, grown
from tokmill.core.kernel import at, helper, kernel, load8, prefetch, store8
from tokmill.core.spans import Spans
from tokmill.encode.word_models import Ids, WordModel
from tokmill.words.table import BLOCK, NUMBER, VALUE, WordTable, find, prepare

INLINE = 4
COUNT_SHIFT = 56  # so ids have 24 bits
WORD, PLACE, SLOT, NEW = 0, 1, 2, 3  # columns of holes: which word, where, and which new word
BYTES_PER_WORD = 110  # in a table that is half way to doubling

_wide: Any = np.int64  # one integer type everywhere, so that each helper is compiled once


@kernel
def _look_up(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, text: Array,
    offsets: Array, size: int, pool: Array, ids: Array, places: Array, holes: Array,
) -> tuple[int, int]:  # fmt: skip
    """Returns the table's size, and the number of holes. `places` gets where each word starts."""
    known, used, missed = size, _wide(0), _wide(0)
    for block in range(0, len(starts), BLOCK):
        for index in range(prepare(data, starts, ends, block, slots, keys)):
            slot, size = find(data, starts, ends, block, index, keys, slots, text, offsets, size)
            number, value = at(slots, slot + NUMBER), at(slots, slot + VALUE)
            places[np.uint64(block + index)] = used
            if value > 0:
                store8(ids, used, number)
                store8(ids, used + 2, value & (1 << COUNT_SHIFT) - 1)
                used += (value >> COUNT_SHIFT) - 1
            elif value < 0:
                for each in range(0, -value, 2):
                    store8(ids, used + each, load8(pool, number + each))
                used -= value
            else:
                hole = np.uint64(missed)
                holes[hole, WORD], holes[hole, PLACE] = block + index, used
                holes[hole, SLOT], holes[hole, NEW] = slot, number - known
                missed += 1
    places[len(starts)] = used
    return size, missed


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
    done = used = mark = _wide(0)
    for hole in range(len(holes)):
        if hole + 8 < len(holes):
            prefetch(slots, holes[hole + 8, SLOT])
        while mark < len(marks) and at(marks, mark) <= holes[hole, WORD]:
            places[mark] += used - done
            mark += 1
        place, slot, new = _wide(holes[hole, PLACE]), holes[hole, SLOT], holes[hole, NEW]
        start, stop = at(new_offsets, new), at(new_offsets, new + 1)
        used, done = _copy(known_ids, done, place, ids, used), place
        first, used = used, _copy(new_ids, start, stop, ids, used)
        if at(slots, slot + VALUE):
            continue
        if stop - start <= INLINE:
            slots[slot + NUMBER] = load8(ids, first)
            rest = load8(ids, first + 2) & (1 << COUNT_SHIFT) - 1
            slots[slot + VALUE] = stop - start + 1 << COUNT_SHIFT | rest
        else:
            slots[slot + NUMBER], slots[slot + VALUE] = pooled, start - stop
            pooled = _copy(new_ids, start, stop, pool, pooled)
    for later in range(mark, len(marks)):
        places[later] += used - done
    return pooled, _copy(known_ids, done, len(known_ids), ids, used)


class WordCache(WordTable):
    def __init__(self, model: WordModel) -> None:
        super().__init__()
        self._model, self._pool, self._pooled = model, np.zeros(0, np.int32), 0

    @property
    def memory(self) -> int:
        return BYTES_PER_WORD * self.size + 2 * self.length + 8 * self._pooled

    def encode(self, words: Spans, marks: Array) -> Ids:
        """The ids of all words, and where those with the numbers `marks` start among them."""
        found, offsets, used = [], np.zeros(len(marks), np.int64), 0
        for start, arguments in self._batches(words):
            batch = Spans(*arguments[:3])
            first, last = marks.searchsorted([start, start + batch.size + 1])
            ids, places = self._encode_batch(batch, arguments, marks[first:last] - start)
            offsets[first:last] = places + used
            found.append(ids)
            used += len(ids)
        whole = found[0] if len(found) == 1 else np.concatenate([np.empty(0, np.int32), *found])
        return Ids(whole, offsets)

    def _encode_batch(self, words: Spans, arguments: Any, marks: Array) -> Ids:
        room, known = int(words.ends[-1] - words.starts[0]) + INLINE, self.size
        ids, places = np.empty(room, np.int32), np.empty(words.size + 1, np.int32)
        holes = np.empty((words.size, 4), np.int32)
        self.size, missed = _look_up(*arguments, self._pool, ids, places, holes)
        known_ids, offsets = ids[: places[-1]], places[marks].astype(np.int64)
        if not missed:
            return Ids(known_ids, offsets)
        new = self._model(self.words(known))
        self._pool = grown(self._pool, self._pooled + len(new.ids) + 1)
        ids = np.empty(room, np.int32)
        self._pooled, used = _fill_holes(
            holes[:missed], *new, self._slots, self._pool, self._pooled, known_ids, ids, marks,
            offsets,
        )  # fmt: skip
        return Ids(ids[:used], offsets)
