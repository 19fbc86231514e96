"""Find exact duplicates across shards, from hashes alone.

Each shard saves the 128-bit hashes of its rows, sorted. The hash space is cut into as many
partitions as the memory budget asks for; a task reads its slice of every shard and finds the
rows that are not the first with their hash. The cut does not change the answer.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.files import digest
from tokmill.core.manifest import Json
from tokmill.core.work import Job, Saved, Work

HASHES = "hashes.bin"
ENTRY = np.dtype([("high", "<u8"), ("low", "<u8"), ("row", "<u4")])
BYTES_PER_ROW = 100  # at the peak of a partition's task
MAX_PARTITION = 250_000_000  # bytes; more would be no quicker


def save_hashes(folder: Path, digests: bytes, rows: Array) -> None:
    """Save the hashes of some rows; `digests` has 16 bytes for every row of the shard."""
    entries = np.empty(len(rows), ENTRY)
    entries["high"], entries["low"] = np.frombuffer(digests, "<u8").reshape(-1, 2)[rows].T
    entries["row"] = rows
    write_array(folder / HASHES, entries[np.argsort(entries["high"], kind="stable")])


def _slice(path: Path, part: int, parts: int) -> Array:
    if not path.stat().st_size:
        return np.empty(0, ENTRY)
    from bisect import bisect_left

    entries = np.memmap(path, ENTRY, "r")
    start, stop = (
        bisect_left(entries["high"], (index << 64) // parts, key=int) for index in (part, part + 1)
    )
    return np.array(entries[start:stop])


def find_duplicates(folder: Path, shards: Sequence[Path], part: int, parts: int) -> Json:
    """Write each shard's duplicate rows within one partition, and where each shard's start."""
    slices = [_slice(path, part, parts) for path in shards]
    offsets = offsets_of([len(each) for each in slices])
    entries = np.concatenate(slices)
    del slices
    order = np.lexsort((entries["low"], entries["high"]))  # stable, so the first stays first
    high, low = entries["high"][order], entries["low"][order]
    repeats = np.sort(order[1:][(high[1:] == high[:-1]) & (low[1:] == low[:-1])])
    write_array(folder / "rows.bin", entries["row"][repeats])
    write_array(folder / "starts.bin", np.searchsorted(repeats, offsets).astype(np.int64))
    return {"duplicates": len(repeats)}


def partitions(judged: Sequence[Saved], work: Work) -> list[Path]:
    """Search all shards, and return the folders that `duplicate_rows` reads."""
    rows = sum(each.files[HASHES]["size"] for each in judged) // ENTRY.itemsize
    parts = 1 + rows * BYTES_PER_ROW // min(MAX_PARTITION, machine.memory_per_worker())
    content = digest([each.files[HASHES]["hash"] for each in judged])
    paths = [each.folder / HASHES for each in judged]
    jobs = [Job((content, part, parts), (paths, part, parts)) for part in range(parts)]
    return [saved.folder for saved in work.run(find_duplicates, jobs)]


def duplicate_rows(folders: Sequence[Path], shard: int) -> Array:
    found = [np.empty(0, np.uint32)]
    for folder in folders:
        start, stop = read_range(folder / "starts.bin", np.int64, shard, shard + 2)
        found.append(read_range(folder / "rows.bin", np.uint32, start, stop))
    return np.sort(np.concatenate(found))
