"""Cut a source's files into the inputs of tasks, so that adding one file disturbs few of them.

A large JSONL file is cut by bytes and a large Parquet file by row groups. Small files are
grouped; a group ends after a file whose name draws a low number, so the groups after an added
file stay as they were.
"""

import io
from collections.abc import Iterator
from typing import IO, NamedTuple

import pyarrow.parquet as pq
import xxhash

from tokmill.fetch.readers import streams
from tokmill.fetch.readers.columnar import decoding, read_row_groups
from tokmill.fetch.readers.compression import compression
from tokmill.fetch.readers.formats import format_of
from tokmill.fetch.readers.json_lines import read_lines
from tokmill.fetch.readers.json_records import is_json_lines
from tokmill.fetch.readers.records import Records, UnreadableError
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.unpack import read_unpacked, unpack
from tokmill.fetch.sources.source import InputFile

FILE_COST = 1000  # opening a file takes about as long as reading this many bytes


class Input(NamedTuple):
    files: tuple[InputFile, ...]
    span: range | None = None  # of one file: its bytes (JSONL) or its row groups (Parquet)


def plan(files: list[InputFile], reading: Reading) -> list[Input]:
    planned: list[Input] = []
    group: list[InputFile] = []
    size = 0
    for file in files:
        alone = file.size > reading.shard_size / 4 or file.kind == "hub"
        if not alone:
            group.append(file)
            size += file.size + FILE_COST
        draw = xxhash.xxh3_64_intdigest(file.name.encode(errors="replace")) / 2**64
        lucky = draw < (file.size + FILE_COST) / reading.shard_size
        if group and (alone or lucky or size > 3 * reading.shard_size):
            planned.append(Input(tuple(group)))
            group, size = [], 0
        if alone:
            planned += [Input((file,), span) for span in _spans(file, reading)]
    return [*planned, Input(tuple(group))] if group else planned


def _spans(file: InputFile, reading: Reading) -> list[range] | list[None]:
    if file.kind != "local" or file.size <= reading.shard_size:
        return [None]
    kind = format_of(file.name, reading)
    with file.open() as stream:
        head = stream.read(streams.HEAD)
        if compression(head):
            return [None]
        if kind == "parquet":
            return _row_groups(stream, reading.shard_size) or [None]
        if reading.records or (
            kind in ("json", "jsonl") and _is_one_line(stream, file.size, kind, reading)
        ):
            return [None]
    plain = streams.encoding_of(head, reading.encoding) == "utf-8" and not streams.has_lone_returns(
        head
    )
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if kind in ("jsonl", "json") and plain and start.startswith(b"{") and is_json_lines(start):
        count = -(-file.size // reading.shard_size)
        return [range(file.size * n // count, file.size * (n + 1) // count) for n in range(count)]
    return [None]


def _is_one_line(stream: IO[bytes], size: int, kind: str, reading: Reading) -> bool:
    """Then it may be one object that wraps the records."""
    stream.seek(0)
    length = len(stream.readline(reading.max_document_size + 2))
    return length >= size - 2 or (kind == "json" and length > reading.max_document_size + 1)


def _row_groups(stream: IO[bytes], size: int) -> list[range]:
    try:
        with decoding("Parquet"):
            metadata = pq.read_metadata(stream)
    except UnreadableError:
        return []  # reading the file will say so
    spans, start, held = [], 0, 0
    for index in range(metadata.num_row_groups):
        held += metadata.row_group(index).total_byte_size
        if held >= size or index == metadata.num_row_groups - 1:
            spans.append(range(start, index + 1))
            start, held = index + 1, 0
    return spans


class FileReader:
    """Reads one file of an input. In a span of JSONL, line numbers start at 1."""

    def __init__(self, file: InputFile, span: range | None, reading: Reading) -> None:
        self.file, self.span, self.reading = file, span, reading
        self.by_bytes = span is not None and format_of(file.name, reading) != "parquet"
        self.lines = 0  # read so far, in a span of JSONL

    def contents(self, stream: IO[bytes]) -> Iterator[tuple[str, str, Records]]:
        """For the file, or for each member of an archive: its name in there, format and records."""
        file, reading = self.file, self.reading
        if self.span is None:
            for each in unpack(stream, file.name, file.size, reading):
                yield each.inner, each.kind, read_unpacked(each, file.name, reading)
        elif self.by_bytes:
            yield "", "jsonl", read_lines(self._lines(stream, self.span), reading)
        else:
            yield "", "parquet", read_row_groups(stream, file.name, reading, self.span)

    def _lines(self, raw: IO[bytes], span: range) -> Iterator[bytes]:
        """The lines that start within the span; of one that is too long, only the start."""
        at = raw.seek(max(0, span.start - 1))
        stream = io.BufferedReader(raw, streams.BLOCK)  # type: ignore[type-var]
        within_line = span.start > 0
        while at < span.stop:
            limit = streams.BLOCK if within_line else self.reading.max_document_size + 2
            if not (line := stream.readline(limit)):
                return
            if not within_line:
                self.lines += 1
                yield line
            at += len(line)
            within_line = not line.endswith(b"\n")

    def place(self, shown: str, line: int) -> str:
        """With the lines before the span. Slow, so only for an error message."""
        if not (self.by_bytes and self.span and self.span.start):
            return f"{shown}:{line}"
        count, left = 1, self.span.start - 1
        with self.file.open() as stream:
            while left and (block := stream.read(min(left, streams.BLOCK))):
                count, left = count + block.count(b"\n"), left - len(block)
        return f"{shown}:{count + line}"
