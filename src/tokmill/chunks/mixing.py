"""Draw a mixture from encoded documents, so that every prefix of it has the shares.

Each part of the mixture is a stream: whole passes over its documents, and then a seeded choice of
them. A document's key is how far along its stream it lies, from 0 to 1, so in order of key all
streams advance together. Pass `n` takes the documents that have come at most `n` times, so a later
phase first ends the pass that an earlier one began.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Block, Channels
from tokmill.chunks.order import entries_of, key_ranges
from tokmill.chunks.quotas import Mixture
from tokmill.core.arrays import Array
from tokmill.documents.sampling import seeded_hashes

FILLERS = 20  # the most documents that are picked for their size, to come close to a quota
# Its multiples spread evenly. With no turn, blocks of one document would all have the key 1/2.
GOLDEN = (5**0.5 - 1) / 2


class Run(NamedTuple):
    """What one block gives to one pass of one stream."""

    part: int
    number: int  # of the pass
    room: int  # the most tokens
    tokens: int
    size: int  # its sequences
    start: float = 0  # the key of its first token
    step: float = 0  # and of each further one
    turn: float = 0  # the share of its length by which its keys are moved round


def _middles(lengths: Array) -> Array:
    middles: Array = np.cumsum(lengths) - lengths / 2
    return middles


class Mixer:
    """Draws one phase after the other. With no `seed`, each source keeps its order."""

    def __init__(
        self, blocks: Sequence[Block], labels: list[str], channels: Channels, seed: int | None
    ) -> None:
        self.blocks, self.labels, self.channels, self.seed = blocks, labels, channels, seed
        self.parts = np.empty(0, int)  # by label: its part of the phase that is being drawn, or -1
        self.times = [np.zeros(each.size, np.uint8) for each in blocks]  # each sequence has come

    def order(self, mixture: Mixture, quotas: dict[str, int], scratch: Path) -> Iterator[Array]:
        numbers = {part: number for number, part in enumerate(quotas)}
        self.parts = np.array([numbers.get(mixture.part_of(each), -1) for each in self.labels])
        runs: list[list[Run]] = [[] for _ in self.blocks]
        for part, quota in enumerate(quotas.values()):
            for block, run in self._stream(part, quota):
                runs[block].append(run)
        after = list(self.times)

        def draw() -> Iterator[Array]:
            for block, own in zip(self.blocks, runs, strict=True):
                if own:
                    entries, rows = self._draw(block, own)
                    drawn = np.bincount(rows, minlength=block.size).astype(np.uint8)
                    after[block.number] = self.times[block.number] + drawn
                    yield entries

        every = [run for own in runs for run in own]
        size, tokens = sum(run.size for run in every), sum(run.tokens for run in every)
        for entries in key_ranges(draw(), size, tokens, self.channels, scratch):
            # Within a range, each part's documents are spread evenly by their own lengths.
            order, along = np.argsort(entries["key"], kind="stable"), np.empty(len(entries))
            for part in np.unique(parts := entries["part"][order]):
                lengths = entries["length"][rows := order[parts == part]]
                along[rows] = _middles(lengths) / lengths.sum()
            yield entries[np.argsort(along, kind="stable")]
        self.times = after

    def _entries(self, block: Block) -> Array:
        entries = entries_of(block)
        entries["part"] = np.where(entries["length"] > 0, self.parts[entries["source"]], -1)
        return entries

    def _chosen(self, block: Block, entries: Array, part: int, number: int, room: int) -> Array:
        """A run's sequences, in its order."""
        lengths, seed = entries["length"], ((self.seed or 0) << 20) % 2**63 + 2 * number
        rows = np.flatnonzero((entries["part"] == part) & (self.times[block.number] <= number))
        rows = rows[np.argsort(seeded_hashes(rows + block.first_document, seed), kind="stable")]
        fitting = int(np.searchsorted(np.cumsum(lengths[rows]), room, "right"))
        chosen, rest = rows[:fitting], rows[fitting:]
        room -= lengths[chosen].sum()
        for _ in range(FILLERS):
            if not len(rest := rest[lengths[rest] <= room]):
                break
            chosen, room, rest = np.append(chosen, rest[0]), room - lengths[rest[0]], rest[1:]
        if self.seed is None:
            return np.sort(chosen)
        # Afresh, or the fillers would come last.
        return chosen[np.argsort(seeded_hashes(chosen, seed + 1), kind="stable")]

    def _passes(self, part: int, quota: int) -> Iterator[dict[int, Run]]:
        """For each pass, the runs by block."""
        sizes = {}  # by block and pass: the tokens and the sequences that may come
        for block in (each for each in self.blocks if part in self.parts[each.sources]):
            entries = self._entries(block)
            times = self.times[block.number][own := entries["part"] == part]
            sums = (np.bincount(times, each, 1) for each in (entries["length"][own], None))
            sizes[block.number] = np.column_stack([*sums]).astype(np.int64).cumsum(0).tolist()
        for number in count():
            pools = {block: each[min(number, len(each) - 1)] for block, each in sizes.items()}
            if (total := sum(tokens for tokens, _ in pools.values())) > quota:
                break
            yield {block: Run(part, number, pool[0], *pool) for block, pool in pools.items()}
            quota -= total
        runs, seen, spent = {}, 0, 0
        for index, (tokens, _) in pools.items():  # what one block leaves, the next may take
            seen += tokens
            room, entries = quota * seen // total - spent, self._entries(self.blocks[index])
            rows = self._chosen(self.blocks[index], entries, part, number, room)
            runs[index] = Run(part, number, room, int(entries["length"][rows].sum()), len(rows))
            spent += runs[index].tokens
        yield runs

    def _stream(self, part: int, quota: int) -> Iterator[tuple[int, Run]]:
        passes = [[*each.items()] for each in self._passes(part, quota)]
        whole, before = sum(run.tokens for each in passes for _, run in each), 0
        for runs in passes:
            first, length = before, sum(run.tokens for _, run in runs)
            for nth, (block, run) in enumerate(each for each in runs if each[1].tokens):
                start, step, turn = before, 1.0, 0.0
                if self.seed is not None:  # each block is spread over the whole pass
                    start, step, turn = first, length / run.tokens, nth * GOLDEN % 1
                yield block, run._replace(start=start / whole, step=step / whole, turn=turn)
                before += run.tokens

    def _draw(self, block: Block, runs: list[Run]) -> tuple[Array, Array]:
        """A block's entries in order of key, and which of its sequences they are."""
        entries, chosen, keys = self._entries(block), [], []
        for run in runs:
            chosen.append(rows := self._chosen(block, entries, run.part, run.number, run.room))
            along = (_middles(entries["length"][rows]) + run.turn * run.tokens) % run.tokens
            keys.append(run.start + run.step * along)
        order = np.argsort(every := np.concatenate(keys), kind="stable")
        entries = entries[rows := np.concatenate(chosen)[order]]
        entries["key"] = (every[order].clip(max=1 - 2**-53) * 2.0**64).astype(np.uint64)
        return entries, rows
