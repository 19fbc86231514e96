"""The rows of one shard, as every format gets them and as every reader gives them back."""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array

# One stretch of one document in one row. `document` is its number in its split of the clean
# corpus, and `start` is where in the document's ids the stretch begins.
SEGMENT = np.dtype(
    [("row", "<i4"), ("column", "<i4"), ("length", "<i4"), ("start", "<i4"), ("document", "<i8")]
)
STEM = "shard"  # the name of a task's files until their place among the shards is known
CHOSEN, REJECTED = 1, 2  # in the mask of a preference pair, whose prompt has 0
IGNORE = -100  # the label that PyTorch's loss leaves out
SIDE_FOLDERS = {"mask": "masks", "word_ids": "word_ids"}  # for formats with no columns


class Rows(NamedTuple):
    values: dict[str, Array]  # flat, by channel
    offsets: Array
    segments: Array
    filled: Array  # each row's length without its padding


def filled_lengths(segments: Array, suffix: int) -> Array:
    """`suffix` is the number of template tokens after a row's last segment."""
    last = segments[np.diff(segments["row"], append=-1) != 0]
    return np.array(last["column"] + last["length"] + suffix, np.int64)
