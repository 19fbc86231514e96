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
from tokmill.count.counter import (
    BUCKETS,
    Counted,
    Run,
    WordCounter,
    add_up,
    by_bucket,
    over_budget,
    write_run,
)
from tokmill.count.counts import SCHEMA, Counts, Totals, Volume, WordGroup, threshold
from tokmill.count.sketch import Sketch, hashes_of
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
HASHES = ".hashes"  # beside each run: those of its documents, for the sketch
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

    def add(texts: Texts) -> Volume:
        if (thread := threading.get_ident()) not in by_thread:
            by_thread[thread] = _TextCounter(rules, skip, slow, lambda text: "texts")
        return by_thread[thread].add(texts)

    volume = total(Volume, in_threads(add, batches))
    counter, *others = [each.counter for each in by_thread.values()] or [WordCounter()]
    for other in others:
        counter.add(other.words(), other.counts())
    (text, offsets, counts), totals = _finished(counter, min_count)
    group = WordGroup(Texts.of(text, offsets), counts)
    return Counts(totals.figures(rules, {"texts": volume}), [group])


def _finished(counter: WordCounter, min_count: int, scale: int = 1) -> tuple[Counted, Totals]:
    counts = counter.counts()
    counted, _ = by_bucket(counter.words(), counts, threshold(min_count, scale))
    return counted, Totals.of(counts, counter.lengths, min_count, scale)


@dataclass(frozen=True)
class CountedShard:
    runs: list[str]  # the label of each; their files are named by their numbers
    volumes: dict[str, Volume]  # by label


def count_shard(
    folder: Path, shard: Shard, rules: WordRules, skip: list[str], share: float, slow: bool
) -> CountedShard:
    counting, budget = _TextCounter(rules, skip, slow, shard.origin_of), machine.memory_per_worker()
    counted, hashes = CountedShard([], {}), list[Array]()

    def end_run(label: str) -> None:
        write_run(folder / str(len(counted.runs)), counting.counter)
        write_array(folder / f"{len(counted.runs)}{HASHES}", Sketch.of(hashes).hashes)
        hashes.clear()
        counted.runs.append(label)
        counting.counter = WordCounter()

    for label, batches in groupby(shard.texts_by_label(), lambda pair: pair[0]):
        volumes = []
        for _, texts in batches:
            volumes.append(counting.add(chosen := drawn(texts, share)))
            hashes.append(hashes_of(chosen))
            if over_budget(counting.counter, budget):
                end_run(label)
        end_run(label)
        counted.volumes[label] = total(Volume, volumes)
    return counted


def bucket_ranges(text_bytes: int) -> list[range]:
    """The buckets for each file of the counts of so much text."""
    files = 1 if text_bytes < 20_000_000 else 2 << (text_bytes // (2 * TEXT_PER_FILE)).bit_length()
    files = min(files, BUCKETS // GROUPS_PER_FILE)
    return [range(BUCKETS * n // files, BUCKETS * (n + 1) // files) for n in range(files)]


def add_counts(folder: Path, runs: list[Run], buckets: range, min_count: int, scale: int) -> Totals:
    """Write the totals of some buckets, as a fixed number of row groups."""
    budget, step = machine.memory_per_worker(), len(buckets) // GROUPS_PER_FILE
    totals = []

    def added(part: range) -> Iterator[Counted]:
        if (counter := add_up(runs, part, budget)) is None:
            yield from added(part[: len(part) // 2])
            yield from added(part[len(part) // 2 :])
        else:
            counted, figures = _finished(counter, min_count, scale)
            totals.append(figures)
            yield counted

    with open_writer(folder / WORDS_FILE, SCHEMA) as writer:
        for start in range(0, len(buckets), step):
            found = list(added(buckets[start : start + step]))
            counts = np.concatenate([each.counts for each in found])
            if len(counts):
                column = pa.concat_arrays([strings(each.text, each.offsets) for each in found])
                table = pa.Table.from_arrays([column, numbers(counts)], schema=SCHEMA)
                writer.write_table(table, row_group_size=len(table))
    return total(Totals, totals)


def write_counts(path: Path, counts: Counts) -> None:
    """Those that `count_texts` gave."""
    with open_writer(path, SCHEMA) as writer:
        for words, times in counts:
            if len(times):
                column = strings(words.data, np.append(0, words.ends))
                writer.write_table(pa.Table.from_arrays([column, numbers(times)], schema=SCHEMA))
