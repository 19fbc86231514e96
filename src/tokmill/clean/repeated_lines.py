"""`repeated_lines`: find the lines that stand in many documents, such as menus and notices.

Each shard counts its lines by their hashes. Those are added up in a tree, and the hashes over the
limit go into one file, in which each shard looks up its own. So a shard is filtered again only if
one of its own lines has passed the limit.

A hash has 63 bits. Each distinct line of a shard takes 16 bytes of disk, and about 60 of memory
while the shard is in work.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from tokmill.clean.batch import Batch
from tokmill.clean.filters.filter import Drop
from tokmill.clean.hashes import Fields, concatenate, entry, partition_size, read_partition
from tokmill.clean.lines import LineRemover, count_lines
from tokmill.clean.repairs import Repairs, repair_steps
from tokmill.clean.verdicts import EXAMPLE_CHARS, Example
from tokmill.core.arrays import Array, mapped, write_array
from tokmill.core.errors import suggest
from tokmill.core.phrases import plural
from tokmill.core.settings import Settings, one_or_many
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.process import in_main_thread
from tokmill.core.work.saved import Work
from tokmill.core.work.tree import MERGED, Node, Partition, of_size, reduced
from tokmill.documents.columns import MESSAGES
from tokmill.documents.figures import Cleaned, TextBytes
from tokmill.documents.shards import Shard

EDITED = "repeated_lines"
EMPTIED = Drop("empty", "repeated_lines removed all of its lines")
COMMONEST = "commonest_line"  # the reason of such an example
SHOWN = 20
# A line's hash, the first shard that has it, and the number of documents that do.
LINE: Fields = (("high", "<u8"), ("number", "<u4"), ("documents", "<u4"))
LINES = "lines.bin"


class RepeatedLines(Settings):
    repeated_lines: Annotated[int, Field(ge=1, lt=2**32 - 1)] | None = None
    """Remove each line that stands in more than so many documents of the corpus."""
    repeated_lines_skip: Annotated[list[str], one_or_many(str)] | None = None
    """The labels whose lines are neither counted nor removed, such as that of code. By default
    those that `quality_by_source` leaves alone."""


def _rows(batch: Batch, skip: list[str]) -> Array:
    names, places = batch.documents.labels
    is_skipped = np.array([each in skip for each in names], bool)[places]
    return np.flatnonzero((batch.documents.lengths(MESSAGES) == 0) & ~is_skipped)


def remove_lines(batch: Batch, remover: LineRemover, skip: list[str], *, drops: bool) -> None:
    """If it `drops`, that is a document which would be left blank, with all of its text."""
    texts = batch.documents.texts.select(rows := _rows(batch, skip))
    left, has_words = remover(texts)
    changed = left.ends - left.starts < texts.ends - texts.starts
    if drops:
        batch.drops |= dict.fromkeys(rows[changed & ~has_words].tolist(), EMPTIED)
        changed &= has_words
    batch.edit(EDITED, rows[changed].tolist(), left.select(changed).to_bytes())


class Text(NamedTuple):
    """The documents of a shard whose lines count."""

    shard: Shard
    repairs: Repairs
    skip: list[str]

    def batches(self) -> Iterator[tuple[Batch, Array]]:
        steps = repair_steps(self.repairs)
        for batch in map(Batch, self.shard.documents()):
            batch.repair(steps)
            yield batch, _rows(batch, self.skip)


def _added(entries: Array) -> Array:
    """One entry for each line, in order of hash."""
    entries = entries[np.argsort(entries["high"], kind="stable")]
    high = entries["high"]
    firsts = np.flatnonzero(np.append(True, high[1:] != high[:-1])[: len(high)])
    totals: Array = entries[firsts]
    totals["documents"] = np.add.reduceat(entries["documents"], firsts, dtype=int).clip(
        0, 2**32 - 1
    )
    return totals


def _entries(batch: Batch, rows: Array) -> Array:
    hashes, documents = count_lines(batch.documents.texts.select(rows))
    entries = np.zeros(len(hashes), entry(LINE))
    entries["high"], entries["documents"] = hashes, documents
    return entries


def _count(text: Text) -> Array:
    """No name holds the parts, so they are freed before the sort."""
    return _added(np.concatenate([np.empty(0, entry(LINE)), *starmap(_entries, text.batches())]))


def hash_lines(folder: Path, text: Text) -> None:
    may_hang = text.repairs.has_pattern
    write_array(folder / LINES, in_main_thread(_count, text) if may_hang else _count(text))


def merge_lines(folder: Path, partition: Partition) -> None:
    write_array(folder / MERGED, _added(read_partition(partition, LINE)))


@dataclass(frozen=True)
class Repeated:
    commonest: list[tuple[int, int, int]]  # as in LINE


def find_repeated(folder: Path, partition: Partition, most: int) -> Repeated:
    totals = _added(read_partition(partition, LINE))
    totals = totals[totals["documents"] > most]
    write_array(folder / LINES, totals["high"])
    return Repeated(totals[np.argsort(~totals["documents"], kind="stable")[:SHOWN]].tolist())


def choose_lines(folder: Path, own: Stored, repeated: Stored) -> None:
    """Write which of a shard's hashes are among the repeated ones. Both are in order."""
    every = np.frombuffer(mapped(repeated.path)[0], np.uint64)
    hashes = np.fromfile(own.path, entry(LINE))["high"][: None if len(every) else 0]
    write_array(
        folder / LINES, hashes[every.take(every.searchsorted(hashes), mode="clip") == hashes]
    )


