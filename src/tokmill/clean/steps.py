"""Clean raw shards in steps that are each saved: filter, find copies and quotations, write."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from tokmill.clean.benchmarks import Overlap, benchmark_names, find_overlap, index_benchmarks
from tokmill.clean.duplicates import HASHES, ORIGINS, Duplicates, search
from tokmill.clean.filtering import (
    ALWAYS_COUNTED,
    AVOIDED,
    DUPLICATE,
    IN_HELDOUT,
    IN_PARALLEL,
    NEAR_DUPLICATE,
    Clean,
    Filtered,
    filter_rows,
    runs_in_python,
)
from tokmill.clean.holdout import DRAWS, Drawn, draw_rows, more_rows
from tokmill.clean.near_duplicates import search as search_near
from tokmill.clean.originals import FETCHED, pairs_of
from tokmill.clean.parallel import Gathered, gather_parallel
from tokmill.clean.repairs import Repairs
from tokmill.clean.repeated_lines import search as search_lines
from tokmill.clean.verdicts import CHANGES, EVIDENCE, LABELS, VERDICTS, Example, FilteredShard
from tokmill.clean.writing import Columns, WrittenShard, write_rows
from tokmill.core.records import total, total_by_name
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Work
from tokmill.core.work.tree import Node
from tokmill.documents.columns import FROZEN, common
from tokmill.documents.figures import Amount, Cleaned, Fetched, TextBytes
from tokmill.documents.shards import SPLITS, Shard

T = TypeVar("T")

MANY_ROWS = 500_000  # Python takes longer over these than processes take to start


class CleanShard(NamedTuple):
    """What became of one raw shard."""

    filtered: FilteredShard
    first: Filtered
    written: Saved[WrittenShard]
    overlap: Saved[Overlap] | None
    repeats: dict[str, Duplicates]  # by reason


class Cleaning(NamedTuple):
    shards: list[CleanShard]
    order: list[int]  # in which they were searched: the user's held-out ones first, so theirs stay
    too_short: dict[str, int]  # by benchmark: the records that nothing can match
    parallel: Saved[Gathered] | None
    commonest_lines: list[Example]
    originals: bytes  # see originals.py

    @property
    def avoided(self) -> dict[str, int] | None:
        found = (each.overlap.result.by_benchmark for each in self.shards if each.overlap)
        return total_by_name(found) or None


def clean_shards(shards: list[Shard], settings: Clean, own: Stored | None, work: Work) -> Cleaning:
    """`own` is the file of the user's filter."""
    # Filtering ignores these. With fixed values for them, changing one keeps the tasks' keys.
    ignored = {"dedup": True, "near_dedup": None, "holdout_min": None, "repeated_lines": None}
    rules = settings.model_copy(update=ignored)
    repairs = Repairs.model_construct(
        **{key: getattr(settings, key) for key in Repairs.model_fields}
    )
    lines = search_lines(shards, repairs, settings.repeated_lines, settings.skipped_labels, work)
    many = sum(shard.amount.documents for shard in shards) > MANY_ROWS
    calls = [(shard, rules, own, lines.by_shard[at]) for at, shard in enumerate(shards)]
    saved = work.run(filter_rows, calls, holds_gil=many or runs_in_python(rules))
    filtered = [_filtered(shard, each) for shard, each in zip(shards, saved, strict=True)]
    order = sorted(range(len(shards)), key=lambda at: -shards[at].is_heldout - shards[at].is_frozen)
    hashes = [Node.of([saved[at]], HASHES, shards[at].amount.documents) for at in order]
    origins: list[Stored | None] = [saved[at].stored(ORIGINS) for at in order]
    found = {}
    if settings.near_dedup:
        found[NEAR_DUPLICATE] = search_near([filtered[at] for at in order], origins, work)
    if settings.dedup:
        found[DUPLICATE] = search(hashes, origins, work)
    if heldout := sum(shard.is_heldout for shard in shards):
        has_others = any(each.files[FETCHED].size for each in saved)
        others = [Node.of([saved[at]], FETCHED, span=0) for at in order if has_others]
        found[IN_HELDOUT] = search(hashes, origins, work, heldout, others)
    if parallel := _parallel(shards, repairs, work):
        texts = parallel.result.figures.report * len(parallel.result.figures.labels)
        hashes, origins = [Node.of([parallel], HASHES, texts), *hashes], [None, *origins]
        found[IN_PARALLEL] = search(hashes, origins, work, against=1)[1:]
    repeats = {
        index: {key: each[at] for key, each in found.items() if _can_be(key, shards[index])}
        for at, index in enumerate(order)
    }
    overlaps, too_short = _overlaps(filtered, work)
    for index, overlap in overlaps.items():
        repeats[index][AVOIDED] = Duplicates(overlap.folder, *overlap.result.line)
    columns = corpus_columns(shards)
    more = _topped_up(filtered, repeats, settings.holdout_min, work)
    written = work.run(
        write_rows,
        [
            (each, saved[at].stored(EVIDENCE), repeats[at], more[at], columns)
            for at, each in enumerate(filtered)
        ],
    )
    cleaned = [
        CleanShard(filtered[at], saved[at].result, written[at], overlaps.get(at), repeats[at])
        for at in range(len(shards))
    ]
    originals = b"".join(map(_originals, filtered, saved, more))
    return Cleaning(cleaned, order, too_short, parallel, lines.examples, originals)


