"""`megatron`: the ids in `.bin`, and in `.idx` where each row starts. A row is one document."""

import struct
from pathlib import Path

import numpy as np

from tokmill.chunks.formats.flat import open_ids
from tokmill.chunks.rows import Format, Rows
from tokmill.core.arrays import write_array

UINT16_LIMIT = 65_499  # Megatron's own rule
TYPE_CODES = {"uint16": 8, "int32": 4}


def _write(stem: Path, rows: Rows) -> None:
    ids, count = rows.values["ids"], len(rows.filled)
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, TYPE_CODES[ids.dtype.name], count, count + 1)
    write_array(stem.with_suffix(".bin"), ids)
    write_array(
        stem.with_suffix(".idx"),
        np.frombuffer(header, np.uint8),
        np.diff(rows.offsets).astype(np.int32),
        rows.offsets[:-1] * ids.itemsize,
        np.arange(count + 1, dtype=np.int64),
    )


FORMAT = Format(".bin", _write, open_ids, (*TYPE_CODES,), "stored", uint16_limit=UINT16_LIMIT)
