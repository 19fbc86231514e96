"""Which source each encoded document is from, and how many tokens each source has."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Block
from tokmill.chunks.figures import Portion
from tokmill.core.arrays import Array, offsets_of, write_array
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
