"""`npy`: one NumPy array of shape (rows, length)."""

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


def _write(stem: Path, rows: Rows) -> None:
    save(stem.with_suffix(".npy"), rows.values["ids"].reshape(len(rows.filled), -1))


def _open(path: Path, dtype: str) -> ReadRow:
    return from_ids(np.load(path, mmap_mode="r").reshape(-1))


FORMAT = Format(".npy", _write, _open, ("uint16", "uint32", "int32"), "fixed")
