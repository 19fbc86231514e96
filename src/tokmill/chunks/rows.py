"""The rows of a shard: what a format gets and gives back, and what a manifest says of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tokmill.core.arrays import Array

# A document's ids in a block: where they end, its number in its clean shard, and its label's there.
SEQUENCE = np.dtype([("end", "<i8"), ("number", "<i4"), ("label", "<i4")])
# One stretch of one document in one row. `document` is its number in its split of the clean
# corpus, `start` is where in the document's ids the stretch begins, and `source` is its label's
# place among the split's `sources`.
SEGMENT = np.dtype(
    [
        *((name, "<i4") for name in ("row", "column", "length", "start")),
        ("document", "<i8"),
        ("source", "<i4"),
    ]
)
STEM = "shard"  # the name of a task's files until their place among the shards is known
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


@dataclass(frozen=True)
class RowFigures:
    """What a task, or a whole split, holds. A figure that does not apply is None."""

    documents: int = 0
    tokens: int = 0  # with the dropped ones, and without padding
    padding: int = 0
    dropped: int = 0
    rows: int = 0
    unknown: int = 0  # tokens
    lost_bytes: int = 0
    empty_documents: int = 0
    space_marks: int | None = None  # literal ▁ in the text, which will decode as spaces
    overlap: int | None = None  # of `windows`: tokens that are in two rows
    template: int | None = None  # of `windows`: tokens such as `[CLS]`
    fim: int | None = None  # documents that were rearranged to fill in the middle
    labelled: int | None = None  # with conversations: tokens to be learned
    # Conversations that were
    shortened: int | None = None
    too_long: int | None = None  # and dropped
    unlabelled: int | None = None  # with nothing to learn; dropped unless `overlong` is `split`
    skipped: int | None = None  # by `on_error`
    lost_reasoning: int | None = None  # rendered without some of it
    spelled: int | None = None  # holding the text of a special token, which stayed text
    spelled_tokens: dict[str, int] | None = None  # the same, for each such token
    lost_tools: int | None = None  # rendered without their list of tools
    endless: int | None = None  # learned without `eos_token`, since answers end in another token


@dataclass(frozen=True)
class Portion:
    """What one source gives, with its repeats, and before any padding or overlap."""

    documents: int = 0  # with `turns: each`, every answer of a conversation is one
    tokens: int = 0
    passes: float | None = None  # its tokens here, over all that it has


def portions(labels: list[str], places: Array, tokens: Array) -> dict[str, Portion]:
    """From each sequence's place among the labels, and its tokens."""
    counts, sums = (np.bincount(places, each, len(labels)) for each in (None, tokens))
    return {name: Portion(int(counts[at]), int(sums[at])) for at, name in enumerate(labels)}


@dataclass(frozen=True)
class RowFile:
    file: str
    rows: int
    phase: int | None = None


@dataclass(frozen=True)
class PhaseFigures:
    length: int
    rows: int
    tokens: int
    by_source: dict[str, Portion]


@dataclass(frozen=True)
class IndexedBlock:
    """A block that the index of `format: indexed` points into."""

    number: int
    first_document: int
    sources: list[int]  # for each of its labels, the place among the split's `sources`


@dataclass(frozen=True, kw_only=True)
class Split(RowFigures):
    shards: list[RowFile]
    by_source: dict[str, Portion] | None = None  # release 0.1 did not record it
    sources: list[str] | None = None  # the labels that segments count from; 0.2 had none
    phases: list[PhaseFigures] | None = None
    blocks: list[IndexedBlock] | None = None
    spare_tokens: int | None = None  # that those blocks hold, and no row does


@dataclass(frozen=True)
class ChunkFigures:
    train: Split
    heldout: Split
    dtype: str | None  # None for `format: text`
    vocab_size: int
    token_ids: dict[str, int]  # by role
    template: tuple[list[int], list[int]]  # the ids before each window, and after it
    pairs: bool | None = None  # whether the rows are preference pairs

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "heldout": self.heldout}


# Gives a row by channel, from its number and from where it lies among all of the file's ids.
# Several threads may call it at once.
ReadRow = Callable[[int, slice], dict[str, Array]]


class Format(NamedTuple):
    suffix: str
    write: Callable[[Path, Rows], None]  # the path has no suffix yet
    open: Callable[[memoryview, str], ReadRow]  # given the file's content and the ids' dtype
    dtypes: tuple[str, ...]  # that it can hold, narrowest first
    # `fixed`: all rows are equally long. `stored`: the file says where each row ends.
    # `unmarked`: rows follow each other with nothing between them. `index`: see indexed.py.
    row_ends: Literal["fixed", "stored", "unmarked", "index"]
    has_columns: bool = False  # for masks and word ids; else these go into files beside it
    uint16_limit: int = 65_536  # the largest vocabulary that it stores in 16 bits
    for_datasets: bool = False  # whether `datasets.load_dataset` reads it


def from_ids(ids: Array) -> ReadRow:
    """For a file that is one flat array."""
    return lambda row, tokens: {"ids": ids[tokens]}
