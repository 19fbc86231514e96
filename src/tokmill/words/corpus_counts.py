"""Count a corpus's words, in two steps that are each saved.

Each shard is counted on its own; the totals are then added up by hash bucket. Weights and
`min_count` apply only to that second step, so changing them rereads no text.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.shards import Shard
from tokmill.words.counting import HASHES, add_counts, bucket_ranges, count_shard
from tokmill.words.counts import CountFigures, Volume
from tokmill.words.library_limit import check_shards
from tokmill.words.rules import WordRules
from tokmill.words.runs import Run
from tokmill.words.settings import Words
from tokmill.words.sketch import Sketch
from tokmill.words.totals import Totals
from tokmill.words.weights import weigh


class CorpusCounts(NamedTuple):
    """The lists have the tasks that hold the files of counts."""

    figures: CountFigures
    whole: list[Saved[Totals]]
    apart: dict[str, list[Saved[Totals]]]  # by label, without weights
    sketch: Sketch


def count_shards(
    shards: list[Shard],
    words: Words,
    rules: WordRules,
    slow: bool,
    apart: Collection[str],
    work: Work,
) -> CorpusCounts:
    """If `slow`, the library splits. The labels in `apart` are also added up each on its own."""

    def is_counted(label: str) -> bool:
        return bool(words.weights.get(label, 1))

    amounts = [pair for each in shards for pair in each.by_label.items()]
    share = words.share_of(sum(each.bytes for label, each in amounts if is_counted(label)))
    shards = [each for each in shards if any(map(is_counted, each.by_label))]
    if slow and share == 1:
        check_shards(shards)
    calls = [(each, rules, words.skip or [], share, slow) for each in shards]
    counted = work.run(count_shard, calls, holds_gil=slow)
    runs: list[tuple[str, Run]] = []
    volumes: dict[str, list[Volume]] = {}
    for saved in counted:
        stored, labels = saved.stored(), enumerate(saved.result.runs)
        runs += [(label, Run(stored, str(at), 1)) for at, label in labels if is_counted(label)]
        for label in filter(is_counted, saved.result.volumes):
            volumes.setdefault(label, []).append(saved.result.volumes[label])
    by_source = {label: total(Volume, each) for label, each in volumes.items()}
    weights = weigh(by_source, words.weights, words.temperature or 1)

    def added(some: list[Run], length: int, scale: int) -> list[Saved[Totals]]:
        calls = [(some, buckets, words.min_count, scale) for buckets in bucket_ranges(length)]
        return work.run(add_counts, calls)

    whole = added(
        [run._replace(weight=weights.by_label[label]) for label, run in runs],
        sum(each.bytes for each in by_source.values()),
        weights.scale,
    )
    figures = total(Totals, (each.result for each in whole)).figures(
        rules, by_source, weights.scale
    )
    own = {
        label: added([run for of, run in runs if of == label], each.bytes, 1)
        for label, each in by_source.items()
        if label in apart
    }
    hashes = (
        np.fromfile(saved.folder / f"{at}{HASHES}", np.int64)
        for saved in counted
        for at, label in enumerate(saved.result.runs)
        if is_counted(label)
    )
    return CorpusCounts(figures, whole, own, Sketch.of(hashes))
