"""The figures of counts, added up as the words go by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.records import total
from tokmill.words.counts import MIN_COUNTS, CountFigures, Remainder, Volume
from tokmill.words.rules import WordRules


@dataclass(frozen=True)
class Totals:
    """The figures of some words. Those of sets with no word in common can be added up."""

    words: int
    rare_words: int
    rare_distinct: int
    distinct: dict[int, int]  # that occur at least so often, for each of MIN_COUNTS
    lengths: dict[int, int]  # of those

    @classmethod
    def of(cls, counts: Array, lengths: Array, min_count: int) -> Self:
        kept = counts >= min_count
        rare, counts, lengths = counts[~kept], counts[kept], lengths[kept]
        totals = cls(int(counts.sum()), int(rare.sum()), len(rare), {}, {})
        for least in MIN_COUNTS:
            frequent = np.flatnonzero(counts >= least)
            counts, lengths = counts[frequent], lengths[frequent]
            totals.distinct[least], totals.lengths[least] = len(counts), int(lengths.sum())
        return totals

    def figures(self, rules: WordRules, by_source: dict[str, Volume]) -> CountFigures:
        text = total(Volume, by_source.values())
        return CountFigures(
            *rules,
            documents=text.documents,
            bytes=text.bytes,
            words=self.words,
            distinct=self.distinct[1],
            rare_words=self.rare_words,
            rare_distinct=self.rare_distinct,
            by_min_count=[Remainder(n, self.distinct[n], self.lengths[n]) for n in MIN_COUNTS],
            by_source=by_source,
            space_marks=text.space_marks,
        )
