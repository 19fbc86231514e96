"""`bin`: the ids and nothing else, as nanoGPT reads them."""

from pathlib import Path

import numpy as np

from tokmill.chunks.rows import Format, ReadRow, Rows, from_ids
from tokmill.core.arrays import write_array


def _write(stem: Path, rows: Rows) -> None:
    write_array(stem.with_suffix(".bin"), rows.values["ids"])


def open_ids(content: memoryview, dtype: str) -> ReadRow:
    return from_ids(np.frombuffer(content, dtype))


FORMAT = Format(".bin", _write, open_ids, ("uint16", "uint32"), "unmarked")
