"""`llmc`: a header of 256 int32 (magic, version, token count), then the ids."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tokmill.chunks.rows import Format, ReadRow, Rows, from_ids
from tokmill.core.arrays import write_array
from tokmill.core.phrases import some

MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
HEADER = 256
USUAL_BATCH = 64 * 1024  # tokens


def _write(stem: Path, rows: Rows) -> None:
    ids, header = rows.values["ids"], np.zeros(HEADER, np.int32)
    header[:3] = [*MAGIC_AND_VERSION[ids.dtype.name], len(ids)]  # NumPy refuses a count of 2 ** 31
    write_array(stem.with_suffix(".bin"), header, ids)


def _open(content: memoryview, dtype: str) -> ReadRow:
    return from_ids(np.frombuffer(content, dtype, offset=4 * HEADER))


def warnings(dtype: str, sizes: dict[str, int]) -> Iterator[str]:
    """What llm.c cannot load, given the bytes of each file."""
    if dtype != "uint16":
        yield "llm.c's C loader and modded-nanogpt read only uint16, so at most 65,536 tokens"
    least = 4 * HEADER + np.dtype(dtype).itemsize * (USUAL_BATCH + 1)
    if small := [name for name, size in sizes.items() if name.endswith(".bin") and size < least]:
        yield (
            f"llm.c aborts on a shard smaller than one batch, and {some(small, 3)} would not fill "
            f"one of {USUAL_BATCH:,} tokens; leave that out, or use a smaller batch"
        )


FORMAT = Format(".bin", _write, _open, (*MAGIC_AND_VERSION,), "unmarked")
