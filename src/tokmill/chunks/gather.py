"""Fetch the values of some entries from their blocks, for the shards that one task writes.

With a shuffle or a mixture, every task needs a little of every block. So that the files opened do
not grow with the square of the corpus, a task writes several shards. If there are still too many
blocks, groups of them are first copied into piles, in the order of the shards; and groups of piles
again, until each task reads from a few. A pile is laid out as a block, and is deleted after use.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Channels, copy_runs
from tokmill.core.arrays import Array, batches, by_value, mapped, offsets_of, write_array
from tokmill.core.work.saved import Calls, Work

GROUP = 12  # blocks to a pile; and a task gathers as much as they hold
MOST_SOURCES = 64  # that a task reads from


class Gathered(NamedTuple):
    """What one shard is made of."""

    entries: Array
    values: dict[str, Array]  # by channel, the entries' values end to end

    @property
    def offsets(self) -> Array:
        return offsets_of(self.entries["length"])


class Places(NamedTuple):
    """Where the values of some entries lie."""

    folders: dict[int, Path]  # of blocks, or of piles
    homes: Array  # each entry's key in those
    positions: Array

    @classmethod
    def of(cls, folders: Sequence[Path] | Mapping[int, Path], homes: Array, at: Array) -> "Places":
        return cls({each: folders[each] for each in {*homes.tolist()}}, homes, at)


@dataclass(frozen=True)
class Contents:
    entries: Array
    counts: list[int]  # how many of them go to each shard
    channels: Channels  # that are read
    hash: str  # of the blocks, if any is
    places: Places = field(compare=False)

    def shards(self, folder: Path) -> Iterator[tuple[Path, Gathered]]:
        """Each with a new folder, which is named for its number."""
        values, offsets = self.gather(), offsets_of(self.entries["length"])
        for number, (start, stop) in enumerate(pairwise(offsets_of(self.counts))):
            (own := folder / str(number)).mkdir()
            cut = {name: each[offsets[start] : offsets[stop]] for name, each in values.items()}
            yield own, Gathered(self.entries[start:stop], cut)

    def gather(self) -> dict[str, Array]:
        (folders, homes, positions), places = self.places, offsets_of(self.entries["length"])
        values = {name: np.empty(places[-1], dtype) for name, dtype in self.channels.items()}
        for rows in by_value(homes) if values else ():
            folder, starts, lengths = (
                folders[homes[rows[0]]],
                positions[rows],
                self.entries["length"][rows],
            )
            is_one_run = np.ptp(starts - places[rows]) == 0 and rows[-1] - rows[0] < len(rows)
            for name, target in values.items():
                if is_one_run:
                    with (folder / f"{name}.bin").open("rb") as stream:
                        stream.seek(starts[0] * target.itemsize)
                        stream.readinto(target[places[rows[0]] : places[rows[-1] + 1]].data)
                else:
                    source = np.frombuffer(mapped(folder / f"{name}.bin")[0], np.uint8)
                    copy_runs(source.view(target.dtype), starts, target, places[rows], lengths)
        return values


def copy_pile(folder: Path, contents: Contents) -> None:
    for name, values in contents.gather().items():
        write_array(folder / f"{name}.bin", values)


def _piled(every: list[Contents], size: int, work: Work) -> list[Contents]:
    entries = np.concatenate([each.entries for each in every])
    folders = {home: path for each in every for home, path in each.places.folders.items()}
    homes, positions = entries["block"].copy(), entries["position"].copy()
    groups, piles = np.unique(homes, return_inverse=True)[1], set[Path]()

    def contents(rows: Array | slice, counts: list[int]) -> Contents:
        places = Places.of(folders, homes[rows], positions[rows])
        return replace(every[0], entries=entries[rows], counts=counts, places=places)

    while groups.max() >= MOST_SOURCES:
        groups //= GROUP
        parts = []
        for rows in by_value(groups):
            offsets = offsets_of(entries["length"][rows])
            even = offsets[-1] // max(1, round(offsets[-1] / size)) + 1
            parts += [rows[start:stop] for start, stop in batches(offsets, even)]
        saved = work.run(copy_pile, [(contents(rows, []),) for rows in parts])
        folders = {number: each.folder for number, each in enumerate(saved)}
        for older in piles - (piles := {*folders.values()}):
            shutil.rmtree(older)
        for number, rows in enumerate(parts):
            homes[rows], positions[rows] = number, offsets_of(entries["length"][rows])[:-1]
    edges = pairwise(offsets_of([len(each.entries) for each in every]))
    return [contents(slice(*own), each.counts) for each, own in zip(every, edges, strict=True)]


@contextmanager
def through_piles(calls: Calls, size: int, work: Work) -> Iterator[Calls]:
    """The same calls, whose `Contents` each read from a few files. A pile has `size` tokens."""
    with work.scratch() as scratch:
        every: list[Contents] = [call[0] for call in calls]
        if any(len(each.places.folders) > MOST_SOURCES for each in every):
            every = _piled(every, size, scratch)
        yield [(each, *call[1:]) for each, call in zip(every, calls, strict=True)]
