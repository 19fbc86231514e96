"""Choose the tokens that serve a corpus best, for the families in which no token needs another.

Each round encodes the words, and drops the tenth of the tokens whose loss adds the fewest: those
that are seldom used, or whose text takes few of the others.
"""

from collections.abc import Callable, Iterable

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array
from tokmill.core.progress import Progress
from tokmill.core.spans import Spans
from tokmill.core.work.tasks import in_threads
from tokmill.count.counts import Counts, WordGroup
from tokmill.encode.unigram import Viterbi
from tokmill.encode.word_models import any_word_model
from tokmill.models.model import Model
from tokmill.train.batches import in_batches, occurrences, usage
from tokmill.train.portable import highest, log

SHRINK = 0.9
BYTES_PER_BYTE = 10  # of the words: twice what they and their endings take
TIE_BREAK = 0.00001  # of a token's log probability: too little to be worth one token more

Costs = Callable[[Array], Array]  # from the ids that are left to what losing each would add


def in_rounds(ids: Array, fixed: Array, size: int, costs: Costs, progress: Progress) -> Array:
    """`size` of the `ids`, with all the `fixed` ones."""
    with progress("trim", max(0, len(ids) - size)) as advance:
        while len(ids) > size:
            values = np.where(np.isin(ids, fixed), np.inf, costs(ids))
            fewer = max(size, int(len(ids) * SHRINK))
            advance(len(ids) - fewer)
            ids = ids[highest(values, fewer)]
    return ids


def by_lookup(model: Model, words: Counts) -> Costs:
    """For WordPiece and WordLevel: a loss adds about one token for each use."""
    names = {index: text for text, index in model.ids.items()}

    def costs(ids: Array) -> Array:
        smaller = model.only(names[index] for index in ids.tolist())
        counts = usage(words, any_word_model(smaller), smaller.size)
        return counts[[smaller.ids[names[index]] for index in ids.tolist()]]

    return costs


class ByViterbi:
    """For Unigram. With `rescore`, each token is scored so that words take the fewest."""

    def __init__(self, cut: Viterbi, tokens: Spans, words: Counts, *, rescore: bool) -> None:
        """`tokens` has the text of each id; none for one that no text becomes."""
        self.cut, self.tokens, self.words, self.rescore = cut, tokens, words, rescore
        self._matched: list[tuple[WordGroup, Array]] = []  # for all rounds, if they fit in memory
        self._fits = BYTES_PER_BYTE * words.figures.by_min_count[0].bytes < machine.memory()

    def _batches(self) -> Iterable[tuple[WordGroup, Array | None]]:
        if not self._fits:
            return ((each, None) for each in in_batches(self.words))
        if not self._matched:
            endings = self.cut.matcher.endings
            self._matched += in_threads(lambda x: (x, endings(x.words)), in_batches(self.words))
        return self._matched

    def usage(self, ids: Array) -> Array:
        cut, size = self.cut.only(ids, self.cut.scores), self.tokens.size

        def count(batch: tuple[WordGroup, Array | None]) -> Array:
            (words, times), endings = batch
            return occurrences(cut(words, endings), times, size)

        counts = sum(in_threads(count, self._batches()), np.zeros(size))
        if self.rescore:
            scores = -1 + TIE_BREAK * log((counts + 0.5) / max(1, counts.sum()))
            cut = cut.only(ids, scores.round(10))
        self.cut = cut
        return counts[ids]

    def __call__(self, ids: Array) -> Array:
        counts = self.usage(ids)
        instead = np.diff(self.cut(self.tokens.select(ids), parts_only=True).offsets)
        costs: Array = counts * (instead - 1).clip(1)
        return costs
