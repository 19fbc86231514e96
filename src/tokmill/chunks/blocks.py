"""Blocks: the encoded documents of one clean shard, stored once for any length, order and mix.

A block is a folder with `sequences.bin`, and a flat file for each channel, a value for each token:

    ids        the token
    mask       1 where a trainer should learn it (corpora with conversations)
    word_ids   the number of its word in the document (`windows`)

A sequence is a document's ids. With `turns: each` or `fim`, a document may have several.
`format: text` has other channels, with a value for each byte: see text_rows.py.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.rows import SEQUENCE, Portion, RowFigures, portions
from tokmill.core.arrays import Array, write_array
from tokmill.core.errors import SettingError
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.records import total
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.documents.shards import Shard

Channels = dict[str, str]  # name -> dtype
SEQUENCES = "sequences.bin"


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
    tokens: Array | None = None  # of each sequence, if the lengths count bytes


@dataclass(frozen=True)
class Filled:
    """What a task that writes a block returns."""

    length: int  # the values in each channel
    figures: RowFigures
    by_source: dict[str, Portion]


def write_block(folder: Path, shard: Shard, channels: Channels, batches: Iterable[Batch]) -> Filled:
    lengths, tokens, figures, numbers = [], [], [], []
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in channels
        }
        for batch in batches:
            for name, dtype in channels.items():
                files[name].write(batch.values[name].astype(dtype, copy=False).data)
            lengths.append(batch.lengths)
            tokens.append(batch.lengths if batch.tokens is None else batch.tokens)
            empty = int(np.count_nonzero(batch.lengths == 0))
            figures += [batch.figures, RowFigures(empty_documents=empty)]
            if batch.numbers is not None:
                numbers.append(batch.numbers)
    sequences = np.zeros(sum(map(len, lengths)), SEQUENCE)
    sequences["end"] = np.cumsum(np.concatenate(lengths))
    sequences["number"] = np.concatenate(numbers) if numbers else np.arange(len(sequences))
    if len(shard.by_label) > 1:
        sequences["label"] = shard.label_numbers()[sequences["number"]]
    write_array(folder / SEQUENCES, sequences)
    by_source = portions([*shard.by_label], sequences["label"], np.concatenate(tokens))
    return Filled(int(sequences["end"].max(initial=0)), total(RowFigures, figures), by_source)


class Block(NamedTuple):
    """A block, and its place in its split."""

    stored: Stored
    length: int
    size: int  # its sequences
    number: int
    first_document: int
    sources: list[int]  # for each of its labels, the place among those of the split

    def sequences(self) -> Array:
        return np.fromfile(self.stored.path / SEQUENCES, SEQUENCE)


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
