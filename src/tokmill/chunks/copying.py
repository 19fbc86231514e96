"""Copy many short stretches of one array into another."""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.spans import Texts


@kernel
def _copy_runs(
    source: Array, starts: Array, target: Array, places: Array, lengths: Array, width: int
) -> None:
    for run in range(len(lengths)):
        start, place = at(starts, run) * width, at(places, run) * width
        for index in range(at(lengths, run) * width):
            target[np.uint64(place + index)] = source[np.uint64(start + index)]


def copy_runs(source: Array, starts: Array, target: Array, places: Array, lengths: Array) -> None:
    """`target[place:place + length] = source[start:start + length]` for each run."""
    starts, places, lengths = (
        np.ascontiguousarray(each, np.int64) for each in (starts, places, lengths)
    )
    _copy_runs(
        source.view(np.uint8), starts, target.view(np.uint8), places, lengths, source.itemsize
    )


def framed(
    values: Array, offsets: Array, before: int | None, after: int | None, dtype: str
) -> Array:
    """Each item with a value before it and one after it, where they are given.

    >>> framed(np.array([1, 2, 3]), np.array([0, 2, 3]), None, 9, "uint16").tolist()
    [1, 2, 9, 3, 9]
    """
    values, extra = values.astype(dtype, copy=False), (before is not None) + (after is not None)
    if not extra:
        return values
    edges = offsets + extra * np.arange(len(offsets))
    result = np.empty(edges[-1], dtype)
    copy_runs(values, offsets, result, edges + (before is not None), np.diff(offsets))
    if before is not None:
        result[edges[:-1]] = before
    if after is not None:
        result[edges[1:] - 1] = after
    return result


def with_newlines(texts: Texts) -> Texts:
    """With a line end after each. The texts follow each other in their buffer."""
    offsets = np.append(0, texts.ends)
    data = framed(texts.data, offsets, None, ord("\n"), "uint8")
    return Texts.of(data, offsets + np.arange(len(offsets)))
