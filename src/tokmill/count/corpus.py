"""Count a corpus's words, in two steps that are each saved.

Each shard is counted on its own; the totals are then added up by hash bucket. Weights and
`min_count` apply only to that second step, so changing them rereads no text.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from tokmill.core.errors import SettingError
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.count.counter import Run
from tokmill.count.counting import HASHES, add_counts, bucket_ranges, count_shard
from tokmill.count.counts import CountFigures, Totals, Volume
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
