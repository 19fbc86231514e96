"""A file's first records, with all their fields. `settings` gets what it takes to find them."""

import re
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import pyarrow.parquet as pq

from tokmill.core.records import Json
from tokmill.corpus.readers import streams
from tokmill.corpus.readers.arrow_values import converter
from tokmill.corpus.readers.columnar import arrow_batches, decoding
from tokmill.corpus.readers.delimited import likely_header, numbered_header, top_rows
from tokmill.corpus.readers.json_layouts import Search, anywhere, has_columns
from tokmill.corpus.readers.json_scanner import Large, Scanner
from tokmill.corpus.readers.json_values import search_for
from tokmill.corpus.readers.records import UnreadableError
from tokmill.corpus.readers.settings import Reading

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


def json_records(stream: IO[bytes], settings: Json) -> list[Any]:
    reading, found = Reading(), list[Any]()
    with suppress(UnreadableError):  # the trial says what is wrong
        scanner = Scanner(stream, reading)
        if scanner.next_character() == "[":
            found += (each for _, each in islice(scanner.entries(), ROWS))
            return found
        first = scanner.value_or_large()
        is_alone = isinstance(first, Large) or not scanner.next_character()
        may_wrap = is_alone and not search_for(reading).is_record(first)
        if may_wrap and (unwrapped := _unwrapped(first, settings)):
            return unwrapped
        found.append(first)
        while scanner.next_character() and len(found) < ROWS:
            found.append(scanner.value())
    return found


def _unwrapped(value: Any, settings: Json) -> list[Any]:
    """The records of the place that has most text."""

    def is_record(each: Any) -> bool:
        if not isinstance(each, dict) or {"role", "content"} <= each.keys():  # one message is none
            return False
        return any(isinstance(cell, str) for cell in each.values())

    if isinstance(value, dict) and _are_columns(value):
        search = Search(lambda each: False, lambda key: True, lambda key: True)
    else:
        search = Search(is_record, lambda key: False, lambda key: False)
    places: dict[str, list[Any]] = {}
    for place, record in islice(anywhere(value, search), 100 * ROWS):
        places.setdefault(place, []).append(record)
    if not places:
        return []
    best = max(places, key=lambda place: len(str(places[place])))
    if best and len(places) > 1:
        settings["records"] = best
    return places[best][:ROWS]


def _are_columns(value: Json) -> bool:
    """pandas' default layout has the same row keys, which are numbers, in each column."""
    if all(isinstance(each, dict) for each in value.values()):
        return all(key.isdecimal() for each in value.values() for key in each)
    return has_columns(value) and "columns" not in value
