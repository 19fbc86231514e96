"""The ids of some words or texts, and the type of a function that gives them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Spans


class Ids(NamedTuple):
    """Item `i` has `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array

    @classmethod
    def from_lists(cls, lists: list[list[int]]) -> "Ids":
        ids = np.array([each for row in lists for each in row], np.int32)
        return cls(ids, offsets_of([*map(len, lists)]))

    def to_lists(self) -> list[list[int]]:
        ids, edges = self.ids.tolist(), self.offsets.tolist()
        return [ids[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


WordModel = Callable[[Spans], Ids]  # safe to share between threads


def room_for_ids(words: Spans) -> tuple[Array, Array]:
    return np.empty(len(words.data) + 1, np.int32), np.zeros(words.size + 1, np.int64)
