"""Count words: of texts in memory, or as the tasks of corpus.py."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokmill.core import machine
from tokmill.core.arrays import Array, numbers, strings, write_array
from tokmill.core.records import total
from tokmill.core.spans import Texts
from tokmill.core.work.tasks import in_threads
from tokmill.core.work.tree import Partition
from tokmill.count.counter import BUCKETS, Counted, WordCounter, by_bucket, over_budget
from tokmill.count.counts import SCHEMA, Counts, Totals, Volume, WordGroup, threshold
from tokmill.count.runs import Weighing, added, open_runs, write_runs
from tokmill.count.sketch import MOST, MOST_PARTS, hashes_of, smallest
from tokmill.documents.sampling import drawn
from tokmill.documents.shards import Shard, open_writer
from tokmill.split.rules import WordRules
from tokmill.split.splitter import (
    Where,
    check_words,
    fast_splitter,
    library_splitter,
    literal_marks,
)


def without(texts: Texts, skipped: Sequence[str]) -> Texts:
    """The stretches between those strings. Of two at one place, the longer goes.

    >>> without(Texts.from_strings(["a<s>b<s>>c<", "s>"]), ["<s>", "<s>>"]).to_text()
    ['a', 'b', 'c<', 's>']
    """
    longest_first = sorted((each.encode() for each in skipped), key=len, reverse=True)
    pattern = re.compile(b"|".join(map(re.escape, longest_first)))
    if not (skipped and pattern.search(texts.data.data)):
        return texts
    return Texts.from_bytes([part for text in texts.to_bytes() for part in pattern.split(text)])


WORDS_FILE = "words.parquet"
RUNS, HASHES = "runs.arrow", "hashes.bin"  # of a shard; the hashes are for the sketch
TEXT_PER_FILE = 500_000_000
GROUPS_PER_FILE = 8


class _TextCounter:
    """Splits batches of text into a counter, and checks the first batch against the library."""

    def __init__(self, rules: WordRules, skip: Sequence[str], slow: bool, where: Where) -> None:
        self.library = library_splitter(rules)
        self.split = self.library if slow else fast_splitter(rules)
        self.rules, self.skip, self.checked, self.where = rules, skip, slow, where
        self.counter = WordCounter()

    def add(self, texts: Texts) -> Volume:
        if texts.size and not self.checked:
            check_words(self.split, self.library, texts, self.where)
            self.checked = True
        words = self.split(without(texts, self.skip)).spans
        self.counter.add(words)
        return Volume(texts.size, texts.length, words.size, literal_marks(texts, self.rules))


def count_texts(
    batches: Iterable[Texts], rules: WordRules, min_count: int, slow: bool, skip: Sequence[str] = ()
) -> Counts:
    """In memory, on all cores. `slow` is for rules that only the library can run."""
    by_thread: dict[int, _TextCounter] = {}

    def add(texts: Texts) -> tuple[Volume, int, slice]:
        """With the numbers that the batch's new words have in this thread's table."""
        if (thread := threading.get_ident()) not in by_thread:
            by_thread[thread] = _TextCounter(rules, skip, slow, lambda text: "texts")
        known = (own := by_thread[thread]).counter.size
        return own.add(texts), thread, slice(known, own.counter.size)

    done = list(in_threads(add, batches))
    if len(by_thread) == 1:
        [counter] = (each.counter for each in by_thread.values())
    else:  # batch by batch, so that words stand in the order in which the text first has them
        tables = {
            key: (each.counter.words(), each.counter.counts()) for key, each in by_thread.items()
        }
        counter = WordCounter()
        for _, thread, new in done:
            counter.add(tables[thread][0].select(new), tables[thread][1][new])
    volume = total(Volume, (each[0] for each in done))
    return counts_of(counter, rules, {"texts": volume}, min_count)


def counts_of(
    counter: WordCounter,
    rules: WordRules,
    by_source: dict[str, Volume],
    min_count: int = 1,
    scale: int = 1,
) -> Counts:
    (text, offsets, counts), totals = _finished(counter, min_count, scale)
    groups = [WordGroup(Texts.of(text, offsets), counts)] if len(counts) else []
    return Counts(totals.figures(rules, by_source, scale), groups)


def _finished(counter: WordCounter, min_count: int, scale: int = 1) -> tuple[Counted, Totals]:
    counts = counter.counts()
    counted, _ = by_bucket(counter.words(), counts, threshold(min_count, scale))
    return counted, Totals.of(counts, counter.lengths, min_count, scale)


@dataclass(frozen=True)
class CountedShard:
    volumes: dict[str, Volume]  # by label
    # By label: where the hashes of its documents start, those of their parts, and where those stop
    sketched: dict[str, tuple[int, int, int]]


def count_shard(
    folder: Path, shard: Shard, rules: WordRules, skip: list[str], share: float, slow: bool
) -> CountedShard:
    counting, budget = _TextCounter(rules, skip, slow, shard.origin_of), machine.memory_per_worker()
    counted, sketch = CountedShard({}, {}), list[Array]()

    def runs() -> Iterator[tuple[str, WordCounter]]:
        for label, batches in groupby(shard.texts_by_label(), lambda pair: pair[0]):
            volumes, hashes = [], []
            for _, texts in batches:
                volumes.append(counting.add(chosen := drawn(texts, share)))
                hashes.append(hashes_of(chosen))
                if over_budget(counting.counter, budget):
                    yield label, counting.counter
                    counting.counter = WordCounter()
            yield label, counting.counter
            counting.counter, start = WordCounter(), sum(map(len, sketch))
            documents = smallest((each.documents for each in hashes), MOST)
            sketch.extend(
                [documents, parts := smallest((each.parts for each in hashes), MOST_PARTS)]
            )
            middle = start + len(documents)
            counted.volumes[label] = total(Volume, volumes)
            counted.sketched[label] = start, middle, middle + len(parts)

    write_runs(folder / RUNS, runs())
    write_array(folder / HASHES, np.concatenate([np.empty(0, np.int64), *sketch]))
    return counted


def bucket_ranges(text_bytes: int) -> list[range]:
    """The buckets for each file of the counts of so much text."""
    files = 1 if text_bytes < 20_000_000 else 2 << (text_bytes // (2 * TEXT_PER_FILE)).bit_length()
    files = min(files, BUCKETS // GROUPS_PER_FILE)
    return [range(BUCKETS * n // files, BUCKETS * (n + 1) // files) for n in range(files)]


def add_counts(
    folder: Path, partition: Partition, weighing: Weighing, min_count: int, scale: int
) -> Totals:
    """Write the totals of some buckets, as a fixed number of row groups."""
    runs, totals = open_runs(partition, weighing), []

    def finished(counter: WordCounter) -> Counted:
        counted, figures = _finished(counter, min_count, scale)
        totals.append(figures)
        return counted

    ranges = _group_ranges(partition.keys(BUCKETS))
    write_groups(folder / WORDS_FILE, ([*map(finished, added(runs, each))] for each in ranges))
    return total(Totals, totals)


def _group_ranges(buckets: range) -> Iterator[range]:
    step = len(buckets) // GROUPS_PER_FILE
    return (buckets[start : start + step] for start in range(0, len(buckets), step))


def write_groups(path: Path, groups: Iterable[list[Counted]]) -> None:
    """One row group for each list that has words."""
    with open_writer(path, SCHEMA) as writer:
        for found in groups:
            if len(counts := np.concatenate([each.counts for each in found])):
                column = pa.concat_arrays([strings(each.text, each.offsets) for each in found])
                table = pa.Table.from_arrays([column, numbers(counts)], schema=SCHEMA)
                writer.write_table(table, row_group_size=len(table))


def write_counts(path: Path, counts: Counts) -> None:
    """Counts that are in memory, as one file."""
    write_groups(
        path, ([Counted(words.data, np.append(0, words.ends), times)] for words, times in counts)
    )


def write_words(folder: Path, counts: Counts) -> None:
    """Counts that are in memory, in the files and row groups that the tasks above give."""
    counter = WordCounter()
    for group in counts:
        counter.add(*group)
    (text, offsets, times), buckets = by_bucket(counter.words(), counter.counts())

    def within(some: range) -> list[Counted]:
        start, stop = buckets.searchsorted([some.start, some.stop])
        edges = offsets[start : stop + 1]
        return [Counted(text[edges[0] : edges[-1]], edges - edges[0], times[start:stop])]

    for index, own in enumerate(bucket_ranges(counts.figures.bytes)):
        write_groups(folder / words_file(index), map(within, _group_ranges(own)))


def words_file(index: int) -> str:
    return f"words-{index:05d}.parquet"
