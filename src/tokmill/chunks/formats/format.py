"""What a format declares."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from tokmill.chunks.rows import Rows
from tokmill.core.arrays import Array

# Gives a row by channel, from its number and from where it lies among all of the file's ids.
# Several threads may call it at once.
ReadRow = Callable[[int, slice], dict[str, Array]]


class Format(NamedTuple):
    suffix: str
    write: Callable[[Path, Rows], None]  # the path has no suffix yet
    open: Callable[[Path, str], ReadRow]  # given the ids' dtype
    dtypes: tuple[str, ...]  # that it can hold, narrowest first
    # `fixed`: all rows are equally long. `stored`: the file says where each row ends.
    # `unmarked`: rows follow each other with nothing between them.
    row_ends: Literal["fixed", "stored", "unmarked"]
    has_columns: bool = False  # for masks and word ids; else these go into files beside it
    uint16_limit: int = 65_536  # the largest vocabulary that it stores in 16 bits
    for_datasets: bool = False  # whether `datasets.load_dataset` reads it


def from_ids(ids: Array) -> ReadRow:
    """For a file that is mapped into memory as one flat array."""
    return lambda row, tokens: {"ids": ids[tokens]}
