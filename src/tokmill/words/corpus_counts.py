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
    amounts = [pair for each in shards for pair in each.by_label.items()]
    share = words.share_of(
        sum(each.bytes for label, each in amounts if words.weights.get(label, 1))
    )
    shards = [
        each for each in shards if any(words.weights.get(label, 1) for label in each.by_label)
    ]
    if slow and share == 1:
        check_shards(shards)
    counted = work.run(count_shard, [(each, rules, share, slow) for each in shards], holds_gil=slow)
    runs: list[Run] = []
    volumes: dict[str, list[Volume]] = {}
    for saved in counted:
        stored = saved.stored()
        for index, label in enumerate(saved.result.runs):
            if weight := words.weights.get(label, 1):
                runs.append(Run(stored, str(index), weight))
        for label, volume in saved.result.volumes.items():
            if words.weights.get(label, 1):
                volumes.setdefault(label, []).append(volume)
    ranges = bucket_ranges(sum(volume.bytes for each in volumes.values() for volume in each))
    added = work.run(add_counts, [(runs, buckets, words.min_count) for buckets in ranges])
    by_source = {label: total(Volume, each) for label, each in volumes.items()}
    return added, total(Totals, (each.result for each in added)).figures(rules, by_source)
