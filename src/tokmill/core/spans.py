"""Documents and words are both spans of one buffer, so splitting copies no text. So are ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from tokmill.core.arrays import Array, batches, offsets_of

BATCH_BYTES = 2_000_000  # enough that the Python between two kernels costs little


class Spans(NamedTuple):
    """Item `i` is `data[starts[i]:ends[i]]`. Items are in order and never overlap."""

    data: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, data: Array, offsets: Array) -> Self:
        """Items that follow each other. One type for every buffer means one compiled kernel."""
        data = data[offsets[0] : offsets[-1]]
        data.flags.writeable = False
        if len(data) >= 2**31:
            raise MemoryError
        edges = (offsets - offsets[0]).astype(np.int32)
        return cls(data, edges[:-1], edges[1:])

    @classmethod
    def from_bytes(cls, items: Sequence[bytes]) -> Self:
        return cls.of(np.frombuffer(b"".join(items), np.uint8), offsets_of([*map(len, items)]))

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def length(self) -> int:
        """The bytes of all items."""
        return int((self.ends - self.starts).sum())

    def select(self, which: Array | slice) -> Self:
        return self._replace(starts=self.starts[which], ends=self.ends[which])

    def packed(self) -> Self:
        """A copy whose items follow each other. These may lie in any order, and may overlap."""
        offsets = offsets_of(lengths := self.ends - self.starts)
        places = np.repeat(self.starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return self.of(self.data[places], offsets)

    def to_bytes(self) -> list[bytes]:
        view = self.data.data
        edges = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [bytes(view[start:end]) for start, end in edges]

    def to_text(self) -> list[str]:
        return [item.decode() for item in self.to_bytes()]


class Texts(Spans):
    """Spans that are known to be UTF-8, each on its own.

    The scanner trusts a character's first byte for its length, and would run past a cut-off one.
    So whatever leads to it takes any other spans through `checked` first.
    """

    @classmethod
    def from_strings(cls, items: Iterable[str]) -> Self:
        return cls.from_bytes([item.encode() for item in items])


def checked(spans: Spans) -> Texts:
    """
    >>> checked(Spans.from_bytes([b"fine", b"abc \\xe4"]))
    Traceback (most recent call last):
    ValueError: text 1 is not valid UTF-8 at byte 4; decode it first
    """
    if isinstance(spans, Texts):
        return spans
    edges = np.concatenate(
        [[0], np.stack([spans.starts, spans.ends], 1).ravel(), [len(spans.data)]]
    )
    if (np.diff(edges) < 0).any():
        raise ValueError("spans must lie in order within their data")
    for index, item in enumerate(spans.to_bytes()):
        try:
            item.decode()
        except UnicodeDecodeError as error:
            raise ValueError(
                f"text {index} is not valid UTF-8 at byte {error.start}; decode it first"
            ) from None
    return Texts(*spans)


def text_batches(data: Array, offsets: Array) -> Iterator[Texts]:
    """The buffers of a valid string column, in batches of the size that suits the kernels."""
    for start, stop in batches(offsets, BATCH_BYTES):
        yield Texts.of(data, offsets[start : stop + 1])


class Cut(NamedTuple):
    """Spans cut into smaller ones: those of item `i` are numbers `first[i]` to `first[i + 1]`."""

    spans: Spans
    first: Array


class Ids(NamedTuple):
    """Item `i` has `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array

    @classmethod
    def from_lists(cls, lists: list[list[int]]) -> "Ids":
        ids = np.array([each for row in lists for each in row], np.int32)
        return cls(ids, offsets_of([*map(len, lists)]))

    def to_lists(self) -> list[list[int]]:
        ids, edges = self.ids.tolist(), self.offsets.tolist()
        return [ids[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


WordModel = Callable[[Spans], Ids]  # safe to share between threads


def room_for_ids(words: Spans) -> tuple[Array, Array]:
    return np.empty(len(words.data) + 1, np.int32), np.zeros(words.size + 1, np.int64)
