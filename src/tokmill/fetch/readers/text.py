"""Text files: a document is the file, a line, a paragraph, or what lies between separators."""

import re
from collections.abc import Iterator
from typing import IO

from tokmill.core.settings import Separator
from tokmill.fetch.readers.fields import side_row
from tokmill.fetch.readers.lookup import MISSING
from tokmill.fetch.readers.records import Broken, Content, Records, too_large, undecodable
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import BLOCK, Opened, lines, with_newlines


def read_text(file: Opened, reading: Reading) -> Records:
    stream, limit = with_newlines(file.stream), reading.max_document_size
    parts: Iterator[tuple[int, bytes]]
    if isinstance(reading.documents, Separator):
        parts = _separated(stream, reading.documents.separator.encode(), limit)
    elif reading.documents == "paragraph":
        parts = _paragraphs(stream, limit)
    elif reading.documents == "line":
        parts = enumerate(lines(stream, limit), 1)
    else:
        parts = _whole(stream, limit)
    beside = side_row(dict.fromkeys(reading.side_fields, MISSING), reading)  # text has no fields
    for line, content in parts:
        document: Content
        try:
            document = content.decode() if len(content) <= limit else _too_large(reading, content)
        except UnicodeDecodeError as error:
            line += content.count(b"\n", 0, error.start)
            document = undecodable(reading, content)
        if beside.absent and isinstance(document, str):
            document = beside._replace(text=document)
        yield line, document


def _too_large(reading: Reading, content: bytes) -> Broken:
    broken = too_large(reading, content)
    return broken._replace(reason=f"{broken.reason}, or set documents to cut the file up")


def _whole(stream: IO[bytes], limit: int) -> Iterator[tuple[int, bytes]]:
    blocks, size = [], 0
    while size <= limit and (block := stream.read1(BLOCK)):  # type: ignore[attr-defined]
        blocks.append(block)
        size += len(block)
    yield 1, b"".join(blocks)


def _paragraphs(stream: IO[bytes], limit: int) -> Iterator[tuple[int, bytes]]:
    """Runs of lines between blank ones, without the last line end."""
    held, first = bytearray(), 1
    for number, line in enumerate(lines(stream, limit), 1):
        if not re.fullmatch(rb"[ \t]*\n?", line):
            if not held:
                first = number
            if len(held) <= limit + 1:
                held += line
                if len(held) > limit + 1:
                    yield first, bytes(held)  # at once, since it may never end
        elif held:
            if len(held) <= limit + 1:
                yield first, bytes(held).removesuffix(b"\n")
            held.clear()
    if 0 < len(held) <= limit + 1:
        yield first, bytes(held).removesuffix(b"\n")


def _separated(stream: IO[bytes], separator: bytes, limit: int) -> Iterator[tuple[int, bytes]]:
    held, line, refused = b"", 1, False
    while block := stream.read(max(BLOCK, len(held))):
        *parts, held = (held + block).split(separator)
        for part in parts:
            if not refused:
                yield line, part
            line += part.count(b"\n") + separator.count(b"\n")
            refused = False
        if len(held) > limit + len(separator):
            if not refused:
                yield line, held
            line += held.count(b"\n", 0, -len(separator))
            held, refused = held[-len(separator) :], True
    if held not in (b"", b"\n") and not refused:  # a file may end with a separator and a line end
        yield line, held
