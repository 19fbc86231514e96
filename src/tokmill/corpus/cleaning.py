"""Clean raw shards in three steps, each saved per shard: judge, find duplicates, write."""

from collections import Counter
from typing import NamedTuple, TypeVar

from tokmill.core.keys import Stored
from tokmill.core.records import total, total_by_name
from tokmill.core.work import Saved, Work
from tokmill.corpus import duplicates
from tokmill.corpus.columns import common
from tokmill.corpus.duplicates import Duplicates
from tokmill.corpus.judge import (
    DUPLICATE,
    IN_HELDOUT,
    REASONS,
    Clean,
    Judged,
    judge_rows,
    runs_in_python,
)
from tokmill.corpus.shards import SPLITS, Amount, Cleaned, Fetched, Shard
from tokmill.corpus.sift import Columns, Sifted, write_rows
from tokmill.corpus.verdicts import CHANGES, EXAMPLES, VERDICTS, Example

T = TypeVar("T")

MANY_ROWS = 500_000  # Python takes longer over these than processes take to start


class CleanShard(NamedTuple):
    """What became of one raw shard."""

    raw: Shard
    judged: Judged
    written: Saved[Sifted]


def clean_shards(shards: list[Shard], settings: Clean, work: Work) -> list[CleanShard]:
    # Judging ignores `dedup`. With a fixed value for it, turning it off keeps the tasks' keys.
    rules = settings.model_copy(update={"dedup": True})
    many = sum(shard.amount.documents for shard in shards) > MANY_ROWS
    judged = work.run(
        judge_rows, [(shard, rules) for shard in shards], holds_gil=many or runs_in_python(rules)
    )
    repeats = _repeats(shards, [each.stored(duplicates.HASHES) for each in judged], settings, work)
    columns = corpus_columns(shards)
    calls = [
        (shard, saved.stored(VERDICTS), saved.stored(CHANGES), rows, columns)
        for shard, saved, rows in zip(shards, judged, repeats, strict=True)
    ]
    return [
        CleanShard(shard, first.result, last)
        for shard, first, last in zip(shards, judged, work.run(write_rows, calls), strict=True)
    ]


def corpus_columns(shards: list[Shard]) -> Columns:
    names = sorted({name for shard in shards for name in shard.columns})
    return Columns(
        any(shard.amount.conversations for shard in shards),
        {name: common(shard.columns.get(name, "null") for shard in shards) for name in names},
    )


def _repeats(
    shards: list[Shard], hashes: list[Stored], settings: Clean, work: Work
) -> list[dict[str, Duplicates]]:
    """For each shard. The user's held-out shards go first, so that their copy stays."""
    order = sorted(range(len(shards)), key=lambda index: not shards[index].is_heldout)
    ordered, own = [hashes[index] for index in order], sum(shard.is_heldout for shard in shards)
    found = {}
    if settings.dedup:
        found[DUPLICATE] = duplicates.search(ordered, work)
    if own:
        found[IN_HELDOUT] = duplicates.search(ordered, work, first=own)
    by_shard = {
        index: {key: each[at] for key, each in found.items()} for at, index in enumerate(order)
    }
    return [by_shard[index] for index in range(len(shards))]


def account(fetched: Fetched, shards: list[CleanShard], label: str | None = None) -> Cleaned:
    """What became of all that fetch read, or of what it read under one label."""

    def chosen(by_label: dict[str, T]) -> list[T]:
        if label is None:
            return list(by_label.values())
        return [by_label[label]] if label in by_label else []

    sifted = [each.written.result for each in shards]
    train, heldout = (
        total(Amount, (one for each in sifted for one in chosen(each.splits.get(split, {}))))
        for split in SPLITS
    )
    always = dict.fromkeys((reason for reason in REASONS if reason != IN_HELDOUT), 0)
    dropped = [one for each in sifted for one in chosen(each.dropped)]
    repaired = [one for each in shards for one in chosen(each.judged.repaired)]
    return Cleaned(
        fetched.read,
        train.documents + heldout.documents,
        total_by_name([fetched.dropped, always, *dropped]),
        total_by_name([{"half_characters": fetched.repaired}, *repaired]),
        train,
        heldout,
    )


def first_examples(shards: list[CleanShard]) -> list[Example]:
    """A few for each source and reason: the repairs, and then the drops."""
    found = [example for each in shards for example in each.judged.examples]
    found += [example for each in shards for example in each.written.result.examples]
    seen, kept = Counter[tuple[str, str]](), []
    for example in found:
        seen[example.source, example.reason] += 1
        if seen[example.source, example.reason] <= EXAMPLES:
            kept.append(example)
    return kept
