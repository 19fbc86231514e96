"""`llmc`: a header of 256 int32 (magic, version, token count), then the ids."""

from pathlib import Path

import numpy as np

from tokmill.chunks.formats.format import Format, ReadRow, from_ids
from tokmill.chunks.rows import Rows
from tokmill.core.arrays import write_array

MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
HEADER = 256


def _write(stem: Path, rows: Rows) -> None:
    ids, header = rows.values["ids"], np.zeros(HEADER, np.int32)
    header[:3] = [*MAGIC_AND_VERSION[ids.dtype.name], len(ids)]  # NumPy refuses a count of 2 ** 31
    write_array(stem.with_suffix(".bin"), header, ids)


def _open(path: Path, dtype: str) -> ReadRow:
    return from_ids(np.memmap(path, dtype, "r", offset=4 * HEADER))


FORMAT = Format(".bin", _write, _open, (*MAGIC_AND_VERSION,), "unmarked")
