"""Draw a mixture from encoded documents, so that every prefix of it has the shares.

Each part of the mixture is a stream: whole passes over its documents, and then a seeded choice of
them. A document's key is how far along its stream it lies, from 0 to 1, so in order of key all
streams advance together. As in a shuffle, one task sorts what a block gives by key, and another
collects a range of keys from every block. The coordinator holds one block's lengths at a time.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Block, BlockSlice, Channels, Filled, load
from tokmill.chunks.rows import Portion, RowFigures
from tokmill.chunks.settings import Mixture
from tokmill.chunks.shuffle import KEYS, key_range, range_count, seeded_hashes
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Work
from tokmill.documents.shards import Shard

LABELS = "labels.bin"


class Sourced(NamedTuple):
    block: Block
    names: list[str]
    labels: Stored | None  # each sequence's place among the names, if there are several

    def places(self) -> Array:
        if self.labels is None:
            return np.zeros(len(self.block.offsets()) - 1, np.int32)
        return np.fromfile(self.labels.path, np.int32)

    def tokens(self) -> Array:
        """Of each sequence. For `format: text` a block holds bytes, and where tokens end."""
        offsets, ends = self.block.offsets(), self.block.folder / "token_ends.bin"
        return np.diff(
            offsets_of(np.fromfile(ends, np.uint8))[offsets] if ends.exists() else offsets
        )

    def portions(self, chosen: Array | slice = slice(None)) -> dict[str, Portion]:
        """Of some of its sequences, which may repeat."""
        places, tokens = self.places()[chosen], self.tokens()[chosen]
        counts, sums = (np.bincount(places, each, len(self.names)) for each in (None, tokens))
        return {
            name: Portion(int(counts[index]), int(sums[index]))
            for index, name in enumerate(self.names)
        }


def label_block(folder: Path, shard: Shard, block: Block) -> None:
    rows = block.numbers(0, len(block.offsets()) - 1)
    write_array(folder / LABELS, shard.label_numbers()[rows].astype(np.int32))


def with_sources(shards: Sequence[Shard], blocks: Sequence[Block], work: Work) -> list[Sourced]:
    pairs = [*zip(shards, blocks, strict=True)]
    calls = [
        (shard, each._replace(first_number=0)) for shard, each in pairs if len(shard.by_label) > 1
    ]
    saved = iter(work.run(label_block, calls))
    return [
        Sourced(
            block,
            [*shard.by_label],
            next(saved).stored(LABELS) if len(shard.by_label) > 1 else None,
        )
        for shard, block in pairs
    ]


PARTS = "parts.bin"  # beside the keys: the number of each document's part
FILLERS = 20  # the most documents that are picked for their size, to come close to a quota
# Its multiples spread evenly. With no turn, blocks of one document would all have the key 1/2.
GOLDEN = (5**0.5 - 1) / 2


class Run(NamedTuple):
    """What one block gives to one pass of one stream."""

    part: int
    labels: list[int]  # of the block
    seed: int
    room: int  # the most tokens
    shuffle: bool
    start: float = 0  # the key of its first token
    step: float = 0  # and of each further one
    turn: float = 0  # the share of its length by which its keys are moved round


def _chosen(source: Sourced, run: Run) -> tuple[Array, Array]:
    """A run's sequences, in its order, and their lengths."""
    lengths = source.tokens()
    rows = np.flatnonzero(np.isin(source.places(), run.labels) & (lengths > 0))
    rows = rows[
        np.argsort(seeded_hashes(rows + source.block.first_number, run.seed), kind="stable")
    ]
    fitting = int(np.searchsorted(np.cumsum(lengths[rows]), run.room, "right"))
    chosen, rest = rows[:fitting], rows[fitting:]
    room = run.room - lengths[chosen].sum()
    for _ in range(FILLERS):
        if not len(rest := rest[lengths[rest] <= room]):
            break
        chosen, room, rest = np.append(chosen, rest[0]), room - lengths[rest[0]], rest[1:]
    if run.shuffle:  # afresh, or the fillers would come last
        chosen = chosen[np.argsort(seeded_hashes(chosen, run.seed + 1), kind="stable")]
    else:
        chosen = np.sort(chosen)
    return chosen, lengths[chosen]