def quote_lines(folder: Path, text: Text, hashes: list[int]) -> list[Example]:
    """For each hash, the line as the first document has it."""
    found: dict[int, Example] = {}
    for batch, rows in text.batches():
        texts = batch.documents.texts.select(rows)
        for wanted in {*hashes} - found.keys():
            find = LineRemover(np.array([wanted], np.uint64)).first_change
            if (first := find(texts)) is not None:
                lines = (document := batch.rows[rows[first]]).text.split("\n")
                line = lines[find(Texts.from_strings(lines)) or 0].strip()
                source, file, record = document.origin
                found[wanted] = Example(source, file, record, COMMONEST, line[:EXAMPLE_CHARS])
        if len(found) == len(hashes):
            break
    return [found[each] for each in hashes]


class Found(NamedTuple):
    by_shard: list[Stored | None]  # the hashes to remove, if there are any
    examples: list[Example]


def search(
    shards: list[Shard], repairs: Repairs, most: int | None, skip: list[str], work: Work
) -> Found:
    """A held-out source loses the same lines, so that its copies are found; but it counts none."""
    found = Found([None] * len(shards), [])
    if not most:
        return found
    holds_gil = bool(repair_steps(repairs))
    texts = {
        at: Text(each, repairs, skip)
        for at, each in enumerate(shards)
        if not (each.is_aside or each.is_frozen)
    }
    calls = [(each,) for each in texts.values()]
    hashed = dict(zip(texts, work.run(hash_lines, calls, holds_gil=holds_gil), strict=True))
    counted = [at for at in texts if not shards[at].is_heldout]
    nodes = [Node.of([hashed[at]], LINES, span=1) for at in counted]
    parts = of_size(reduced(nodes, merge_lines, (), partition_size(), work), partition_size())
    repeated = work.run(find_repeated, [(each, most) for each in parts])
    [every] = work.run(concatenate, [([each.stored(LINES) for each in repeated],)])
    chosen = work.run(
        choose_lines, [(x.stored(LINES), every.stored(MERGED)) for x in hashed.values()]
    )
    for at, each in zip(texts, chosen, strict=True):
        found.by_shard[at] = each.stored(LINES) if each.files[LINES].size else None

    lines = (line for each in repeated for line in each.result.commonest)
    commonest, by_shard = sorted(lines, key=lambda line: -line[2])[:SHOWN], dict[int, list[int]]()
    for value, shard, _ in commonest:
        by_shard.setdefault(counted[shard], []).append(value)
    quoted = work.run(quote_lines, [(texts[at], sorted(own)) for at, own in by_shard.items()])
    examples = {
        value: example
        for own, each in zip(by_shard.values(), quoted, strict=True)
        for value, example in zip(sorted(own), each.result, strict=True)
    }
    for value, _, documents in commonest:
        evidence = f"removed from {plural(documents, 'document')}"
        found.examples.append(replace(examples[value], evidence=evidence))
    return found


def line_warnings(
    settings: RepeatedLines, by_source: dict[str, Cleaned], labels: Collection[str]
) -> Iterator[str]:
    """`labels` are those that fetch gave."""
    if settings.repeated_lines_skip and not settings.repeated_lines:
        yield "repeated_lines_skip does nothing without repeated_lines; set that, or remove this"
    for label in (each for each in settings.repeated_lines_skip or () if each not in labels):
        yield f"repeated_lines_skip: no source has the label {label}; {suggest(label, labels)}"
    for label, figures in by_source.items():
        text = figures.bytes or TextBytes(0, {}, {})
        removed = text.removed.get(EDITED, 0) + text.dropped.get(EMPTIED.reason, 0)
        if 2 * removed > text.read > 0:
            yield (
                f"repeated_lines removes {removed / text.read:.0%} of the text of "
                f"{label}, which may be code, or hold many copies of its documents. To keep it, "
                "raise the limit, or list the source under repeated_lines_skip"
            )
