"""`npy`: one NumPy array of shape (rows, length)."""

import io
from pathlib import Path

import numpy as np

from tokmill.chunks.rows import Format, ReadRow, Rows, from_ids
from tokmill.core.arrays import Array


def save(path: Path, array: Array) -> None:
    """Like `np.save`, which reports a full disk without saying so."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, np.lib.format.header_data_from_array_1_0(array)
        )
        stream.write(array.reshape(-1).view(np.uint8).data)


def view(content: memoryview) -> Array:
    """What `save` wrote, flat and not copied."""
    np.lib.format.read_magic(header := io.BytesIO(content[:4096]))
    _, _, dtype = np.lib.format.read_array_header_1_0(header)
    return np.frombuffer(content, dtype, offset=header.tell())


def _write(stem: Path, rows: Rows) -> None:
    save(stem.with_suffix(".npy"), rows.values["ids"].reshape(len(rows.filled), -1))


def _open(content: memoryview, dtype: str) -> ReadRow:
    return from_ids(view(content))


FORMAT = Format(".npy", _write, _open, ("uint16", "uint32", "int32"), "fixed")
