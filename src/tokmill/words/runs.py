"""Word counts on their way from shards to the total: runs on disk, in buckets by hash.

A run is three files: `.text` has the words end to end, `.entries` their lengths and counts, and
`.index` where each bucket starts in both. Within a bucket, words are in the order in which they
first appear. Adding runs in order keeps that, so no result depends on where a run was cut.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import offsets_of, read_range, write_array
from tokmill.core.spans import Spans
from tokmill.core.work.keys import Stored
from tokmill.words.buckets import BUCKETS, by_bucket
from tokmill.words.counter import WordCounter

ENTRY = np.dtype([("length", "<u4"), ("count", "<u4")])  # a shard is smaller than 4 GB
PLACE = np.dtype([("entry", "<u4"), ("byte", "<u4")])
BYTES_PER_WORD = 220  # in a table at its emptiest, beside three copies of the text


class Run(NamedTuple):
    folder: Stored
    name: str  # of its files, without their suffixes
    weight: int


def write_run(path: Path, counter: WordCounter) -> None:
    (text, offsets, counts), buckets = by_bucket(counter.words(), counter.counts())
    entries, index = np.empty(len(counts), ENTRY), np.empty(BUCKETS + 1, PLACE)
    entries["length"], entries["count"] = np.diff(offsets), counts
    index["entry"] = offsets_of(np.bincount(buckets, minlength=BUCKETS))
    index["byte"] = offsets[index["entry"]]
    for suffix, array in ((".text", text), (".entries", entries), (".index", index)):
        write_array(path.with_suffix(suffix), array)


def add_up(runs: Sequence[Run], buckets: range, budget: int) -> WordCounter | None:
    """The total of some buckets; None if they are several and need more memory than `budget`."""
    counter = WordCounter()
    for folder, name, weight in runs:
        path = folder.path / name
        index = read_range(path.with_suffix(".index"), PLACE, buckets.start, buckets.stop + 1)
        (first_entry, first_byte), (last_entry, last_byte) = index[0].tolist(), index[-1].tolist()
        entries = read_range(path.with_suffix(".entries"), ENTRY, first_entry, last_entry)
        text = read_range(path.with_suffix(".text"), np.uint8, first_byte, last_byte)
        words = Spans.of(text, offsets_of(entries["length"]))
        counter.add(words, entries["count"].astype(np.int64) * weight)
        if len(buckets) > 1 and over_budget(counter, budget):
            return None
    return counter


def over_budget(counter: WordCounter, budget: int) -> bool:
    """Leaves room for the table to double, or to be sorted."""
    return counter.size * BYTES_PER_WORD + 3 * counter.length > budget
