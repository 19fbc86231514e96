"""`bin`: the ids and nothing else, as nanoGPT reads them."""

from pathlib import Path

import numpy as np

from tokmill.chunks.rows import Rows
from tokmill.core.arrays import Array, write_array


def write(stem: Path, rows: Rows) -> None:
    write_array(stem.with_suffix(".bin"), rows.values["ids"])


def memory_map(path: Path, dtype: str) -> Array:
    return np.memmap(path, dtype, "r")
