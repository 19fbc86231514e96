"""Encoded documents on their way from the encoder to the rows.

A block is a folder with `offsets.bin` and one flat file for each channel, a value for each token:

    ids        the token
    mask       1 where a trainer should learn it (corpora with conversations)
    word_ids   the number of its word in the document (`windows`)

For `format: text` the unit is a byte: `ids` is the text, and `ends` says how many tokens end there.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.files import digest
from tokmill.core.kernel import at, kernel
from tokmill.core.work import Saved

Channels = dict[str, str]  # name -> dtype


class Documents(NamedTuple):
    values: dict[str, Array]  # by channel
    offsets: Array
    numbers: Array  # each document's place in its split of the clean corpus
    skipped: int = 0  # tokens of the first document that went to an earlier shard

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def reordered(self, order: Array) -> "Documents":
        lengths = self.lengths[order]
        offsets = offsets_of(lengths)
        values = {name: np.empty(offsets[-1], each.dtype) for name, each in self.values.items()}
        for name, target in values.items():
            copy_runs(self.values[name], self.offsets[order], target, offsets, lengths)
        return Documents(values, offsets, self.numbers[order])

    def write(self, folder: Path) -> None:
        for name, array in {
            **self.values,
            "offsets": self.offsets,
            "numbers": self.numbers,
        }.items():
            write_array(folder / f"{name}.bin", array)


class Block(NamedTuple):
    folder: Path
    hash: str
    tokens: int
    first_number: int | None  # None if the block has its own `numbers.bin`

    @classmethod
    def of(cls, saved: Saved, first_number: int | None = None) -> "Block":
        return cls(saved.folder, digest(saved.files), saved.result["units"], first_number)

    def offsets(self) -> Array:
        return np.fromfile(self.folder / "offsets.bin", np.int64)

    def last_start(self) -> int:
        """Where the last document that has tokens starts."""
        offsets = self.offsets()
        return int(offsets[np.searchsorted(offsets, self.tokens) - 1])

    def numbers(self, start: int, stop: int) -> Array:
        if self.first_number is None:
            return read_range(self.folder / "numbers.bin", np.int64, start, stop)
        return np.arange(start, stop) + self.first_number


class Part(NamedTuple):
    """Tokens `start` to `stop` of a block."""

    block: Block
    start: int
    stop: int

    def key(self) -> object:
        return self.block.hash, self.block.first_number, self.start, self.stop


def cut_stream(blocks: Sequence[Block], size: int) -> Iterator[list[Part]]:
    """The blocks end to end, in stretches of `size` tokens."""
    parts, room = [], size
    for block in blocks:
        start = 0
        while start < block.tokens:
            stop = min(block.tokens, start + room)
            parts.append(Part(block, start, stop))
            room, start = room - (stop - start), stop
            if not room:
                yield parts
                parts, room = [], size
    if parts:
        yield parts


def load(parts: Sequence[Part], channels: Channels, *, whole: bool) -> Documents:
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
    return Documents(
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
