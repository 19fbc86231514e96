"""Encoded documents on their way from the encoder to the rows.

A block is a folder with `offsets.bin` and one flat file for each channel, a value for each token:

    ids        the token
    mask       1 where a trainer should learn it (corpora with conversations)
    word_ids   the number of its word in the document (`windows`)

`format: text` has other channels, with a value for each byte: see text_rows.py.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.rows import Portion, RowFigures
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.errors import SettingError
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.records import total
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved

Channels = dict[str, str]  # name -> dtype


class Sequences(NamedTuple):
    """Encoded documents in memory."""

    values: dict[str, Array]  # by channel
    offsets: Array
    numbers: Array  # each document's place in its split of the clean corpus
    skipped: int = 0  # tokens of the first document that went to an earlier shard

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def reordered(self, order: Array) -> "Sequences":
        lengths = self.lengths[order]
        offsets = offsets_of(lengths)
        values = {name: np.empty(offsets[-1], each.dtype) for name, each in self.values.items()}
        for name, target in values.items():
            copy_runs(self.values[name], self.offsets[order], target, offsets, lengths)
        return Sequences(values, offsets, self.numbers[order])

    def write(self, folder: Path) -> None:
        for name, array in {
            **self.values,
            "offsets": self.offsets,
            "numbers": self.numbers,
        }.items():
            write_array(folder / f"{name}.bin", array)


class DocumentError(SettingError):
    """A setting that cannot work for one document. The problem has `{}` in place of its origin."""

    def __init__(self, setting: str, problem: str, number: int) -> None:
        super().__init__(setting, problem)
        self.number, self.args = number, (setting, problem, number)


class Batch(NamedTuple):
    """Some documents, freshly encoded."""

    values: dict[str, Array]  # by channel
    lengths: Array
    figures: RowFigures
    numbers: Array | None = None  # in its shard, if a document may have no sequence, or several


@dataclass(frozen=True)
class Filled:
    """What a task that writes a block returns."""

    length: int  # the values in each channel
    figures: RowFigures
    is_numbered: bool = True  # whether it has `numbers.bin`
    by_source: dict[str, Portion] | None = None  # of what a mixture has drawn


def write_block(folder: Path, channels: Channels, batches: Iterable[Batch]) -> Filled:
    lengths, figures, numbers = [], [], []
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in channels
        }
        for batch in batches:
            for name, dtype in channels.items():
                files[name].write(batch.values[name].astype(dtype, copy=False).data)
            lengths.append(batch.lengths)
            empty = int(np.count_nonzero(batch.lengths == 0))
            figures += [batch.figures, RowFigures(empty_documents=empty)]
            if batch.numbers is not None:
                numbers.append(batch.numbers)
    offsets = offsets_of(np.concatenate(lengths))
    write_array(folder / "offsets.bin", offsets)
    if numbers:
        write_array(folder / "numbers.bin", *numbers)
    return Filled(int(offsets[-1]), total(RowFigures, figures), bool(numbers))


class Block(NamedTuple):
    stored: Stored
    length: int
    first_number: int  # to add to its documents' own numbers
    is_numbered: bool

    @classmethod
    def of(cls, saved: Saved[Filled], first_number: int = 0) -> "Block":
        return cls(saved.stored(), saved.result.length, first_number, saved.result.is_numbered)

    @property
    def folder(self) -> Path:
        return self.stored.path

    def offsets(self) -> Array:
        return np.fromfile(self.folder / "offsets.bin", np.int64)

    def last_start(self) -> int:
        """Where the last document that has tokens starts."""
        offsets = self.offsets()
        return int(offsets[np.searchsorted(offsets, self.length) - 1])

    def numbers(self, start: int, stop: int) -> Array:
        if self.is_numbered:
            return (
                read_range(self.folder / "numbers.bin", np.int64, start, stop) + self.first_number
            )
        return np.arange(start, stop) + self.first_number


class BlockSlice(NamedTuple):
    """Tokens `start` to `stop` of a block."""

    block: Block
    start: int
    stop: int


def cut_stream(blocks: Sequence[Block], size: int) -> Iterator[list[BlockSlice]]:
    """The blocks end to end, in stretches of `size` tokens."""
    parts, room = [], size
    for block in blocks:
        start = 0
        while start < block.length:
            stop = min(block.length, start + room)
            parts.append(BlockSlice(block, start, stop))
            room, start = room - (stop - start), stop
            if not room:
                yield parts
                parts, room = [], size
    if parts:
        yield parts


def cut_by_cost(
    blocks: Sequence[Block], size: int, cost: Callable[[Array, Array], Array]
) -> list[list[BlockSlice]]:
    """The blocks end to end, cut between documents. `cost` takes their lengths and numbers."""
    stretches: dict[int, list[BlockSlice]] = {}
    spent = 0
    for block in blocks:
        offsets = block.offsets()
        before = spent + offsets_of(cost(np.diff(offsets), block.numbers(0, len(offsets) - 1)))
        numbers, firsts = np.unique(before[:-1] // size, return_index=True)
        edges = [*offsets[firsts].tolist(), block.length]
        for number, (start, stop) in zip(numbers.tolist(), pairwise(edges), strict=True):
            if start < stop:
                stretches.setdefault(number, []).append(BlockSlice(block, start, stop))
        spent = int(before[-1])
    return list(stretches.values())


def load(parts: Sequence[BlockSlice], channels: Channels, *, whole: bool) -> Sequences:
    """Exactly the parts' tokens; or, if `whole`, the documents that start within them."""
    spans, lengths, numbers, skipped = [], [], [], 0
    for block, start, stop in parts:
        offsets = block.offsets()
        first, last = np.searchsorted(offsets, [start, stop])
        if whole:
            start, stop = offsets[first], offsets[last]
        elif offsets[first] > start:  # only the first part can start inside a document
            first, skipped = first - 1, int(start - offsets[first - 1])
        spans.append((block.folder, start, stop))
        lengths.append(np.diff(offsets[first : last + 1].clip(start, stop)))
        numbers.append(block.numbers(first, last))
    return Sequences(
        read_spans(spans, channels),
        offsets_of(np.concatenate(lengths)),
        np.concatenate(numbers),
        skipped,
    )


def read_spans(spans: Sequence[tuple[Path, int, int]], channels: Channels) -> dict[str, Array]:
    """Some stretches of some blocks, end to end."""
    places = offsets_of([stop - start for _, start, stop in spans])
    values = {name: np.empty(places[-1], dtype) for name, dtype in channels.items()}
    for index, (folder, start, _) in enumerate(spans):
        for name, array in values.items():
            with (folder / f"{name}.bin").open("rb") as stream:
                stream.seek(start * array.itemsize)
                stream.readinto(array[places[index] : places[index + 1]].data)
    return values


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
