"""Parity-aware merges (Foroutan et al., arXiv 2508.04796).

Each merge is for the language whose parallel text has the most tokens at that moment. That
language's most frequent pair is merged, in all languages. As in the library's `ParityBpeTrainer`,
a tie between languages goes to the first, and one between pairs to the greatest (left, right) text.
"""

from bisect import bisect
from collections.abc import Callable, Iterable

import numpy as np

from tokmill.core.errors import SettingError
from tokmill.core.phrases import some
from tokmill.core.progress import Progress
from tokmill.count.counts import Counts, WordGroup, threshold
from tokmill.train.batches import Symbols
from tokmill.train.merge.kernels import EXHAUSTED
from tokmill.train.merge.loop import Join, Learned, learn, merge_all
from tokmill.train.merge.pairs import Pairs, Scratch
from tokmill.train.settings import Balancing

Spell = Callable[[Iterable[WordGroup]], Iterable[Symbols]]  # words as their starting symbols

NO_PARALLEL = "parity needs parallel text; give the corpus a source with use: parallel"
LISTED = 12
MAX_COUNTED = 0.5  # of the steering text; short messages such as "Yes" are in both by chance


class _TextOrder:
    """Gives each token a rank, so that a kernel can compare their texts."""

    def __init__(self, tokens: list[str], size: int) -> None:
        self.ranks = np.zeros(size, np.int64)
        self._ids = sorted(range(len(tokens)), key=tokens.__getitem__)
        self._texts = sorted(tokens)
        self._spread()

    def _spread(self) -> None:
        self.ranks[self._ids] = np.arange(1, len(self._ids) + 1) * (2**62 // (len(self._ids) + 1))

    def add(self, token: int, text: str) -> None:
        """It gets the rank midway between its neighbours', while there is room."""
        at = bisect(self._texts, text)
        low = int(self.ranks[self._ids[at - 1]]) if at else 0
        high = int(self.ranks[self._ids[at]]) if at < len(self._ids) else 2**62
        self._texts.insert(at, text)
        self._ids.insert(at, token)
        self.ranks[token] = (low + high) // 2
        if high - low < 2:
            self._spread()


class _Fair:
    """Chooses pairs for the merge loop."""

    def __init__(
        self, counts: Counts, spell: Spell, room: int, tokens: list[str], settings: Balancing
    ) -> None:
        size = min(settings.vocab_size, len(tokens) + room)  # each merge uses up a symbol
        self._tokens, self._order = tokens, _TextOrder(tokens, size)
        scratch, least = Scratch.of(size, self._order.ranks), max(1, settings.min_frequency)

        def pairs_of(groups: Iterable[WordGroup]) -> Pairs:
            words = list(spell(groups))
            cells = sum(len(each.ids) + len(each.counts) for each in words)
            return Pairs(words, cells, scratch, least, keep_all=True)

        self._plain_left, self._plain = settings.global_merges or 0, None
        if self._plain_left:
            weighted = threshold(settings.min_frequency, counts.scale)
            self._plain = Pairs(spell(counts), room, scratch, weighted, keep_all=False)
        self._training = {label: pairs_of(each) for label, each in counts.by_label.items()}
        self._parallel = {label: pairs_of(counts.parallel[label]) for label in self._training}
        self.exhausted: dict[str, int] = {}  # by label: the size of the vocabulary at that time

    def best(self) -> int:
        if self._plain is not None and (pair := self._plain.best()) != EXHAUSTED:
            return pair
        self._plain = None
        while self._training:
            label = max(self._training, key=lambda each: len(self._parallel[each]))
            if (pair := self._training[label].best()) != EXHAUSTED:
                return pair
            self.exhausted[label] = len(self._tokens)
            del self._training[label], self._parallel[label]
        return EXHAUSTED

    def merge(self, pair: int, token: int, reused: bool) -> None:
        if not reused:
            self._order.add(token, self._tokens[token])
        for each in (*self._training.values(), *self._parallel.values()):
            each.merge(pair, token, reused)
        if self._plain is not None:
            self._plain.merge(pair, token, reused)
            self._plain_left -= 1
            self._plain = self._plain if self._plain_left else None


def learn_balanced(
    counts: Counts,
    spell: Spell,
    room: int,
    tokens: list[str],
    join: Join,
    settings: Balancing,
    progress: Progress,
) -> Learned:
    """The merge loop, with parity if the settings ask for it."""
    size, least = settings.vocab_size, settings.min_frequency
    if settings.balance != "parity":
        options = {"vocab_size": size, "min_frequency": least, "scale": counts.scale}
        return learn(spell(counts), room, tokens, join, **options, progress=progress)
    warnings = _unmatched(counts, settings)
    tokens = list(tokens)  # merge_all adds to it, and _Fair reads the new ones
    fair = _Fair(counts, spell, room, tokens, settings)
    learned = merge_all(fair, tokens, join, size, least, progress)
    if len(learned.merges) <= (settings.global_merges or 0):
        warnings.append(
            f"all {len(learned.merges):,} merges are global ones, so parity does nothing; "
            "lower global_merges"
        )
    elif fair.exhausted:
        named = some(
            (f"{label} (at {at:,} tokens)" for label, at in fair.exhausted.items()), LISTED
        )
        advice = "lower min_frequency, or add text" if least > 1 else "add text in each"
        warnings.append(f"no pair was left to merge for {named}, so parity ends there; {advice}")
    return learned._replace(remarks=tuple(warnings))


def _unmatched(counts: Counts, settings: Balancing) -> list[str]:
    """Warnings of the labels that have only one of the two kinds of text."""
    if not counts.parallel:
        raise SettingError("balance", NO_PARALLEL)
    sources = [label for label, each in (counts.figures.by_source or {}).items() if each.words]
    if not counts.by_label:
        raise SettingError(
            "balance",
            f"the parallel text has {some(counts.parallel, LISTED)}, and the training text "
            f"{some(sources, LISTED)}; give the sources those names, with name or source_field",
        )
    warnings = []
    if lacking := [label for label in counts.parallel if label not in counts.by_label]:
        warnings.append(
            f"there is no training text for {some(lacking, LISTED)}, so parity does nothing there; "
            "add a source with each such name, and a weight above 0"
            + (" (for gettext, field: msgid gives en)" if "en" in lacking else "")
        )
    if (share := counts.figures.parallel_counted or 0) > MAX_COUNTED:
        warnings.append(
            f"{share:.0%} of the parallel text that steers is training text too, so small "
            "languages seem better served than they are; take it from other files"
        )
    if idle := [label for label in sources if label not in counts.parallel]:
        part = "only the global merges" if settings.global_merges else "no merge"
        warnings.append(
            f"there is no parallel text for {some(idle, LISTED)}, so that text decides {part}; "
            "name such a source after its language, or raise global_merges"
        )
    return warnings
