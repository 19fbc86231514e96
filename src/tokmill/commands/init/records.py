"""A file's first records, with all their fields. `settings` gets what it takes to find them."""

import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import IO, Any

import pyarrow.parquet as pq

from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.documents.messages import ROLE_KEYS
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.columnar import arrow_batches, converter, decoding
from tokmill.fetch.readers.conversations import holds_messages
from tokmill.fetch.readers.delimited import likely_header, numbered_header, top_rows
from tokmill.fetch.readers.json_lines import MAX_ROW, first_array, is_row
from tokmill.fetch.readers.json_records import Search, has_columns, json_values, search_for
from tokmill.fetch.readers.records import Note, UnreadableError
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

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


def json_records(
    opened: Callable[[], AbstractContextManager[Opened]], settings: Json, notes: list[str]
) -> list[Any]:
    """The reader finds them. But no field is chosen yet, so nearly any object is a record here."""

    def first(search: Search, place: str | None = None) -> tuple[str, list[Any]]:
        """Those of the first place that has some."""
        found: list[tuple[int, str, Any]] = []
        with opened() as file, suppress(UnreadableError):  # the trial says what is wrong
            found += islice(json_values(file.stream, Reading(records=place), search), ROWS)
        return found[0][1] if found else "", [
            each for *_, each in found if not isinstance(each, Note)
        ]

    if rows := _rows(opened):
        return rows
    place, records = first(_searching(lambda each: isinstance(each, dict)))
    if place:  # the file is too large to compare its places
        settings["records"] = place
        notes.append(f"records at {place}, the first place that has some")
    if place or len(records) != 1 or not isinstance(whole := records[0], dict):
        return records
    if holds_messages(whole):  # the lists in a conversation are its own
        return records
    inner = _searching(
        lambda each: isinstance(each, dict) and each != whole and not {"role", "content"} <= {*each}
    )
    is_record = search_for(Reading()).is_record(whole)
    _text_by_place(whole, (), "", sizes := Counter[str]())
    if best := max(sizes, key=sizes.__getitem__, default=""):
        if others := [place for place in sizes if place not in ("", best)]:
            notes.append(f"records at {best}, with most text; left out: {some(others, 5)}")
        if others or is_record:
            settings["records"] = best
        return first(inner, best)[1] or records
    if isinstance(whole.get("data"), list) and "index" in whole and "columns" not in whole:
        settings["records"] = "data"  # one column of pandas
        return first(inner, "data")[1]
    if is_record:
        return records
    return first(_searching(lambda each: False, columns=True) if _are_columns(whole) else inner)[1]


def _rows(opened: Callable[[], AbstractContextManager[Opened]]) -> list[Any]:
    """Of a file with an array on each line, if those are rows or conversations."""
    rows = []
    with suppress(UnreadableError), opened() as file:
        items, has_more, stream = first_array(file.stream, Reading())
        if is_row(items, Reading()):
            return [{"messages": items}]
        if has_more and is_row(items, Reading(field="1")):
            for line in islice(streams.lines(stream, MAX_ROW), ROWS):
                rows.append(first_array(io.BytesIO(line), Reading())[0])
    return rows


def _searching(is_record: Callable[[Any], bool], columns: bool = False) -> Search:
    return Search(is_record, lambda key: columns, lambda key: columns)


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


def _are_columns(value: Json) -> bool:
    """pandas' default layout has the same row keys, which are numbers, in each column."""
    if all(isinstance(each, dict) for each in value.values()):
        return all(key.isdecimal() for each in value.values() for key in each)
    return has_columns(value) and "columns" not in value
