"""From clean shards to shards of rows, in three steps that are each saved per shard.

Documents are encoded into blocks, shuffled if that is asked for, and then packed and written.
A `Route` says how the first step and the last are done: for ids, or for `format: text`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from tokmill.chunks.blocks import Block, Channels, DocumentError, Filled
from tokmill.chunks.figures import Tally
from tokmill.chunks.shuffle import shuffled
from tokmill.core.errors import SettingError
from tokmill.core.records import total
from tokmill.core.work import Saved, Work
from tokmill.corpus.shards import Shard, find_documents


class Route(Protocol):
    suffix: str  # of the files of rows
    channels: Channels
    template: tuple[list[int], list[int]]  # the ids that go before each row, and after it

    def encode(self, shards: Sequence[Shard], work: Work) -> list[Saved[Filled]]: ...

    def write(self, blocks: Sequence[Block], work: Work) -> list[Saved[Tally]]: ...


class Written(NamedTuple):
    """One split."""

    tally: Tally
    shards: list[Saved[Tally]]  # those that have rows


def build(
    splits: dict[str, list[Shard]], route: Route, seed: int | None, work: Work
) -> dict[str, Written]:
    """With no `seed`, the documents stay in their order."""
    encoded = iter(route.encode([shard for each in splits.values() for shard in each], work))
    written = {}
    for split, shards in splits.items():
        ours = [next(encoded) for _ in shards]
        firsts = accumulate((shard.amount.documents for shard in shards), initial=0)
        blocks = [Block.of(saved, first) for saved, first in zip(ours, firsts, strict=False)]
        if seed is not None:
            blocks = shuffled(blocks, route.channels, seed, work)
        try:
            packed = route.write(blocks, work)
        except DocumentError as error:
            _, document = find_documents(shards, [error.number])[error.number]
            problem = error.problem.replace("{}", str(document.origin(0)), 1)
            raise SettingError(error.setting, problem) from None
        tallies = [*(each.result.tally for each in ours), *(each.result for each in packed)]
        written[split] = Written(
            total(Tally, tallies), [each for each in packed if each.result.rows]
        )
    return written
