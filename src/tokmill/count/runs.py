"""Runs: counted words on disk, in order of their buckets.

A file holds one or more runs, each as an Arrow batch with its label. Within a bucket, words are in
the order in which they first appear. Adding runs in order keeps that, so no result depends on where
a run was cut, or on which runs were added first.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokmill.core import machine
from tokmill.core.arrays import Array, numbers, strings, view_numbers, view_strings
from tokmill.core.spans import Spans
from tokmill.core.work.tree import MERGED, Partition
from tokmill.count.counter import BUCKETS, WordCounter, by_bucket, over_budget

SCHEMA = pa.schema([("word", pa.string()), ("count", pa.int64()), ("bucket", pa.uint16())])
MERGE_BYTES = 64_000_000  # of runs, that one task of a merge reads


class Weighing(NamedTuple):
    """What the counts of each label are multiplied by. Runs that were merged have no label."""

    by_label: dict[str, int]
    others: int


class Run(NamedTuple):
    batch: pa.RecordBatch
    weight: int

    def within(self, buckets: range) -> tuple[Spans, Array]:
        edges = np.array([buckets.start, buckets.stop], np.uint16)
        start, stop = view_numbers(self.batch["bucket"], np.uint16).searchsorted(edges).tolist()
        words, counts, _ = self.batch.slice(start, stop - start).columns
        return Spans.of(*view_strings(words)), view_numbers(counts, np.int64) * self.weight


def write_runs(path: Path, runs: Iterable[tuple[str | None, WordCounter]]) -> None:
    with pa.ipc.new_file(str(path), SCHEMA) as writer:
        for label, counter in runs:
            (text, offsets, counts), buckets = by_bucket(counter.words(), counter.counts())
            columns = [strings(text, offsets), numbers(counts), numbers(buckets)]
            batch = pa.RecordBatch.from_arrays(columns, schema=SCHEMA)
            writer.write_batch(batch, None if label is None else {"label": label})


def open_runs(partition: Partition, weighing: Weighing) -> list[Run]:
    """Mapped, and not yet read."""
    runs = []
    for file, _ in partition.sources:
        with pa.memory_map(str(file.path)) as content:
            reader = pa.ipc.open_file(content.read_buffer())
        for number in range(reader.num_record_batches):
            batch, notes = reader.get_batch_with_custom_metadata(number)
            weight = weighing.by_label.get(notes["label"].decode(), weighing.others) if notes else 1
            if weight and len(batch):
                runs.append(Run(batch, weight))
    return runs


def added(runs: list[Run], buckets: range) -> Iterator[WordCounter]:
    """The totals of some buckets, in as many pieces as it takes to stay within memory."""
    counter, budget = WordCounter(), machine.memory_per_worker()
    for run in runs:
        counter.add(*run.within(buckets))
        if len(buckets) > 1 and over_budget(counter, budget):
            del counter
            yield from added(runs, buckets[: len(buckets) // 2])
            yield from added(runs, buckets[len(buckets) // 2 :])
            return
    yield counter


def merge_runs(folder: Path, partition: Partition, weighing: Weighing) -> None:
    totals = added(open_runs(partition, weighing), partition.keys(BUCKETS))
    write_runs(folder / MERGED, ((None, each) for each in totals))
