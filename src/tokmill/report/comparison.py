"""Several tokenizers on one sample, and how they stand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tokmill.core.phrases import percent
from tokmill.documents.figures import CleanFigures
from tokmill.report.figures import Parity
from tokmill.report.leaks import MAX_TRAINED
from tokmill.report.metrics import Measured
from tokmill.report.ranking import MAX_LOST, MIN_DOCUMENTS, Standing, rank
from tokmill.report.sample import Sample
from tokmill.report.settings import Checked
from tokmill.report.sizes import are_alike

MOSTLY = 0.8  # a source with a larger share of the text decides the winner alone
TRAINED = "was trained on this text"


class Compared(NamedTuple):
    kind: str
    library: Any
    unknown_id: int | None
    unknown_name: str
    measured: Measured
    gates: list[Checked] | None  # None for a baseline

    @property
    def trained_by_source(self) -> dict[str, float | None]:
        """The share of each one's documents; empty if its training text is not known at all."""
        leaks = self.measured.leaks
        return {label: each.share for label, each in leaks.by_label.items()} if leaks else {}

    @property
    def seen_sources(self) -> dict[str, float]:
        """Those of whose documents it was trained on too large a share, with that."""
        return {
            k: each for k, each in self.trained_by_source.items() if each and each > MAX_TRAINED
        }

    @property
    def failed(self) -> list[Checked]:
        return [each for each in self.gates or () if not each.passed]


class Fairest(NamedTuple):
    """The tokenizer that serves the languages most evenly, and what that costs."""

    name: str
    rival: str | None  # the other one that needs fewer tokens in the most languages
    dearer: int  # in how many
    dearest: str  # the language where the difference is largest
    extra: float  # the share of tokens that it needs more there


@dataclass(frozen=True)
class Comparison:
    corpus_name: str | None  # both are None without a project: the text is then the user's own
    corpus: CleanFigures | None
    sample: Sample
    tokenizers: dict[str, Compared]
    common_size: int | None

    @cached_property
    def _barred(self) -> dict[str, str]:
        barred = {}
        for name, each in self.tokenizers.items():
            if each.failed:
                barred[name] = "fails a gate"
            elif (each.measured.metrics.trained_on or 0) > MAX_TRAINED:
                barred[name] = TRAINED
        return barred

    @cached_property
    def overall(self) -> Standing:
        return rank({k: each.measured.whole for k, each in self.tokenizers.items()}, self._barred)

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader of the winner's name must know too."""
        if not (name := self.overall.winner):
            return []
        measured, found = self.tokenizers[name].measured, []
        if not measured.leaks:
            found.append(f"If {name} was trained on this text, its lead is too large.")
        sizes = {label: int(each.lengths.sum()) for label, each in measured.by_source.items()}
        largest = max(sizes, key=sizes.__getitem__)
        if len(sizes) > 1 and (share := sizes[largest] / sum(sizes.values())) > MOSTLY:
            found.append(f"{percent(share)} of this text is {largest}; see each source too.")
        return found

    @cached_property
    def at_common_size(self) -> Standing | None:
        """None if the sizes are equal anyway."""
        sizes = [each.measured.metrics.vocab_size for each in self.tokenizers.values()]
        if are_alike(min(sizes), max(sizes)) or not self.common_size:
            return None
        tallies = {name: each.measured.at_common_size for name, each in self.tokenizers.items()}
        return rank({name: each for name, each in tallies.items() if each}, self._barred)

    @cached_property
    def order(self) -> list[str]:
        """The fewest tokens first; those that cannot be ranked last."""
        costs = {name: each.measured.whole.costs.sum() for name, each in self.tokenizers.items()}
        return sorted(costs, key=lambda name: (name in self.overall.barred, costs[name]))

    @cached_property
    def parallel_barred(self) -> dict[str, str]:
        """Those whose tokens for the parallel text would mislead, and why."""
        barred = {}
        for name, each in self.tokenizers.items():
            if each.failed:
                barred[name] = "fails a gate"
            elif (each.measured.metrics.parallel_trained_on or 0) > MAX_TRAINED:
                barred[name] = TRAINED
            elif any(tally.lost_rate > MAX_LOST for tally in each.measured.parallel.values()):
                barred[name] = "loses text"
        return barred

    @cached_property
    def parities(self) -> dict[str, Parity]:
        """Of all the others, the most even first."""
        found = {
            name: each.measured.metrics.parity
            for name, each in self.tokenizers.items()
            if each.measured.metrics.parity and name not in self.parallel_barred
        }
        return dict(sorted(found.items(), key=lambda pair: pair[1].worst_over_best))

    @cached_property
    def fairest(self) -> Fairest | None:
        if not self.parities:
            return None
        (name, own), *others = self.parities.items()
        found = [Fairest(name, None, 0, "", 0)]
        for rival, theirs in others:
            extra = {k: each / max(1, theirs.tokens[k]) - 1 for k, each in own.tokens.items()}
            dearest, dearer = max(extra, key=extra.__getitem__), sum(x > 0 for x in extra.values())
            found.append(Fairest(name, rival, dearer, dearest, extra[dearest]))
        return max(found, key=lambda each: each.dearer)

    def best_of_row(self, group: str, row: str) -> str | None:
        """`group` is `by_source` or `by_script`. If the best is barred, the next is not best."""
        tallies = {k: getattr(each.measured, group)[row] for k, each in self.tokenizers.items()}
        trained = {name: why for name, why in self._barred.items() if why == TRAINED}
        if not (winner := rank(tallies, trained).winner) or winner in self.overall.barred:
            return None
        seen = self.tokenizers[winner].seen_sources  # any of them may be most of a script's text
        return None if (row in seen if group == "by_source" else seen) else winner

    @cached_property
    def too_little(self) -> dict[str, int]:
        """The sources that have too few documents in the sample to be judged, and how many."""
        sampled = self.sample.by_source
        labels = [k for k, x in self.corpus.by_source.items() if x.kept] if self.corpus else sampled
        counts = {label: sum(batch.size for batch in sampled.get(label, ())) for label in labels}
        return {label: count for label, count in counts.items() if count < MIN_DOCUMENTS}
