"""What a model would give with a smaller vocabulary, without encoding again.

Undoing the last merge turns each of its tokens into its two parts, and so on backwards. That is
exact if each merge makes a new token, in order of id; other models have only their own size.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tokmill.core.arrays import Array
from tokmill.models.families import Bpe
from tokmill.models.model import Model

USUAL = (4096, 8192, 16_384, 32_000, 50_000, 65_536, 100_000, 131_072, 200_000, 262_144)
CHARTED = sorted({base << power for power in range(22) for base in (256, 320, 384, 448)})
ALIKE = 0.01  # two sizes that differ by less count as equal


def are_alike(one: int, other: int) -> bool:
    return abs(one - other) <= ALIKE * max(one, other)


def _merges(model: Model) -> Array:
    """Rows of left, right and the token that they make; none if the model cannot be cut."""
    if isinstance(model, Bpe) and not (model.ignore_merges or model.is_marked):
        vocab = model.vocab
        rows = [(vocab[left], vocab[right], vocab[left + right]) for left, right in model.merges]
        table = np.array(rows, np.int64).reshape(-1, 3)
        if (np.diff(table[:, 2]) > 0).all() and (table[:, :2].max(axis=1) < table[:, 2]).all():
            return table
    return np.empty((0, 3), np.int64)


class Sizes:
    """The sizes that one model can have."""

    def __init__(self, model: Model) -> None:
        self.own, self._merges = model.size, _merges(model)
        self.least = int(self._merges[0, 2]) if len(self._merges) else self.own

    def nearest(self, size: int) -> int | None:
        """The size that it has for a comparison at some size, if it can take part."""
        if self.least <= size <= self.own:
            return size
        return self.own if are_alike(size, self.own) else None

    def pieces(self, sizes: Sequence[int]) -> Array:
        """By token and then by size: how many tokens it falls into."""
        pieces = np.ones((self.own, len(sizes)), np.int32)
        waiting, is_known = self._merges, np.ones(self.own, bool)
        is_known[waiting[:, 2]] = False
        while len(waiting):
            ready = is_known[waiting[:, 0]] & is_known[waiting[:, 1]]
            (left, right, made), waiting = waiting[ready].T, waiting[~ready]
            pieces[made] = np.where(made[:, None] < sizes, 1, pieces[left] + pieces[right])
            is_known[made] = True
        return pieces


def common_size(models: Mapping[str, Sizes]) -> int | None:
    """The largest own size of one at which the most can be compared; None if no two can."""

    def takers(size: int) -> tuple[int, int]:
        return sum(each.nearest(size) is not None for each in models.values()), size

    count, size = max(takers(each.own) for each in models.values())
    return size if count > 1 else None
