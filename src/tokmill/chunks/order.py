"""The order of a split: which sequence comes where. No id moves until a shard gathers its own.

An order is a stream of arrays of ENTRY. To shuffle or to mix, each entry gets a key, and they come
in order of key. If they do not all fit in memory, the keys are drawn again for each share of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Block, Channels, copy_runs
from tokmill.core import machine
from tokmill.core.arrays import Array, mapped, offsets_of
from tokmill.core.work.keys import Stored
from tokmill.documents.sampling import seeded_hashes

ENTRY = np.dtype(
    [
        ("block", "<i4"),
        ("source", "<i4"),
        ("position", "<i8"),  # in the block
        ("length", "<i8"),
        ("document", "<i8"),
        ("key", "<u8"),
        ("start", "<i4"),  # in the sequence, if its first tokens went to an earlier shard
        ("part", "<i4"),  # of a mixture
    ]
)
RANGE_BYTES = 64_000_000  # of ids, in one range of keys


def most_entries() -> int:
    """To hold at once. Sorting makes a few copies."""
    return max(1, machine.memory() // (8 * ENTRY.itemsize))


def entries_of(block: Block) -> Array:
    sequences = block.sequences()
    entries = np.zeros(len(sequences), ENTRY)
    entries["block"], entries["length"] = block.number, np.diff(sequences["end"], prepend=0)
    entries["position"] = sequences["end"] - entries["length"]
    entries["document"] = sequences["number"] + np.int64(block.first_document)
    entries["source"] = np.array(block.sources)[sequences["label"]]
    return entries


def in_order(blocks: Sequence[Block]) -> Iterator[Array]:
    return (entries[entries["length"] > 0] for entries in map(entries_of, blocks))


def shuffled(blocks: Sequence[Block], channels: Channels, seed: int) -> Iterator[Array]:
    """The sequences of one document stay together."""

    def draw() -> Iterator[Array]:
        for entries in in_order(blocks):
            entries["key"] = seeded_hashes(entries["document"], seed)
            yield entries

    count, length = sum(each.size for each in blocks), sum(each.length for each in blocks)
    for entries in key_ranges(draw, count, length, channels):
        yield entries[np.argsort(entries["key"], kind="stable")]


def key_ranges(
    draw: Callable[[], Iterable[Array]], count: int, length: int, channels: Channels
) -> Iterator[Array]:
    """`count` entries with `length` tokens, a range of keys at a time, and within that as drawn."""
    ranges = 1 + length * sum(np.dtype(each).itemsize for each in channels.values()) // RANGE_BYTES
    lows = np.array([(each << 64) // ranges for each in range(1, ranges)], np.uint64)
    step = max(1, ranges * most_entries() // max(1, count))
    for first in range(0, ranges if count else 0, step):
        held, places = [], []
        for entries in draw():
            own = lows.searchsorted(entries["key"], "right")
            held.append(entries[wanted := (first <= own) & (own < first + step)])
            places.append(own[wanted])
        entries, order = (
            np.concatenate(held),
            np.argsort(own := np.concatenate(places), kind="stable"),
        )
        for rows in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            yield entries[rows]


def cut(order: Iterable[Array], size: int, cost: Callable[[Array], Array]) -> Iterator[Array]:
    """The entries of each shard: those that start within one stretch of `size`, by their cost."""
    held: list[Array] = []
    spent, current = 0, 0
    for entries in filter(len, order):
        before = spent + offsets_of(cost(entries))
        numbers, firsts = np.unique(before[:-1] // size, return_index=True)
        for number, part in zip(numbers.tolist(), np.split(entries, firsts[1:]), strict=True):
            if number != current and held:
                yield np.concatenate(held)
                held = []
            held.append(part)
            current = number
        spent = int(before[-1])
    if held:
        yield np.concatenate(held)


class Contents(NamedTuple):
    """What one shard is made of."""

    entries: Array
    first_block: int
    blocks: list[Stored]  # from that one on, at least as far as the entries need

    @property
    def offsets(self) -> Array:
        return offsets_of(self.entries["length"])

    def gather(self, channels: Channels) -> dict[str, Array]:
        """By channel, the entries' values end to end."""
        entries, places = self.entries, self.offsets
        values = {name: np.empty(places[-1], dtype) for name, dtype in channels.items()}
        if not values:
            return values
        order = np.argsort(entries["block"], kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(entries["block"][order])) + 1):
            folder = self.blocks[entries["block"][rows[0]] - self.first_block].path
            starts, lengths = entries["position"][rows], entries["length"][rows]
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
