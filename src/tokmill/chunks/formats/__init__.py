"""One file for each output format. `text` holds no ids, so it is not in the table below."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokmill.chunks.formats import flat, llmc, megatron, npy, parquet
from tokmill.chunks.rows import Rows
from tokmill.core.arrays import Array


class Format(NamedTuple):
    suffix: str
    write: Callable[[Path, Rows], None]  # the path has no suffix yet
    memory_map: Callable[[Path, str], Array] | None  # a file's ids, flat, given their dtype


FORMATS = {
    "npy": Format(".npy", npy.write, npy.memory_map),
    "parquet": Format(".parquet", parquet.write, None),
    "megatron": Format(".bin", megatron.write, flat.memory_map),
    "llmc": Format(".bin", llmc.write, llmc.memory_map),
    "bin": Format(".bin", flat.write, flat.memory_map),
}
