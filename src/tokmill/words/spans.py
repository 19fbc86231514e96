"""Documents and words are both spans of one buffer, so splitting copies no text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokmill.core.arrays import Array, batches, offsets_of, view_strings

BATCH_BYTES = 500_000  # a batch's words stay in the processor's cache between the kernels


class Spans(NamedTuple):
    """Item `i` is `data[starts[i]:ends[i]]`, in UTF-8. Items are in order and never overlap."""

    data: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, data: Array, offsets: Array) -> "Spans":
        """Items that follow each other. One type for every buffer means one compiled kernel."""
        data = data[offsets[0] : offsets[-1]]
        data.flags.writeable = False
        if len(data) >= 2**31:
            raise MemoryError
        edges = (offsets - offsets[0]).astype(np.int32)
        return cls(data, edges[:-1], edges[1:])

    @classmethod
    def from_bytes(cls, items: Sequence[bytes]) -> "Spans":
        return cls.of(np.frombuffer(b"".join(items), np.uint8), offsets_of([*map(len, items)]))

    @property
    def size(self) -> int:
        return len(self.starts)

    def select(self, which: Array | slice) -> "Spans":
        return Spans(self.data, self.starts[which], self.ends[which])

    def to_bytes(self) -> list[bytes]:
        view = self.data.data
        edges = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [bytes(view[start:end]) for start, end in edges]

    def to_text(self) -> list[str]:
        return [item.decode() for item in self.to_bytes()]


class Cut(NamedTuple):
    """Spans cut into smaller ones: those of item `i` are numbers `first[i]` to `first[i + 1]`."""

    spans: Spans
    first: Array


def column_batches(column: pa.ChunkedArray) -> Iterator[Spans]:
    data, offsets = view_strings(column)
    for start, stop in batches(offsets, BATCH_BYTES):
        yield Spans.of(data, offsets[start : stop + 1])
