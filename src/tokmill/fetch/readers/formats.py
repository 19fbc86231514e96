"""The table of input formats."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from tokmill.fetch.readers.archives import tar_members, zip_members
from tokmill.fetch.readers.bytecode import read_bytecode
from tokmill.fetch.readers.catalogues import read_gettext
from tokmill.fetch.readers.columnar import read_arrow, read_parquet
from tokmill.fetch.readers.compression import SUFFIXES
from tokmill.fetch.readers.delimited import read_csv, read_tsv
from tokmill.fetch.readers.json_records import read_json, read_jsonl
from tokmill.fetch.readers.pages import read_html, read_warc
from tokmill.fetch.readers.records import Records
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened
from tokmill.fetch.readers.text import read_text


class Reader(NamedTuple):
    read: Callable[[Opened, Reading], Records]
    extensions: tuple[str, ...] = ()  # that `auto` takes for this format
    is_text: bool = True  # then it is given UTF-8, however the file is encoded
    seeks: bool = False  # then an archive's member is held in memory for it
    has_fields: bool = True
    only: tuple[str, ...] = ()  # if any: files with other extensions are passed over


READERS = {
    "jsonl": Reader(read_jsonl, (".jsonl", ".ndjson")),
    "json": Reader(read_json, (".json",)),
    "txt": Reader(read_text, has_fields=False),
    "csv": Reader(read_csv, (".csv",)),
    "tsv": Reader(read_tsv, (".tsv",)),
    "parquet": Reader(read_parquet, (".parquet", ".pq"), is_text=False, seeks=True),
    "arrow": Reader(read_arrow, (".arrow", ".feather"), is_text=False, seeks=True),
    "wet": Reader(read_warc, (".wet",), is_text=False, has_fields=False),
    "warc": Reader(read_warc, (".warc",), is_text=False, has_fields=False),
    "html": Reader(read_html, is_text=False, has_fields=False),
    "python-bytecode": Reader(read_bytecode, is_text=False, has_fields=False, only=(".py",)),
    "gettext": Reader(read_gettext, is_text=False, only=(".po", ".mo")),
}
ARCHIVES = {"zip": zip_members, "tar": tar_members}
_BY_EXTENSION = {each: name for name, reader in READERS.items() for each in reader.extensions}
_ARCHIVE_EXTENSIONS = {".zip": "zip", **dict.fromkeys((".tar", ".tgz", ".tbz2", ".txz"), "tar")}


def extension(name: str) -> str:
    """But for that of a compression."""
    stem, suffix = posixpath.splitext(name.lower())  # pathlib would take longer than a tiny file
    return (posixpath.splitext(stem)[1] if suffix in SUFFIXES else suffix).rstrip(".")


def archive_kind(name: str, reading: Reading) -> str | None:
    return (
        reading.format if reading.format in ARCHIVES else _ARCHIVE_EXTENSIONS.get(extension(name))
    )


def is_for(name: str, reading: Reading) -> bool:
    """Whether a file is one for the format that is set, or an archive that may hold some."""
    only = READERS[reading.format].only if reading.format in READERS else ()
    return not only or extension(name) in only or bool(archive_kind(name, reading))


def format_of(name: str, reading: Reading) -> str:
    """
    >>> format_of("a/b.JSONL.zst", Reading()), format_of("notes.md", Reading())
    ('jsonl', 'txt')
    """
    if kind := archive_kind(name, reading):
        return kind
    return _BY_EXTENSION.get(extension(name), "txt") if reading.format == "auto" else reading.format
