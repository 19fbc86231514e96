"""`format: indexed`: the blocks as they are, and for each row where in them its segments lie.

ids/train-00007.bin         the ids of block 7, end to end; masks/ is laid out alike
sequences/train-00007.bin   a SEQUENCE for each document there
train-00000.index           uint32: the number of rows; the number of each row's first segment,
                            and of all segments; then each segment's block, position and length
"""

from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tokmill.chunks.rows import SEGMENT, IndexedBlock
from tokmill.core.arrays import Array, offsets_of, write_array

FOLDERS = {"ids": "ids", "mask": "masks", "sequences": "sequences"}  # by a block's file
MAX_BLOCK = 2**32 - 1  # tokens


def block_file(name: str, split: str, number: int) -> str:
    return f"{FOLDERS[name]}/{split}-{number:05d}.bin"


def write_index(stem: Path, segments: Array, blocks: Array, positions: Array) -> None:
    firsts = offsets_of(np.bincount(segments["row"]))
    parts = [len(firsts) - 1], firsts, np.column_stack([blocks, positions, segments["length"]])
    write_array(stem.with_suffix(".index"), *(np.array(each, "<u4") for each in parts))


class IndexedShard:
    def __init__(
        self,
        index: memoryview,
        read: Callable[[str, int], Array],
        blocks: dict[int, IndexedBlock],
        has_mask: bool,
    ) -> None:
        """`read` gives one of a block's files."""
        self.index, self.read, self.blocks = index.cast("I"), read, blocks
        self.channels = ("ids", "mask") if has_mask else ("ids",)

    def _places(self, row: int) -> list[tuple[int, int, int]]:
        index, table = self.index, self.index[0] + 2
        numbers = iter(index[table + 3 * index[row + 1] : table + 3 * index[row + 2]])
        return [*zip(numbers, numbers, numbers, strict=True)]

    def stored(self, row: int) -> tuple[dict[str, Array], int]:
        places, read = self._places(row), self.read
        values = {
            name: np.concatenate([read(name, block)[at : at + n] for block, at, n in places])
            for name in self.channels
        }
        return values, len(values["ids"])

    def segments(self, row: int) -> Array:
        found, column = [], 0
        for number, position, length in self._places(row):
            block, sequences = self.blocks[number], self.read("sequences", number)
            at = bisect_right(ends := sequences["end"], position)
            _, document, label = sequences[at].item()
            start = position - (ends[at - 1] if at else 0)
            document += block.first_document
            found.append((row, column, length, start, document, block.sources[label]))
            column += length
        return np.array(found, SEGMENT)
