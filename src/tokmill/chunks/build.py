"""From clean shards to shards of rows, in three steps that are each saved per shard.

Documents are encoded into blocks, mixed or shuffled if that is asked for, then packed and written.
A `Route` says how the first step and the last are done: for ids, or for `format: text`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, Protocol

from tokmill.chunks.blocks import Block, Channels, DocumentError, Filled
from tokmill.chunks.figures import Portion, Tally
from tokmill.chunks.mixing import mixed
from tokmill.chunks.mixture import Mixture
from tokmill.chunks.shuffle import shuffled
from tokmill.chunks.sources import with_sources
from tokmill.core.errors import SettingError
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.shards import Shard, find_documents


class Route(Protocol):
    suffix: str  # of the files of rows
    channels: Channels
    template: tuple[list[int], list[int]]  # the ids that go before each row, and after it

    def encode(self, shards: Sequence[Shard], work: Work) -> list[Saved[Filled]]: ...

    def write(self, blocks: Sequence[Block], work: Work) -> list[Saved[Tally]]: ...


class Written(NamedTuple):
    """One split."""

    tally: Tally
    by_source: dict[str, Portion]
    shards: list[Saved[Tally]]  # those that have rows


def _by_source(portions: Iterable[dict[str, Portion]]) -> dict[str, Portion]:
    found = defaultdict(list)
    for each in portions:
        for label, portion in each.items():
            found[label].append(portion)
    return {label: total(Portion, found[label]) for label in sorted(found)}


def _with_passes(used: Portion, available: Portion) -> Portion:
    return replace(used, passes=round(used.tokens / max(1, available.tokens), 4))


def build(
    splits: dict[str, list[Shard]],
    route: Route,
    seed: int | None,
    mixture: Mixture | None,
    work: Work,
) -> dict[str, Written]:
    """With no `seed`, the documents stay in their order. Only the training split is mixed."""
    encoded = iter(route.encode([shard for each in splits.values() for shard in each], work))
    written = {}
    for split, shards in splits.items():
        ours = [next(encoded) for _ in shards]
        firsts = accumulate((shard.amount.documents for shard in shards), initial=0)
        blocks = [Block.of(saved, first) for saved, first in zip(ours, firsts, strict=False)]
        sources, tally = (
            with_sources(shards, blocks, work),
            total(Tally, (each.result.tally for each in ours)),
        )
        used = available = _by_source(each.portions() for each in sources)
        if mixture and split == "train":
            quotas = mixture.quotas({label: each.tokens for label, each in available.items()})
            blocks, drawn = mixed(sources, mixture, quotas, route.channels, seed, work)
            whole = total(Portion, (used := _by_source(drawn)).values())
            tally = replace(tally, documents=whole.documents, tokens=whole.tokens)
        elif seed is not None:
            blocks = shuffled(blocks, route.channels, seed, work)
        try:
            packed = route.write(blocks, work)
        except DocumentError as error:
            _, document = find_documents(shards, [error.number])[error.number]
            problem = error.problem.replace("{}", str(document.origin(0)), 1)
            raise SettingError(error.setting, problem) from None
        by_source = {
            label: _with_passes(used.get(label, Portion()), each)
            for label, each in available.items()
        }
        tally = total(Tally, [tally, *(each.result for each in packed)])
        written[split] = Written(tally, by_source, [each for each in packed if each.result.rows])
    return written
