"""Bits per byte, from the losses that a model had on some rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError

if TYPE_CHECKING:
    from tokmill.chunks.reader import Row


class BitsPerByte(NamedTuple):
    overall: float
    by_source: dict[str, float]
    bytes: dict[str, int]  # by source: the text that was scored, to weigh several results by


def bits_per_byte(
    row_of: Callable[[int], "Row"],
    rows: int,
    losses: Iterable[Any] | Mapping[int, Any],
    widths: Array,
    positions: bool,
    most: int,
) -> BitsPerByte:
    """`widths` has each id's bytes. With `positions`, a segment's first token has no label.

    `most` is the length of the longest row, if rows have a set one.
    """
    nats, sizes, seen = dict[str, float](), Counter[str](), 0
    for index, given in losses.items() if isinstance(losses, Mapping) else enumerate(losses):
        if index >= rows:
            raise SettingError("losses", f"there are only {rows:,} rows; give one item for each")
        row, seen = row_of(index), seen + 1
        loss = np.array(given.tolist() if hasattr(given, "tolist") else given, np.float64)
        if loss.ndim != 1 or len(loss) < row.filled - 1 or len(loss) >= (most or len(loss) + 1):
            raise SettingError(
                "losses",
                f"row {index:,} has {len(row.ids):,} tokens, and its losses have the shape "
                f"{loss.shape}; give one for each token but the first, as "
                'cross_entropy(logits[:-1], ids[1:], reduction="none") does',
            )
        if loss.min(initial=0) < -1e-3:
            raise SettingError(
                "losses", "some are below 0; if they are log-probabilities, negate them"
            )
        counted = widths[row.ids] * (1 if row.mask is None else row.mask > 0)
        for _, column, length, _, _, label in row.segments.tolist():
            places = np.arange(max(1, column + positions), column + length)
            places = places[counted[places] > 0]
            nats[label] = nats.get(label, 0) + float(loss[places - 1].sum())
            sizes[label] += int(counted[places].sum())
    if seen < rows and not isinstance(losses, Mapping):
        advice = "give one for each, or a dict by row number for some"
        raise SettingError("losses", f"it has {seen:,} items for {rows:,} rows; {advice}")
    if not sizes.total():
        raise SettingError("losses", "no text was scored; check that the split has rows")
    scored = {label: size for label, size in sorted(sizes.items()) if size}
    by_source = {label: nats[label] / math.log(2) / size for label, size in scored.items()}
    return BitsPerByte(sum(nats.values()) / math.log(2) / sizes.total(), by_source, scored)
