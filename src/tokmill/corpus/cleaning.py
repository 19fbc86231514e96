"""Clean raw shards in three steps, each saved per shard: judge, find duplicates, write."""

from collections import Counter
from typing import NamedTuple

from tokmill.core.records import total, total_by_name
from tokmill.core.work import Saved, Work
from tokmill.corpus import duplicates
from tokmill.corpus.documents import MESSAGES, TOOLS
from tokmill.corpus.judge import REASONS, Clean, Judged, judge_rows, runs_in_python
from tokmill.corpus.shards import Amount, Cleaned, Fetched, Shard
from tokmill.corpus.sift import Sifted, write_rows
from tokmill.corpus.verdicts import CHANGES, EXAMPLES, VERDICTS, Example

MANY_ROWS = 500_000  # Python takes longer over these than processes take to start


class CleanShard(NamedTuple):
    """What became of one raw shard."""

    source: str
    judged: Judged
    written: Saved[Sifted]


def clean_shards(shards: list[Shard], settings: Clean, work: Work) -> list[CleanShard]:
    # Judging ignores `dedup`. With a fixed value for it, turning it off keeps the tasks' keys.
    rules = settings.model_copy(update={"dedup": True})
    many = sum(shard.amount.documents for shard in shards) > MANY_ROWS
    judged = work.run(
        judge_rows, [(shard, rules) for shard in shards], holds_gil=many or runs_in_python(rules)
    )
    repeats = [duplicates.NONE] * len(shards)
    if settings.dedup:
        repeats = duplicates.search([each.stored(duplicates.HASHES) for each in judged], work)
    columns = (MESSAGES, TOOLS) if any(shard.amount.conversations for shard in shards) else ()
    calls = [
        (shard, saved.stored(VERDICTS), saved.stored(CHANGES), rows, columns)
        for shard, saved, rows in zip(shards, judged, repeats, strict=True)
    ]
    return [
        CleanShard(shard.source, first.result, last)
        for shard, first, last in zip(shards, judged, work.run(write_rows, calls), strict=True)
    ]


def account(fetched: Fetched, shards: list[CleanShard]) -> Cleaned:
    """What became of all that fetch read, given the shards that hold what it kept."""
    sifted = [each.written.result for each in shards]
    train, heldout = (
        total(Amount, (each.splits[split] for each in sifted if split in each.splits))
        for split in ("train", "heldout")
    )
    dropped = [fetched.dropped, dict.fromkeys(REASONS, 0), *(each.dropped for each in sifted)]
    repaired = [{"half_characters": fetched.repaired}, *(each.judged.repaired for each in shards)]
    return Cleaned(
        fetched.read,
        train.documents + heldout.documents,
        total_by_name(dropped),
        total_by_name(repaired),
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
