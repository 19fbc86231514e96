"""A file's first records, with all their fields. `settings` gets what it takes to find them."""

import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import pyarrow.parquet as pq

from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.documents.messages import ROLE_KEYS
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.columnar import arrow_batches, converter, decoding
from tokmill.fetch.readers.delimited import likely_header, numbered_header, top_rows
from tokmill.fetch.readers.json_records import Search, anywhere, at_path, has_columns, search_for
from tokmill.fetch.readers.json_scanner import Large, Scanner
from tokmill.fetch.readers.records import UnreadableError
from tokmill.fetch.readers.settings import Reading

ROWS = 200  # that are looked at to pick a field


def table_records(stream: IO[bytes], kind: str) -> list[Any]:
    with suppress(UnreadableError), decoding(kind), streams.seekable(stream) as whole:
        batches = (
            pq.ParquetFile(whole).iter_batches(ROWS) if kind == "parquet" else arrow_batches(whole)
        )
        for batch in batches:
            return [*map(converter(batch.schema), batch.slice(0, ROWS).to_pylist())]
    return []  # the trial says what is wrong


def delimited_records(head: bytes, kind: str, settings: Json) -> list[Any]:
    rows = top_rows(head, Reading())
    header = likely_header(rows)
    if any(
        re.search(r"^[\d.,]+$|.{40}|\w \w.*[.!?]$|[.!。]$", name.strip()) for name in header.names
    ):
        settings["header"] = False  # its first row looks like data
        try:
            header = numbered_header(head, Reading(), "\t" if kind == "tsv" else ",")
        except UnreadableError:  # two delimiters fit
            settings["delimiter"] = header.delimiter
            header = numbered_header(head, Reading(delimiter=header.delimiter), header.delimiter)
    names = [name.strip() for name in header.names]
    below = (each for each in rows if each.delimiter == header.delimiter and each.row > header.row)
    return [dict(zip(names, each.names, strict=False)) for each in below]


def json_records(stream: IO[bytes], settings: Json, notes: list[str]) -> list[Any]:
    reading, found = Reading(), list[Any]()
    with suppress(UnreadableError):  # the trial says what is wrong
        scanner = Scanner(stream, reading)
        if scanner.next_character() == "[":
            found += (each for _, each in islice(scanner.entries(), ROWS))
            return found
        first = scanner.value_or_large()
        is_alone = isinstance(first, Large) or not scanner.next_character()
        if is_alone and (unwrapped := _unwrapped(first, settings, notes)):
            return unwrapped
        found.append(first)
        while scanner.next_character() and len(found) < ROWS:
            found.append(scanner.value())
    return found


def _text_by_place(value: Any, path: tuple[str, ...], place: str, sizes: Counter[str]) -> None:
    """Add up the text below each list of objects, but for that in a deeper such list."""
    if isinstance(value, str):
        sizes[place] += len(value)
    elif isinstance(value, dict):
        for key, inner in value.items():
            _text_by_place(inner, (*path, key), place, sizes)
    elif isinstance(value, list) and value:
        is_place = isinstance(value[0], dict) and value[0].keys().isdisjoint(ROLE_KEYS[:2])
        for each in value:
            _text_by_place(each, path, ".".join(path) if is_place else place, sizes)


def _unwrapped(value: Any, settings: Json, notes: list[str]) -> list[Any]:
    """The records of the place that has most text."""

    def is_record(each: Any) -> bool:
        return isinstance(each, dict) and not {"role", "content"} <= each.keys()

    search = Search(is_record, lambda key: False, lambda key: False)
    if isinstance(value, dict):
        _text_by_place(value, (), "", sizes := Counter[str]())
        if best := max(sizes, key=sizes.__getitem__, default=""):
            if others := [place for place in sizes if place not in ("", best)]:
                notes.append(f"records at {best}, with most text; left out: {some(others, 5)}")
            if others or search_for(Reading()).is_record(value):
                settings["records"] = best
            return [each for _, each in islice(at_path(value, best.split("."), search), ROWS)]
        if isinstance(value.get("data"), list) and "index" in value and "columns" not in value:
            settings["records"] = "data"  # one column of pandas
            return list(value["data"][:ROWS])
        if search_for(Reading()).is_record(value):
            return []
        if _are_columns(value):
            search = Search(lambda each: False, lambda key: True, lambda key: True)
    found = list(islice(anywhere(value, search), ROWS))
    if found and found[0][0] and isinstance(value, Large):
        settings["records"] = found[0][0]
        notes.append(f"records at {found[0][0]}, the first place that has some")
    return [record for place, record in found if place == found[0][0]]


def _are_columns(value: Json) -> bool:
    """pandas' default layout has the same row keys, which are numbers, in each column."""
    if all(isinstance(each, dict) for each in value.values()):
        return all(key.isdecimal() for each in value.values() for key in each)
    return has_columns(value) and "columns" not in value
