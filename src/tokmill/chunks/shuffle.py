"""Shuffle documents over a whole corpus, in bounded memory.

Each document gets a key from the seed and its number, and the result is all documents in order
of key. One task sorts each block by key; another collects a range of keys from every block.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tokmill.chunks.blocks import Block, BlockSlice, Channels, Filled, Sequences, load, read_spans
from tokmill.chunks.rows import RowFigures
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.work.saved import Work


def _scramble(values: Array) -> Array:
    """SplitMix64's finaliser. It is one-to-one, so no two documents tie."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values


def seeded_hashes(numbers: Array, seed: int) -> Array:
    """Our own, since NumPy's generators may give other numbers in another version."""
    start = _scramble(np.array([seed + 1], np.uint64))
    return _scramble(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + start)


RANGE_BYTES = 64_000_000
KEYS = "keys.bin"


def _write_sorted(folder: Path, documents: Sequences, seed: int) -> Filled:
    documents = documents.reordered(
        np.argsort(seeded_hashes(documents.numbers, seed), kind="stable")
    )
    documents.write(folder)
    write_array(folder / KEYS, seeded_hashes(documents.numbers, seed))
    return Filled(int(documents.offsets[-1]), RowFigures())


def sort_block(folder: Path, block: Block, channels: Channels, seed: int) -> Filled:
    return _write_sorted(
        folder, load([BlockSlice(block, 0, block.length)], channels, whole=True), seed
    )


def key_range(
    blocks: Sequence[Block], channels: Channels, part: int, parts: int
) -> tuple[Sequences, list[tuple[int, int]]]:
    """From blocks that are sorted by key: the documents of one range, and where each has them."""
    low = np.uint64((part << 64) // parts)
    high = np.uint64(((part + 1) << 64) // parts - 1)  # inclusive, since 2 ** 64 would not fit
    spans, lengths, numbers, places = [], [], [], []
    for block in blocks:
        keys = np.memmap(block.folder / KEYS, np.uint64, "r")
        first, last = int(keys.searchsorted(low)), int(keys.searchsorted(high, "right"))
        offsets = read_range(block.folder / "offsets.bin", np.int64, first, last + 1)
        spans.append((block.folder, offsets[0], offsets[-1]))
        lengths.append(np.diff(offsets))
        numbers.append(block.numbers(first, last))
        places.append((first, last))
    offsets = offsets_of(np.concatenate(lengths))
    return Sequences(read_spans(spans, channels), offsets, np.concatenate(numbers)), places


def range_count(blocks: Sequence[Block], channels: Channels) -> int:
    width = sum(np.dtype(dtype).itemsize for dtype in channels.values())
    return 1 + sum(each.length for each in blocks) * width // RANGE_BYTES


def collect_keys(
    folder: Path, blocks: Sequence[Block], channels: Channels, seed: int, part: int, parts: int
) -> Filled:
    return _write_sorted(folder, key_range(blocks, channels, part, parts)[0], seed)


def shuffled(blocks: Sequence[Block], channels: Channels, seed: int, work: Work) -> list[Block]:
    calls = [(each, channels, seed) for each in blocks if each.length]
    if not (ordered := [Block.of(saved) for saved in work.run(sort_block, calls)]):
        return []
    parts = range_count(ordered, channels)
    ranges = [(ordered, channels, seed, part, parts) for part in range(parts)]
    return [Block.of(saved) for saved in work.run(collect_keys, ranges)]
