"""Count a corpus's words, in two steps that are each saved.

Each shard is counted on its own; the totals are then added up by hash bucket. Weights and
`min_count` apply only to that second step, so changing them rereads no text.
"""

from tokmill.core.records import total
from tokmill.core.work import Saved, Work
from tokmill.corpus.shards import Shard
from tokmill.words.counting import add_counts, bucket_ranges, count_shard
from tokmill.words.counts import CountFigures, Volume
from tokmill.words.library_limit import check_shards
from tokmill.words.rules import WordRules
from tokmill.words.runs import Run
from tokmill.words.settings import Words
from tokmill.words.totals import Totals


def count_shards(
    shards: list[Shard], words: Words, rules: WordRules, slow: bool, work: Work
) -> tuple[list[Saved[Totals]], CountFigures]:
    """The tasks that hold the files of counts, and their figures. If `slow`, the library splits."""
    shards = [each for each in shards if words.weights.get(each.source, 1)]
    share = words.share_of(sum(shard.amount.bytes for shard in shards))
    if slow and share == 1:
        check_shards(shards)
    counted = work.run(count_shard, [(each, rules, share, slow) for each in shards], holds_gil=slow)
    runs: list[Run] = []
    volumes: dict[str, list[Volume]] = {}
    for shard, saved in zip(shards, counted, strict=True):
        weight = words.weights.get(shard.source, 1)
        runs += [Run(saved.stored(), str(index), weight) for index in range(saved.result.runs)]
        volumes.setdefault(shard.source, []).append(saved.result.volume)
    ranges = bucket_ranges(sum(saved.result.volume.bytes for saved in counted))
    added = work.run(add_counts, [(runs, buckets, words.min_count) for buckets in ranges])
    by_source = {label: total(Volume, each) for label, each in volumes.items()}
    return added, total(Totals, (each.result for each in added)).figures(rules, by_source)
