"""Count a corpus's words, in two steps that are each saved.

Each shard is counted on its own; the totals are then added up by hash bucket, in a tree.
Weights and `min_count` apply only to that second step, so changing them rereads no text.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.core.work.tree import Node, partitions, reduced
from tokmill.count.counting import HASHES, RUNS, add_counts, bucket_ranges, count_shard
from tokmill.count.counts import CountFigures, Totals, Volume
from tokmill.count.runs import MERGE_BYTES, Weighing, merge_runs
from tokmill.count.settings import FINEST, Words
from tokmill.count.sketch import Sketch
from tokmill.documents.shards import Shard
from tokmill.split.rules import WordRules
from tokmill.split.splitter import check_shards

MAX_TOTAL = 2**62  # of weighted bytes; no pair can occur more often


class Weights(NamedTuple):
    by_label: dict[str, int]
    scale: int  # what one occurrence adds to a count, at a weight of 1


def weigh(volumes: Mapping[str, Volume], given: Mapping[str, float], temperature: float) -> Weights:
    """With a temperature, the largest source keeps its weight, and the others gain.

    >>> weigh({"en": Volume(bytes=800), "de": Volume(bytes=100)}, {"en": 0.5}, 3)
    Weights(by_label={'en': 1, 'de': 8}, scale=2)
    """
    largest = max((each.bytes for each in volumes.values()), default=0)
    parts = {}
    for label, volume in volumes.items():
        gain = (largest / volume.bytes) ** (1 - 1 / temperature) if volume.bytes else 1
        parts[label] = max(1, round(FINEST * given.get(label, 1) * gain))
    common = math.gcd(FINEST, *parts.values())
    weights = Weights({label: each // common for label, each in parts.items()}, FINEST // common)
    if sum(weights.by_label[label] * each.bytes for label, each in volumes.items()) > MAX_TOTAL:
        raise SettingError("weights", "the counts would not fit 64 bits; make them all smaller")
    return weights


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
    volumes: dict[str, list[Volume]] = {}
    for saved in counted:
        for label in filter(is_counted, saved.result.volumes):
            volumes.setdefault(label, []).append(saved.result.volumes[label])
    by_source = {label: total(Volume, each) for label, each in volumes.items()}
    weights = weigh(by_source, words.weights, words.temperature or 1)

    def added(by_label: dict[str, int], others: int, scale: int) -> list[Saved[Totals]]:
        labels = {label for label in by_source if by_label.get(label, others)}
        nodes = [Node.of([x], RUNS) for x in counted if not labels.isdisjoint(x.result.volumes)]
        weighing = Weighing(by_label, others)
        nodes = reduced(nodes, merge_runs, (weighing,), MERGE_BYTES, work)
        files = len(bucket_ranges(sum(by_source[label].bytes for label in labels)))
        calls = [(each, weighing, words.min_count, scale) for each in partitions(nodes, files)]
        return work.run(add_counts, calls)

    def hashes(kind: int) -> Iterator[Array]:
        """0 for documents, 1 for their parts."""
        for saved in counted:
            every, places = np.fromfile(saved.folder / HASHES, np.int64), saved.result.sketched
            for label in filter(is_counted, places):
                yield every[places[label][kind] : places[label][kind + 1]]

    # Only the labels that stand out are named, so that a new one changes no earlier task.
    every = {label: 0 for label in words.weights if not is_counted(label)} | weights.by_label
    unusual = {label: each for label, each in every.items() if each != weights.scale}
    whole = added(unusual, weights.scale, weights.scale)
    figures = total(Totals, (each.result for each in whole)).figures(
        rules, by_source, weights.scale
    )
    own = {label: added({label: 1}, 0, 1) for label in by_source if label in apart}
    return CorpusCounts(figures, whole, own, Sketch.of(hashes(0), parts=hashes(1)))
