"""Which tokenizer needs the fewest tokens, as far as the text can tell.

Intervals come from a paired bootstrap: the documents are drawn again with replacement, many times,
and every tokenizer is measured on the same draws.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.documents.sampling import seeded_hashes
from tokmill.report.figures import Interval

DRAWS = 1000
OUTSIDE = 25  # draws at each end, for an interval of 95%
MOST_GROUPS = 500  # more documents are dealt into so many groups, which are drawn whole
MIN_DOCUMENTS = 10  # fewer cannot show how much documents vary
MAX_LOST = 0.001  # the share of some text that a tokenizer may lose, and still be its best
MAX_SPACES = 0.01  # and the share that it may drop as whitespace, beyond what another drops


class Tally(NamedTuple):
    """One tokenizer on some documents."""

    lengths: Array  # the bytes of each
    costs: Array  # its tokens; a byte that is lost counts as one
    lost: int  # bytes
    spaces: int  # whitespace that is dropped

    @property
    def bytes_per_token(self) -> float:
        return ratio(self.lengths.sum(), self.costs.sum())

    @property
    def lost_rate(self) -> float:
        return self.lost / max(1, int(self.lengths.sum()))

    @property
    def space_rate(self) -> float:
        return self.spaces / max(1, int(self.lengths.sum()))


def ratio(top: float, bottom: float) -> float:
    return round(float(top / bottom), 4) if bottom else 0.0


@lru_cache(4)
def _draws(groups: int) -> Array:
    keys = seeded_hashes(np.arange(DRAWS * groups), 0) % np.uint64(groups)
    return keys.astype(np.int64).reshape(DRAWS, groups)


def _totals(values: Array) -> Array:
    """The sum in each draw. Sums of whole numbers are the same on every machine."""
    groups = min(len(values), MOST_GROUPS)
    dealt = np.append(values, np.zeros(-len(values) % groups, np.int64)).reshape(-1, groups)
    totals: Array = dealt.sum(axis=0)[_draws(groups)].sum(axis=1)
    return totals


def _middle(values: Array) -> Interval:
    values = np.sort(values)
    return Interval(float(values[OUTSIDE - 1]), float(values[-OUTSIDE]))


def interval(tops: Array, bottoms: Array) -> Interval | None:
    """For the ratio of two sums over the same documents; None if those are too few."""
    if len(tops) < MIN_DOCUMENTS:
        return None
    return _middle(_totals(tops) / _totals(bottoms).clip(1))


def extremes_interval(columns: list[Array]) -> Interval | None:
    """The same for the largest of several such sums over the smallest."""
    if len(columns[0]) < MIN_DOCUMENTS:
        return None
    totals = np.stack([*map(_totals, columns)])
    return _middle(totals.max(axis=0) / totals.min(axis=0).clip(1))


class Standing(NamedTuple):
    """The outcome of one comparison."""

    leaders: list[str]  # the one with the fewest tokens, and those that cannot be told from it
    second: str | None
    saving: float  # the share of the second's tokens that the first saves
    interval: Interval | None
    barred: dict[str, str]  # by tokenizer: why it takes no part

    @property
    def winner(self) -> str | None:
        return self.leaders[0] if len(self.leaders) == 1 and self.second else None

    @property
    def why_no_winner(self) -> str:
        """If several lead."""
        names = " and ".join(self.leaders)
        if not self.saving and len(self.leaders) == 2:
            return f"{names} need the same number of tokens"
        if not self.interval:
            return f"it takes {MIN_DOCUMENTS} documents to show that a difference is no chance"
        return f"the difference between {names} is so small that other documents could reverse it"


def rank(tallies: Mapping[str, Tally], barred: Mapping[str, str]) -> Standing:
    """Some are `barred` already; so is one whose tokens are few because it loses text."""
    barred = {name: barred[name] for name in tallies if name in barred}
    for name, each in tallies.items():
        if each.lost_rate > MAX_LOST:
            barred.setdefault(name, "loses text")
    least = min((each.space_rate for key, each in tallies.items() if key not in barred), default=0)
    for name, each in tallies.items():
        if each.space_rate > least + MAX_SPACES:
            barred.setdefault(name, "drops whitespace")
    costs = {name: each.costs for name, each in tallies.items() if name not in barred}
    order = sorted(costs, key=lambda name: int(costs[name].sum()))
    if len(order) < 2:
        return Standing(order, None, 0, None, barred)
    first, second, *_ = order
    savings = {name: interval(costs[name] - costs[first], costs[name]) for name in order[1:]}
    tied = [name for name, each in savings.items() if not (each and each.low > 0)]
    saving = 1 - int(costs[first].sum()) / max(1, int(costs[second].sum()))
    return Standing([first, *tied], second, saving, savings[second], barred)
