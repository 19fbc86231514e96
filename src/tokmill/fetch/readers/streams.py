"""From a file's bytes to UTF-8 lines, whatever it was compressed and encoded with."""

import codecs
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from tokmill.core.files import writing_to
from tokmill.fetch.readers.compression import SUFFIXES, DamagedError, blocks, compression
from tokmill.fetch.readers.records import UnreadableError

BLOCK = 1 << 20
HEAD = 1 << 16  # how much of a file tells what it is
_LFS_POINTER = rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\r?\n(oid|ext-)"
_MARKS = [  # UTF-32's start like UTF-16's, so they come first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]


class Opened(NamedTuple):
    """A file's content, as a reader gets it."""

    head: bytes  # of text: its first bytes, which the stream still has
    stream: IO[bytes]
    name: str = ""  # of any other file: where it lies in its source


class _Blocks(io.RawIOBase):
    """A file made of what a function returns, until that is empty."""

    def __init__(self, next_block: Callable[[], bytes], first: bytes) -> None:
        self.next_block, self.rest = next_block, memoryview(first)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.rest:
            self.rest = memoryview(self.next_block())
        count = min(len(buffer), len(self.rest))
        buffer[:count], self.rest = self.rest[:count], self.rest[count:]
        return count


def from_blocks(next_block: Callable[[], bytes], first: bytes = b"") -> IO[bytes]:
    return io.BufferedReader(_Blocks(next_block, first), HEAD)


def peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that still has them."""
    head = stream.read(HEAD)
    if len(head) < HEAD:
        return head, io.BytesIO(head)
    return head, joined(head, stream)


def joined(first: bytes, rest: IO[bytes]) -> IO[bytes]:
    return from_blocks(lambda: rest.read(BLOCK), first)


def watched(stream: IO[bytes], watch: Callable[[bytes], None]) -> IO[bytes]:
    """Shows `watch` each block as it is read."""

    def next_block() -> bytes:
        watch(block := stream.read(BLOCK))
        return block

    return from_blocks(next_block)


def decompressed(raw: IO[bytes], name: str) -> IO[bytes]:
    """The content of a compressed file, with all its frames; or else the file."""
    if raw.seekable():
        head = raw.read(200)
        raw.seek(0)
    else:
        head, raw = peek(raw)
    if re.match(_LFS_POINTER, head):
        raise UnreadableError("a Git LFS pointer, not the file itself; run git lfs pull there")
    kind = compression(head)
    if kind is None:
        if len(head) < 10 and name.lower().endswith(SUFFIXES):
            raise UnreadableError("this archive is cut off; fetch it again")
        return raw
    found = blocks(raw, kind)

    def next_block() -> bytes:
        try:
            return next(found, b"")
        except DamagedError as error:
            message = f"this {kind} archive is cut off or damaged ({error}); fetch it again"
            raise UnreadableError(message) from None

    return from_blocks(next_block)


def encoding_of(head: bytes, stated: str) -> str:
    """A byte order mark decides; so do the zeros of UTF-16 that has none."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if stated == "utf-8" and len(head) >= 4 and len(head) % 2 == 0 and b"\0" in head:
        for name, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
            zeros = head[high::2].count(0)
            if zeros > len(head) / 4 and head[low::2].count(0) < zeros / 50:
                text = head.decode(name, errors="ignore")
                if not re.search("[\x00-\x08\x0e-\x1a]", text):
                    return name
    return stated


def is_utf8(content: bytes) -> bool:
    return content.decode(errors="replace").encode() == content


def as_utf8(stream: IO[bytes], stated: str) -> Opened:
    """A stream as UTF-8 with no byte order mark.

    What cannot be decoded becomes invalid UTF-8, so that only its own record is broken.
    """
    head, stream = peek(stream)
    encoding = encoding_of(head, stated)
    if encoding in ("utf-8", "utf-8-sig"):
        if not head.startswith(codecs.BOM_UTF8):
            return Opened(head, stream)
        stream.read(len(codecs.BOM_UTF8))
        return Opened(*peek(stream))
    errors = "surrogatepass" if encoding.startswith("utf") else "surrogateescape"
    text = io.TextIOWrapper(stream, encoding, errors, newline="")

    def next_block() -> bytes:
        try:
            return text.read(BLOCK).encode(errors="surrogatepass")
        except UnicodeError as error:
            message = f"not valid {encoding} ({error}); set encoding to the right one"
            raise UnreadableError(message) from None

    return Opened(*peek(from_blocks(next_block)))


def with_newlines(stream: IO[bytes]) -> IO[bytes]:
    """Reads CRLF and a lone CR as LF."""
    after_return = False

    def next_block() -> bytes:
        nonlocal after_return
        while block := stream.read(BLOCK):
            if after_return:
                block = block.removeprefix(b"\n")
            after_return = block.endswith(b"\r")
            if block:
                return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return b""

    return from_blocks(next_block)


def lines(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """Lines with their ends. Of one longer than `limit`, only a little more than that."""
    while line := stream.readline(limit + 2):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(BLOCK)


def has_lone_returns(head: bytes) -> bool:
    return b"\r" in head and b"\n" not in head


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        with writing_to(Path(tempfile.gettempdir())):
            shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def is_binary(head: bytes) -> bool:
    """Whether the start of a file, after decoding, is not text."""
    if head.startswith((b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\x7fELF")):
        return True
    return b"\0" in head


BINARY = (
    "a binary file, not text; list it under exclude (or if it is text, set its encoding, "
    "or format: txt)"
)