def _stream(
    sources: Sequence[Sourced], labels: list[list[int]], part: int, quota: int, seed: int | None
) -> list[list[Run]]:
    """For each block, its runs. `labels` has those of each block that belong to the part."""
    pairs = [*zip(sources, labels, strict=True)]
    sizes = [
        int(each.tokens()[np.isin(each.places(), own)].sum()) if own else 0 for each, own in pairs
    ]
    passes, rest = divmod(quota, sum(sizes))
    lengths = [sizes] * passes

    def run(block: int, number: int, room: int) -> Run:
        return Run(
            part, labels[block], ((seed or 0) << 20) % 2**63 + 2 * number, room, seed is not None
        )

    rooms, taken, seen, spent, total = [], [], 0, 0, sum(sizes)
    for block, size in enumerate(sizes):  # what one block leaves of its share, the next may take
        seen += size
        rooms.append(rest * seen // total - spent)
        taken.append(
            int(_chosen(sources[block], run(block, passes, rooms[-1]))[1].sum()) if size else 0
        )
        spent += taken[-1]
    lengths.append(taken)
    runs: list[list[Run]] = [[] for _ in sources]
    whole, before = sum(map(sum, lengths)), 0
    for number, of_pass in enumerate(lengths):
        first, length = before, sum(of_pass)
        for nth, block in enumerate(np.flatnonzero(of_pass).tolist()):
            start, step, turn = before, 1.0, 0.0
            if seed is not None:  # each block is spread over the whole pass
                start, step, turn = first, length / of_pass[block], nth * GOLDEN % 1
            own = run(block, number, rooms[block] if number == passes else sizes[block])
            runs[block].append(own._replace(start=start / whole, step=step / whole, turn=turn))
            before += of_pass[block]
    return runs


def _middles(lengths: Array) -> Array:
    middles: Array = np.cumsum(lengths) - lengths / 2
    return middles


def _keys(run: Run, lengths: Array) -> Array:
    total = lengths.sum()
    keys: Array = run.start + run.step * ((_middles(lengths) + run.turn * total) % total)
    return keys


def draw_block(folder: Path, source: Sourced, runs: list[Run], channels: Channels) -> Filled:
    drawn = [_chosen(source, run) for run in runs]
    rows = np.concatenate([chosen for chosen, _ in drawn])
    keys = np.concatenate(
        [_keys(run, lengths) for run, (_, lengths) in zip(runs, drawn, strict=True)]
    )
    parts = np.repeat([run.part for run in runs], [len(chosen) for chosen, _ in drawn])
    order, block = np.argsort(keys, kind="stable"), source.block
    documents = load([BlockSlice(block, 0, block.length)], channels, whole=True).reordered(
        rows[order]
    )
    documents.write(folder)
    write_array(folder / KEYS, (keys[order].clip(max=1 - 2**-53) * 2.0**64).astype(np.uint64))
    write_array(folder / PARTS, parts[order].astype(np.int32))
    return Filled(int(documents.offsets[-1]), RowFigures(), by_source=source.portions(rows))


def interleave(
    folder: Path, blocks: Sequence[Block], channels: Channels, part: int, parts: int
) -> Filled:
    """Within the range, each part's documents are spread evenly by their own lengths."""
    documents, places = key_range(blocks, channels, part, parts)
    keys, owners = (
        np.concatenate(
            [
                read_range(each.folder / name, kind, *at)
                for each, at in zip(blocks, places, strict=True)
            ]
        )
        for name, kind in ((KEYS, np.uint64), (PARTS, np.int32))
    )
    order, along = np.argsort(keys, kind="stable"), np.empty(len(keys))
    for owner in np.unique(owners):
        lengths = documents.lengths[own := order[owners[order] == owner]]
        along[own] = _middles(lengths) / lengths.sum()
    documents.reordered(np.argsort(along, kind="stable")).write(folder)
    return Filled(int(documents.offsets[-1]), RowFigures())


def mixed(
    sources: Sequence[Sourced], mixture: Mixture, quotas: dict[str, int], channels: Channels,
    seed: int | None, work: Work,
) -> tuple[list[Block], list[dict[str, Portion]]]:  # fmt: skip
    """The mixture's blocks, and what was drawn from the sources. With no `seed`, in their order."""
    runs: list[list[Run]] = [[] for _ in sources]
    for number, (part, quota) in enumerate(quotas.items()):
        labels = [
            [index for index, name in enumerate(each.names) if mixture.part_of(name) == part]
            for each in sources
        ]
        for own, more in zip(runs, _stream(sources, labels, number, quota, seed), strict=True):
            own += more
    calls = [(each, own, channels) for each, own in zip(sources, runs, strict=True) if own]
    drawn = work.run(draw_block, calls)
    blocks = [Block.of(saved) for saved in drawn]
    parts = range_count(blocks, channels) if blocks else 0
    ranges = [(blocks, channels, part, parts) for part in range(parts)]
    portions = [saved.result.by_source or {} for saved in drawn]
    return [Block.of(saved) for saved in work.run(interleave, ranges)], portions
