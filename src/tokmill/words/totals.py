"""The figures of counts, added up as the words go by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.records import total
from tokmill.words.counts import MIN_COUNTS, CountFigures, Remainder, Volume
from tokmill.words.rules import WordRules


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
