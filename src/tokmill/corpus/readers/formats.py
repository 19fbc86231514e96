"""The table of input formats, and how a file gets to its reader."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from tokmill.corpus.readers import streams
from tokmill.corpus.readers.bytecode import read_bytecode
from tokmill.corpus.readers.columnar import read_arrow, read_parquet
from tokmill.corpus.readers.delimited import read_delimited
from tokmill.corpus.readers.json_values import read_json
from tokmill.corpus.readers.records import Broken, Records
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import Opened
from tokmill.corpus.readers.text import read_text


class Reader(NamedTuple):
    read: Callable[[Opened, Reading], Records]
    extensions: tuple[str, ...] = ()  # that `auto` takes for this format
    is_text: bool = True  # then it is given UTF-8, however the file is encoded


READERS = {
    "jsonl": Reader(read_json, (".jsonl", ".ndjson")),
    "json": Reader(read_json, (".json",)),
    "txt": Reader(read_text),
    "csv": Reader(read_delimited, (".csv",)),
    "tsv": Reader(read_delimited, (".tsv",)),
    "parquet": Reader(read_parquet, (".parquet", ".pq"), is_text=False),
    "arrow": Reader(read_arrow, (".arrow", ".feather"), is_text=False),
    "python-bytecode": Reader(read_bytecode, is_text=False),
}
_BY_EXTENSION = {each: name for name, reader in READERS.items() for each in reader.extensions}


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
    return _BY_EXTENSION.get(path.suffix, "txt")


def read_file(raw: IO[bytes], name: str, reading: Reading) -> Records:
    kind = format_of(name, reading)
    reader, stream = READERS[kind], streams.decompressed(raw, name)
    file = streams.as_utf8(stream, reading.encoding) if reader.is_text else Opened(b"", stream)
    if _is_binary(file.head, kind, reading):
        yield 1, Broken(streams.BINARY, file.head[:100])
    else:
        yield from reader.read(file, reading)


def _is_binary(head: bytes, kind: str, reading: Reading) -> bool:
    """With `format: txt`, the user has said that the file is text, NUL characters and all.

    So has a first line of JSON or CSV that holds none.
    """
    first_line = head.partition(b"\n")[0][:100]
    trusted = reading.format == "txt" if kind == "txt" else b"\0" not in first_line
    return streams.is_binary(head.replace(b"\0", b"") if trusted else head)
