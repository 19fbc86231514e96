"""Compressed bytes, read to their end.

Python's own xz and bzip2 files take padding, or a damaged later frame, for the end, and say
nothing. So the frames are walked here, with one of the library's decompressors for each.
"""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from tokmill.core.errors import first_line, raise_if_exhausted

MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "lz4": rb"\x04\x22\x4d\x18",
}
_ANY_MAGIC = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, magic in MAGIC.items())
)
SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".lz4")
PADDING = b"\0\r\n"  # may follow a frame
PACKED_BLOCK = 1 << 16  # what is left of it is copied at the end of each frame
BLOCK = 1 << 20
ZSTD_WINDOW_BITS = 31  # as `zstd --long=31` writes


class DamagedError(Exception):
    """Bytes that are cut off, or that their decoder refuses."""


def compression(head: bytes) -> str | None:
    found = _ANY_MAGIC.match(head)
    return found.lastgroup if found else None


def blocks(raw: IO[bytes], kind: str) -> Iterator[bytes]:
    """`kind` is one of MAGIC, or `brotli`, `zlib` or `deflate`. No block is empty."""
    if kind in ("lz4", "brotli"):
        import pyarrow as pa

        stream = pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), kind)
        found, refusal = iter(lambda: bytes(stream.read(BLOCK)), b""), pa.ArrowException
    else:
        new, refusal = _decompressors(kind)
        found = _frames(raw, new)
    try:
        yield from found
    except (OSError, EOFError, refusal) as error:
        raise_if_exhausted(error)
        raise DamagedError(first_line(error)) from None


def _frames(raw: IO[bytes], new: Callable[[], Any]) -> Iterator[bytes]:
    frame, packed = new(), b""
    while True:
        while not frame.eof:
            if not packed and frame.needs_input and not (packed := raw.read(PACKED_BLOCK)):
                raise EOFError("it ends within a frame")
            if block := frame.decompress(packed, BLOCK):
                yield block
            packed = b""
        packed = frame.unused_data
        while not (packed := packed.lstrip(PADDING)):
            if not (packed := raw.read(PACKED_BLOCK)):
                return
        frame = new()


def _decompressors(kind: str) -> tuple[Callable[[], Any], type[Exception]]:
    """What makes one, and what it raises."""
    if kind == "bz2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    if kind == "xz":
        import lzma

        return partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), lzma.LZMAError
    if kind == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: ZSTD_WINDOW_BITS}
        return partial(zstd.ZstdDecompressor, options=options), zstd.ZstdError
    return partial(_Inflater, {"gzip": 31, "zlib": 15, "deflate": -15}[kind]), zlib.error


class _Inflater:
    """zlib's decompressor, with the interface of the others."""

    def __init__(self, wbits: int) -> None:
        self.inner = zlib.decompressobj(wbits)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, packed: bytes, most: int) -> bytes:
        block = self.inner.decompress(self.inner.unconsumed_tail + packed, most)
        self.eof, self.unused_data = self.inner.eof, self.inner.unused_data
        self.needs_input = len(block) < most
        return block
