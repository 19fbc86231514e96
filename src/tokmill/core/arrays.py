"""Move between Python, NumPy and Arrow through buffers.

`pyarrow.array` and `to_numpy` import pandas when it is installed, which costs a stage more time
than counting 50 MB of text does. These functions never do.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(lengths: Array | Sequence[int]) -> Array:
    """
    >>> offsets_of([2, 3]).tolist()
    [0, 2, 5]
    """
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def batches(offsets: Array, size: int) -> list[tuple[int, int]]:
    """Cut items, given by their offsets, into runs of about `size`; an item is never cut."""
    cuts = np.searchsorted(offsets, np.arange(offsets[0] + size, offsets[-1], size))
    edges = sorted({0, *cuts.tolist(), len(offsets) - 1})
    return [(edges[index], edges[index + 1]) for index in range(len(edges) - 1)]


def by_value(values: Array) -> list[Array]:
    """The places of each distinct value, from the least.

    >>> [each.tolist() for each in by_value(np.array([7, 2, 7]))]
    [[1], [0, 2]]
    """
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def numbers(array: Array) -> pa.Array:
    array = np.ascontiguousarray(array)
    kind = pa.from_numpy_dtype(array.dtype)
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(array)])


def flags(mask: Array) -> pa.Array:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])


def strings(data: Array | bytes, offsets: Array) -> pa.Array:
    """The string column whose row `i` is `data[offsets[i]:offsets[i + 1]]`."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def string_column(rows: Sequence[bytes]) -> pa.Array:
    return strings(b"".join(rows), offsets_of([len(row) for row in rows]))


def repeated_strings(values: Sequence[str], counts: Sequence[int]) -> pa.Array:
    """
    >>> repeated_strings(["a", "bc"], [2, 1]).to_pylist()
    ['a', 'a', 'bc']
    """
    rows = [value.encode(errors="replace") for value in values]
    data = b"".join(row * count for row, count in zip(rows, counts, strict=True))
    return strings(data, offsets_of(np.repeat([*map(len, rows)], counts)))


def with_nulls(column: pa.Array, present: Array) -> pa.Array:
    """For a column that one of the functions above made."""
    if present.all():
        return column
    buffers = [flags(present).buffers()[1], *column.buffers()[1:]]
    return pa.Array.from_buffers(column.type, len(column), buffers)


def _single(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def view_numbers(column: pa.Array | pa.ChunkedArray, dtype: type) -> Array:
    column = _single(column)
    values: Array = np.frombuffer(column.buffers()[1] or b"", dtype, column.offset + len(column))
    return values[column.offset :]


def view_strings(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """A string column's bytes, not copied, and its offsets."""
    column = _single(column)
    _, offsets, data = column.buffers()
    edges = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    return np.frombuffer(data or b"", np.uint8), edges.astype(np.int64)


def read_range(path: Path, dtype: Any, start: int, stop: int) -> Array:
    """Items `start` to `stop` of a file that holds nothing but items."""
    return np.fromfile(path, dtype, stop - start, offset=int(start) * np.dtype(dtype).itemsize)


def write_array(path: Path, *arrays: Array) -> None:
    """Unlike `tofile`, this reports a full disk as one."""
    with path.open("wb") as stream:
        for array in arrays:
            stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def aligned(count: int, dtype: Any) -> Array:
    """Zeros that start at the start of a cache line."""
    memory = np.zeros((size := count * np.dtype(dtype).itemsize) + 64, np.uint8)
    found: Array = memory[-memory.ctypes.data % 64 :][:size].view(dtype)
    return found


def grown(array: Array, rows: int) -> Array:
    """The array, or a copy padded with zeros if it has fewer than `rows` rows."""
    if len(array) >= rows:
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def mapped(path: Path) -> tuple[memoryview, os.stat_result]:
    """A file in memory, and which file that was. Unlike `mmap`, this keeps no descriptor open."""
    with pa.memory_map(os.fspath(path)) as file:
        return memoryview(file.read_buffer()).cast("B"), os.fstat(file.fileno())
