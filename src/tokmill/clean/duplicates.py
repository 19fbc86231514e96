"""Find exact duplicates across shards, from hashes alone.

Each shard saves the 128-bit hashes of its rows, sorted. The hash space is cut into as many
partitions as the memory budget asks for; a task reads its slice of every shard and finds the
rows that are not the first with their hash. The cut does not change the answer.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import xxhash

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Work

HASHES = "hashes.bin"
ROWS, STARTS = "rows.bin", "starts.bin"  # the rows to drop, and where each shard's start in those
ENTRY = np.dtype([("high", "<u8"), ("low", "<u8"), ("row", "<u4")])
BYTES_PER_ROW = 100  # at the peak of a partition's task
MAX_PARTITION = 250_000_000  # bytes; more would be no quicker


def save_hashes(folder: Path, digests: bytes, rows: Array) -> None:
    """Save the hashes of some rows; `digests` has 16 bytes for every row of the shard."""
    entries = np.empty(len(rows), ENTRY)
    entries["high"], entries["low"] = np.frombuffer(digests, "<u8").reshape(-1, 2)[rows].T
    entries["row"] = rows
    write_array(folder / HASHES, entries[np.argsort(entries["high"], kind="stable")])


def hash_slice(path: Path, part: int, parts: int, kind: np.dtype = ENTRY) -> Array:
    """One partition of a file of entries that are sorted by `high`."""
    if not path.stat().st_size:
        return np.empty(0, kind)
    entries = np.memmap(path, kind, "r")
    start, stop = (
        bisect_left(entries["high"], (index << 64) // parts, key=int) for index in (part, part + 1)
    )
    return np.array(entries[start:stop])


def find_duplicates(
    folder: Path, hashes: list[Stored], part: int, parts: int, against: int | None
) -> None:
    """Write each shard's duplicate rows within one partition, and where each shard's start."""
    slices = [hash_slice(each.path, part, parts) for each in hashes]
    offsets = offsets_of([len(each) for each in slices])
    entries = np.concatenate(slices)
    del slices
    order = np.lexsort((entries["low"], entries["high"]))  # stable, so the first stays first
    high, low = entries["high"][order], entries["low"][order]
    is_repeat = np.append(False, (high[1:] == high[:-1]) & (low[1:] == low[:-1]))[: len(order)]
    if against is not None:
        originals = order[~is_repeat][np.cumsum(~is_repeat) - 1]
        is_repeat = (originals < offsets[against]) & (order >= offsets[against])
    repeats = np.sort(order[is_repeat])
    write_array(folder / ROWS, entries["row"][repeats])
    write_array(folder / STARTS, np.searchsorted(repeats, offsets).astype(np.int64))


@dataclass(frozen=True)
class Duplicates:
    """The rows of one shard that repeat an earlier row of the corpus."""

    partitions: Sequence[Path] = field(compare=False)
    shard: int = field(compare=False)
    hash: str  # of the rows, so a shard is written again only if its own duplicates change

    @classmethod
    def of(cls, partitions: Sequence[Path], shard: int) -> Self:
        return cls(partitions, shard, xxhash.xxh3_128_hexdigest(_rows(partitions, shard).tobytes()))

    def rows(self) -> Array:
        return _rows(self.partitions, self.shard)


def search(hashes: list[Stored], work: Work, against: int | None = None) -> list[Duplicates]:
    """For each shard, given what `save_hashes` wrote for it.

    With `against`, so many shards at the start stay whole. The others lose only copies of those.
    """
    parts = partitions(sum(each.path.stat().st_size for each in hashes) // ENTRY.itemsize)
    found = work.run(find_duplicates, [(hashes, part, parts, against) for part in range(parts)])
    folders = [saved.folder for saved in found]
    return [Duplicates.of(folders, shard) for shard in range(len(hashes))]


def originals(hashes: list[Stored], copies: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """For a few duplicates, each a shard and a row: the shard and row of the first like it."""
    wanted = np.empty(len(copies), ENTRY)
    for shard in {shard for shard, _ in copies}:
        entries = np.fromfile(hashes[shard].path, ENTRY)
        for at in (at for at, copy in enumerate(copies) if copy[0] == shard):
            [wanted[at]] = entries[entries["row"] == copies[at][1]]
    found: dict[int, tuple[int, int]] = {}
    for shard, each in enumerate(hashes):
        if len(found) == len(copies):
            break
        entries = np.fromfile(each.path, ENTRY)
        low, high = (
            entries["high"].searchsorted(wanted["high"], side) for side in ("left", "right")
        )
        for at in np.flatnonzero(high > low).tolist():
            alike = entries[low[at] : high[at]]
            if len(rows := alike["row"][alike["low"] == wanted["low"][at]]):
                found.setdefault(at, (shard, int(rows[0])))
    return [found[at] for at in range(len(copies))]


def partitions(entries: int) -> int:
    return 1 + entries * BYTES_PER_ROW // min(MAX_PARTITION, machine.memory_per_worker())


def _rows(partitions: Sequence[Path], shard: int) -> Array:
    found = [np.empty(0, np.uint32)]
    for folder in partitions:
        start, stop = read_range(folder / STARTS, np.int64, shard, shard + 2)
        found.append(read_range(folder / ROWS, np.uint32, start, stop))
    return np.sort(np.concatenate(found))
