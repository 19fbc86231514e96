"""Files of entries in order of a hash, and how the search of a whole corpus reads them.

An entry has the field `high`, which is its hash, and may have `number`. That counts from 0 in its
own file, and from the start of the corpus once it is read in a partition.
"""

import shutil
from bisect import bisect_left
from pathlib import Path
from typing import Any

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, mapped, write_array
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Work
from tokmill.core.work.tree import MERGED, Node, Partition, of_size, reduced

Fields = tuple[tuple[str, str], ...]  # of an entry: each one's name and type
MAX_PARTITION = 50_000_000  # bytes of entries; more would be no quicker
COPIES = 5  # of those, at the peak of a task


def entry(fields: Fields) -> np.dtype:
    return np.dtype([*fields])


def write_sorted(path: Path, entries: Array) -> None:
    write_array(path, entries[np.argsort(entries["high"], kind="stable")])


def read_partition(partition: Partition, fields: Fields) -> Array:
    """Entries with equal hashes stand in the corpus's order."""
    keys, found = partition.keys(1 << 64), [np.empty(0, kind := entry(fields))]
    for file, first in partition.sources:
        entries: Any = np.frombuffer(mapped(file.path)[0], kind)
        start, stop = (bisect_left(entries["high"], at, key=int) for at in (keys.start, keys.stop))
        found.append(entries[start:stop].copy())
        if first:
            found[-1]["number"] += first
    return np.concatenate(found)


def merge_hashes(folder: Path, partition: Partition, fields: Fields) -> None:
    write_sorted(folder / MERGED, read_partition(partition, fields))


def partition_size() -> int:
    return min(MAX_PARTITION, machine.memory_per_worker() // COPIES)


def partitioned(
    shards: list[Node], fields: Fields, work: Work, size: int | None = None
) -> list[Partition]:
    """All their entries, in partitions that fit in memory, or that have about `size` bytes."""
    nodes = reduced(shards, merge_hashes, (fields,), partition_size(), work)
    return of_size(nodes, size or partition_size())


def concatenate(folder: Path, files: list[Stored]) -> None:
    with (folder / MERGED).open("wb") as whole:
        for each in files:
            with each.path.open("rb") as part:
                shutil.copyfileobj(part, whole)
