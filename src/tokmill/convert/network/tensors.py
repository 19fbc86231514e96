"""safetensors files, tensor by tensor. The `safetensors` package has no NumPy bfloat16.

A file is the length of its header in 8 bytes, that header as JSON, and the bytes of each tensor.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array

FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
BLOCK = 1 << 24  # bytes
METADATA = "__metadata__"


class Stored(NamedTuple):
    path: Path
    dtype: str
    shape: tuple[int, ...]
    start: int
    size: int

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            stream.seek(self.start)
            for done in range(0, self.size, BLOCK):
                yield stream.read(min(BLOCK, self.size - done))

    def read(self) -> Array:
        """Of one of FLOATS, with the bits that the file has."""
        values = np.fromfile(
            self.path, FLOATS[self.dtype], math.prod(self.shape), offset=self.start
        )
        return values.reshape(self.shape)


class Written(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    size: int
    blocks: Iterable[bytes]  # read only when the tensor's turn comes

    @classmethod
    def of(cls, old: Stored, shape: tuple[int, ...], blocks: Iterable[bytes]) -> "Written":
        size = math.prod(shape) * np.dtype(FLOATS[old.dtype]).itemsize
        return cls(old.dtype, shape, size, blocks)


def widened(values: Array, dtype: str, to: type = np.float64) -> Array:
    if dtype == "BF16":  # the upper half of a float32
        values = (values.astype("<u4") << 16).view("<f4")
    return values.astype(to)


def narrowed(values: Array, dtype: str) -> Array:
    """To the nearest, and in a tie to the even.

    >>> widened(narrowed(np.array([257.0, 259.0, 0.3]), "BF16"), "BF16").tolist()
    [256.0, 260.0, 0.30078125]
    """
    if dtype == "BF16":
        bits = values.astype("<f4").view("<u4")
        values = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return values.astype(FLOATS[dtype])


def read_header(path: Path) -> tuple[dict[str, Stored], dict[str, str]]:
    """The tensors in the file's order, and its metadata. Raises ValueError if it is not whole."""
    with path.open("rb") as stream:
        end, length = path.stat().st_size, int.from_bytes(stream.read(8), "little")
        if not 0 < length <= min(end - 8, 100_000_000):  # the format's limit
            raise ValueError("it has no header")
        header = {**json.loads(stream.read(length))}
    metadata, tensors, at = header.pop(METADATA, None) or {}, {}, 8 + length
    for name, each in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        start, stop = each["data_offsets"]
        found = Stored(path, each["dtype"], tuple(each["shape"]), 8 + length + start, stop - start)
        is_sized = (
            found.dtype not in FLOATS or Written.of(found, found.shape, ()).size == found.size
        )
        if found.start != at or not is_sized:
            raise ValueError(f"its header is wrong about {name}")
        tensors[name], at = found, at + found.size
    if at != end:
        raise ValueError(f"it has {end:,} bytes, and should have {at:,}")
    return tensors, metadata


def write_file(path: Path, tensors: Mapping[str, Written], metadata: dict[str, str]) -> None:
    header: dict[str, object] = {METADATA: {"format": "pt"} | metadata}
    at = 0
    for name, (dtype, shape, size, _) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [at, at + size]}
        at += size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        for each in tensors.values():
            stream.writelines(each.blocks)
