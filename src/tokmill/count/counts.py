"""Counts: the distinct words of some text, and how often each occurs. Training sees nothing else.

On disk they are Parquet files with the columns `word` and `count`. If the corpus has parallel text,
`labels/N/` has the training words and the parallel words of its label number N too.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.core.arrays import Array, view_numbers, view_strings
from tokmill.core.records import Json, total
from tokmill.core.spans import Spans
from tokmill.core.work.manifest import Artifact
from tokmill.split.rules import WordRules

SCHEMA = pa.schema([("word", pa.string()), ("count", pa.int64())])
PARALLEL_FILE = "parallel.parquet"
# The figures say what each of these would leave, so that training can name one that fits.
MIN_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100, 1000, 10_000)


@dataclass(frozen=True)
class Volume:
    """Some text that was counted."""

    documents: int = 0
    bytes: int = 0
    words: int = 0
    space_marks: int | None = None  # how often it has a literal ▁, if that stands for a space


@dataclass(frozen=True)
class Remainder:
    """The distinct words that occur at least `min_count` times, and their length."""

    min_count: int
    distinct: int
    bytes: int


@dataclass(frozen=True)
class CountFigures:
    normalizer: Json | None
    pre_tokenizer: Json | None
    documents: int
    bytes: int
    words: int  # after weights, and without the rare ones
    distinct: int
    rare_words: int
    rare_distinct: int
    by_min_count: list[Remainder]
    by_source: dict[str, Volume] | None = None  # before weights; release 0.1 did not record it
    space_marks: int | None = None
    scale: int | None = None  # with fractional weights: what one occurrence adds to a count
    parallel: list[str] | None = None  # the labels of the corpus's parallel text
    parallel_counted: float | None = None  # the share of that text which is training text too


class WordGroup(NamedTuple):
    words: Spans  # end to end
    counts: Array


@dataclass(frozen=True)
class Counts:
    """Iterating gives the words a group at a time, so that they need not all be in memory."""

    figures: CountFigures
    groups: Iterable[WordGroup]
    # For each label of the parallel text: its training words, without weights; and that text's
    by_label: dict[str, Iterable[WordGroup]] = field(default_factory=dict)
    parallel: dict[str, Iterable[WordGroup]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[WordGroup]:
        return iter(self.groups)

    @property
    def scale(self) -> int:
        return self.figures.scale or 1

    @property
    def rules(self) -> WordRules:
        """How the text was cut into these words. Keys are sorted, as they are in a manifest."""
        parts = [self.figures.normalizer, self.figures.pre_tokenizer]
        return WordRules(*json.loads(json.dumps(parts, sort_keys=True)))


@dataclass(frozen=True)
class _Files:
    paths: list[Path]

    def __iter__(self) -> Iterator[WordGroup]:
        for path in self.paths:
            with pq.ParquetFile(str(path)) as file:
                for index in range(file.num_row_groups):
                    table = file.read_row_group(index, use_threads=False)
                    words = Spans.of(*view_strings(table["word"]))
                    yield WordGroup(words, view_numbers(table["count"], np.int64))


def label_folder(number: int) -> str:
    return f"labels/{number:03d}"


def read_counts(artifact: Artifact[CountFigures]) -> Counts:
    artifact.verify()

    def files(start: str) -> _Files:
        names = artifact.manifest.files
        return _Files([artifact.folder / each for each in names if each.startswith(start)])

    counts = Counts(artifact.figures, files("words-"))
    for number, label in enumerate(artifact.figures.parallel or ()):
        counts.parallel[label] = files(f"{label_folder(number)}/{PARALLEL_FILE}")
        if (own := files(f"{label_folder(number)}/words-")).paths:
            counts.by_label[label] = own
    return counts


def threshold(least: int, scale: int) -> int:
    """The count that stands for so many occurrences. For one, any will do, whatever its weight."""
    return least * scale if least > 1 else 1


@dataclass(frozen=True)
class Totals:
    """The figures of some words. Those of sets with no word in common can be added up."""

    words: int
    rare_words: int
    rare_distinct: int
    distinct: dict[int, int]  # that occur at least so often, for each of MIN_COUNTS
    lengths: dict[int, int]  # of those

    @classmethod
    def of(cls, counts: Array, lengths: Array, min_count: int, scale: int = 1) -> Self:
        kept = counts >= threshold(min_count, scale)
        rare, counts, lengths = counts[~kept], counts[kept], lengths[kept]
        totals = cls(int(counts.sum()), int(rare.sum()), len(rare), {}, {})
        for least in MIN_COUNTS:
            frequent = np.flatnonzero(counts >= threshold(least, scale))
            counts, lengths = counts[frequent], lengths[frequent]
            totals.distinct[least], totals.lengths[least] = len(counts), int(lengths.sum())
        return totals

    def figures(
        self, rules: WordRules, by_source: dict[str, Volume], scale: int = 1
    ) -> CountFigures:
        text = total(Volume, by_source.values())
        return CountFigures(
            *rules,
            documents=text.documents,
            bytes=text.bytes,
            words=self.words // scale,
            distinct=self.distinct[1],
            rare_words=self.rare_words // scale,
            rare_distinct=self.rare_distinct,
            by_min_count=[Remainder(n, self.distinct[n], self.lengths[n]) for n in MIN_COUNTS],
            by_source=by_source,
            space_marks=text.space_marks,
            scale=scale if scale > 1 else None,
        )
