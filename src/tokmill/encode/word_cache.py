"""Encode each distinct word once, and gather the ids of a text from what is remembered."""

import numpy as np

from tokmill.core.arrays import Array, grown
from tokmill.core.kernel import at, kernel, prefetch
from tokmill.core.spans import Spans
from tokmill.encode.word_models import Ids, WordModel
from tokmill.words.table import WordTable

BYTES_PER_WORD = 75  # in the table at its emptiest


@kernel
def _remember(ids: Array, offsets: Array, entries: Array, pool: Array, used: int) -> int:
    """An entry is a word's only token; or minus where `pool` has its length and its tokens."""
    for word in range(len(offsets) - 1):
        start, end = at(offsets, word), at(offsets, word + 1)
        if end - start == 1:
            entries[word] = ids[start]
        else:
            entries[word], pool[used] = -used, end - start
            for index in range(start, end):
                pool[used + 1 + index - start] = ids[index]
            used += 1 + end - start
    return used


@kernel
def _gather(numbers: Array, entries: Array, pool: Array, ids: Array, offsets: Array) -> None:
    used = 0
    for word in range(len(numbers)):
        if word + 24 < len(numbers):
            prefetch(entries, at(numbers, word + 24))
            prefetch(pool, max(0, -at(entries, at(numbers, word + 12))))
        entry = at(entries, at(numbers, word))
        if entry >= 0:
            ids[np.uint64(used)] = entry
            used += 1
        else:
            for index in range(1 - entry, 1 - entry + at(pool, -entry)):
                ids[np.uint64(used)] = at(pool, index)
                used += 1
        offsets[np.uint64(word + 1)] = used


class WordCache:
    def __init__(self, model: WordModel) -> None:
        self.model, self.table = model, WordTable()
        self.entries, self.pool, self.used = np.zeros(0, np.int32), np.zeros(1, np.int32), 1

    @property
    def memory(self) -> int:
        return BYTES_PER_WORD * self.table.size + 2 * self.table.length + 8 * self.used

    def __call__(self, words: Spans) -> Ids:
        known = self.table.size
        numbers = self.table.number(words)
        if self.table.size > known:
            new = self.model(self.table.words(known))
            self.entries = grown(self.entries, self.table.size)
            self.pool = grown(self.pool, self.used + len(new.ids) + len(new.offsets))
            self.used = _remember(*new, self.entries[known:], self.pool, self.used)
        ids, offsets = np.empty(len(words.data), np.int32), np.empty(words.size + 1, np.int64)
        offsets[0] = 0
        _gather(numbers, self.entries, self.pool, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)
