"""The order of a split: which sequence comes where. No id moves until a shard gathers its own.

An order is a stream of arrays of ENTRY. To shuffle or to mix, each entry gets a key, and they come
in order of key. If they do not all fit in memory, they wait in a temporary file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np

from tokmill.chunks.blocks import Block, Channels
from tokmill.core import machine
from tokmill.core.arrays import Array, by_value, offsets_of
from tokmill.core.files import writing_to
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
T = TypeVar("T")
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


def shuffled(
    blocks: Sequence[Block], channels: Channels, seed: int, scratch: Path
) -> Iterator[Array]:
    """The sequences of one document stay together."""

    def draw() -> Iterator[Array]:
        for entries in in_order(blocks):
            entries["key"] = seeded_hashes(entries["document"], seed)
            yield entries

    count, length = sum(each.size for each in blocks), sum(each.length for each in blocks)
    for entries in key_ranges(draw(), count, length, channels, scratch):
        yield entries[np.argsort(entries["key"], kind="stable")]


def key_ranges(
    drawn: Iterable[Array], count: int, length: int, channels: Channels, scratch: Path
) -> Iterator[Array]:
    """`count` entries with `length` tokens, a range of keys at a time, and within that as drawn."""
    ranges = 1 + length * sum(np.dtype(each).itemsize for each in channels.values()) // RANGE_BYTES
    lows = np.array([(each << 64) // ranges for each in range(1, ranges)], np.uint64)
    step = max(1, ranges * most_entries() // max(1, count))
    if step < ranges:
        shares = _spilled(
            drawn, lambda entries: lows.searchsorted(entries["key"], "right") // step, scratch
        )
    else:
        shares = iter([np.concatenate([np.empty(0, ENTRY), *drawn])])
    for entries in filter(len, shares):
        yield from (entries[rows] for rows in by_value(lows.searchsorted(entries["key"], "right")))


def _spilled(
    drawn: Iterable[Array], share_of: Callable[[Array], Array], scratch: Path
) -> Iterator[Array]:
    """The entries of one share after the other, each as drawn, by way of a file."""
    places = defaultdict(list)  # by share: the start and the size of each of its stretches
    with writing_to(scratch), TemporaryFile(dir=scratch) as file:
        for some in grouped(drawn, len, most_entries()):
            shares = share_of(entries := np.concatenate(some))
            for rows in filter(len, by_value(shares)):
                places[shares[rows[0]]].append((file.tell(), file.write(entries[rows].tobytes())))

        def read(start: int, size: int) -> bytes:
            file.seek(start)
            return file.read(size)

        for share in sorted(places):
            yield np.frombuffer(b"".join(read(*each) for each in places[share]), ENTRY)


def grouped(items: Iterable[T], size_of: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """
    >>> [*grouped(["ab", "c", "def", "g"], len, 3)]
    [['ab', 'c'], ['def'], ['g']]
    """
    held, size = list[T](), 0
    for item in items:
        held.append(item)
        if (size := size + size_of(item)) >= least:
            yield held
            held, size = [], 0
    if held:
        yield held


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