def _can_be(reason: str, shard: Shard) -> bool:
    return not (shard.is_heldout if reason == IN_HELDOUT else shard.is_frozen)


def _originals(filtered: FilteredShard, saved: Saved[Filtered], topped_up: list[int]) -> bytes:
    if filtered.shard.use or not saved.files[FETCHED].size:
        return b""
    held_out = filtered.verdicts()["held_out"]
    held_out[topped_up] = True
    return pairs_of(saved.stored(HASHES), saved.stored(FETCHED), held_out)


def _filtered(shard: Shard, saved: Saved[Filtered]) -> FilteredShard:
    labels = saved.stored(LABELS) if LABELS in saved.files else None
    return FilteredShard(
        shard, saved.stored(VERDICTS), saved.stored(CHANGES), labels, saved.result.reasons
    )


def _parallel(shards: list[Shard], repairs: Repairs, work: Work) -> Saved[Gathered] | None:
    if not (parallel := [each for each in shards if each.use == "parallel"]):
        return None
    return work.run(gather_parallel, [(parallel, repairs)])[0]


def _topped_up(
    filtered: list[FilteredShard],
    repeats: dict[int, dict[str, Duplicates]],
    least: int | None,
    work: Work,
) -> list[list[int]]:
    if not least:
        return [[] for _ in filtered]
    saved = work.run(draw_rows, [(each,) for each in filtered])

    def drawn() -> Iterator[Drawn]:
        for at, each in enumerate(saved):
            yield Drawn(filtered[at], each.stored(DRAWS), each.result, [*repeats[at].values()])

    return more_rows(drawn, least)


def _overlaps(
    filtered: list[FilteredShard], work: Work
) -> tuple[dict[int, Saved[Overlap]], dict[str, int]]:
    """For each shard of a training source, by its place; and `Cleaning.too_short`."""
    if not (benchmarks := [each for each in filtered if each.shard.use == "avoid"]):
        return {}, {}
    [index], names = work.run(index_benchmarks, [(benchmarks,)]), benchmark_names(benchmarks)
    places, stored = [at for at, each in enumerate(filtered) if not each.shard.use], index.stored()
    has_turns = any(filtered[at].shard.amount.conversations for at in places)
    calls = [(filtered[at], stored, names) for at in places]
    found = work.run(find_overlap, calls, holds_gil=has_turns)
    return dict(zip(places, found, strict=True)), index.result.too_short


def corpus_columns(shards: list[Shard]) -> Columns:
    shards = [shard for shard in shards if not shard.is_aside]
    names = sorted(
        {
            name
            for shard in shards
            for name in shard.columns
            if not (shard.is_frozen and name == FROZEN)
        }
    )
    return Columns(
        any(shard.amount.conversations for shard in shards),
        {name: common(shard.columns.get(name, "null") for shard in shards) for name in names},
    )


def account(fetched: Fetched, shards: list[CleanShard], label: str | None = None) -> Cleaned:
    """What became of all that fetch read, or of what it read under one label."""

    def chosen(by_label: dict[str, T]) -> list[T]:
        if label is None:
            return list(by_label.values())
        return [by_label[label]] if label in by_label else []

    results = [each.written.result for each in shards]
    train, heldout = (
        total(Amount, (one for each in results for one in chosen(each.splits.get(split, {}))))
        for split in SPLITS
    )
    own = [one for each in results for one in chosen(each.dropped)]
    dropped = total_by_name([fetched.dropped, dict.fromkeys(ALWAYS_COUNTED, 0), *own])
    repaired = [one for each in shards for one in chosen(each.first.repaired)]
    kept = train.documents + heldout.documents
    removed = total_by_name(one for each in shards for one in chosen(each.first.removed))
    lost = total_by_name(one for each in results for one in chosen(each.dropped_bytes))
    text = train.bytes + heldout.bytes + sum(removed.values()) + sum(lost.values())
    return Cleaned(
        # With `label_by_language`, a row that fetch read under one label is counted under another.
        fetched.read if label is None else kept + sum(dropped.values()),
        kept,
        dropped,
        total_by_name([{"half_characters": fetched.repaired}, *repaired]),
        train,
        heldout,
        bytes=TextBytes(fetched.bytes if label is None else text, removed, lost),
    )
