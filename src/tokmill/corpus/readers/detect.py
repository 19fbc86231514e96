"""Choose the reader for a file."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from tokmill.corpus.readers import streams
from tokmill.corpus.readers.bytecode import read_bytecode
from tokmill.corpus.readers.columnar import read_arrow, read_parquet
from tokmill.corpus.readers.delimited import read_delimited
from tokmill.corpus.readers.json_lines import read_lines
from tokmill.corpus.readers.json_values import is_json_lines, read_values
from tokmill.corpus.readers.records import Broken, Records
from tokmill.corpus.readers.text import read_text
from tokmill.corpus.sources import Reading

EXTENSIONS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}


def format_of(name: str, reading: Reading) -> str:
    """
    >>> format_of("a/b.JSONL.zst", Reading()), format_of("notes.md", Reading())
    ('jsonl', 'txt')
    """
    if reading.format != "auto":
        return reading.format
    path = PurePosixPath(name.lower())
    if path.suffix in streams.SUFFIXES:
        path = path.with_suffix("")
    return EXTENSIONS.get(path.suffix, "txt")


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def has_lone_returns(head: bytes) -> bool:
    return b"\r" in head and b"\n" not in head


def read_file(raw: IO[bytes], name: str, reading: Reading) -> Records:
    kind = format_of(name, reading)
    stream = streams.decompressed(raw, name)
    if kind == "python-bytecode":
        yield from read_bytecode(stream, reading)
    elif kind in ("parquet", "arrow"):
        with seekable(stream) as whole:
            if kind == "parquet":
                yield from read_parquet(whole, reading, None)
            else:
                yield from read_arrow(whole, reading)
    else:
        yield from _read_text_format(kind, *streams.as_utf8(stream, reading.encoding), reading)


def _read_text_format(kind: str, head: bytes, stream: IO[bytes], reading: Reading) -> Records:
    is_json = kind in ("json", "jsonl")
    # With `format: txt`, the user has said that the file is text, NUL characters and all.
    # So has a first line of JSON or CSV that holds none.
    first_line = head.partition(b"\n")[0][:100]
    trusted = reading.format == "txt" if kind == "txt" else b"\0" not in first_line
    if streams.is_binary(head.replace(b"\0", b"") if trusted else head):
        yield 1, Broken(streams.BINARY, head[:100])
    elif kind == "txt":
        yield from read_text(stream, reading)
    elif not is_json:
        yield from read_delimited(head, stream, reading)
    elif is_json_lines(head):
        stream = streams.with_newlines(stream) if has_lone_returns(head) else stream
        yield from read_lines(streams.lines(stream, reading.max_document_size), reading)
    else:
        yield from read_values(stream, reading)
