"""Find the records in a JSON object that is not itself one.

    wrapped    {"version": 1, "data": [{"text": "a"}, {"text": "b"}]}
    by key     {"0": {"text": "a"}, "1": {"text": "b"}}
    columns    {"text": {"0": "a", "1": "b"}, "id": {"0": 7, "1": 8}}, or with lists
    split      {"columns": ["text"], "data": [["a"], ["b"]]}

The last three are pandas' layouts. Each is read in one pass, so a large file is streamed; only the
columns that are used are held in memory.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from tokmill.corpus.readers.json_scanner import Large
from tokmill.corpus.readers.lookup import MISSING, lookup, match_name
from tokmill.corpus.readers.records import UnreadableError

LOOKED_AT = 100  # entries of a place
MAX_COLUMN_CHARS = 1_000_000_000

Found = Iterator[tuple[str, Any]]  # each record, after the dotted path of its place


class Search(NamedTuple):
    is_record: Callable[[Any], bool]
    is_text_column: Callable[[str], bool]
    is_used_column: Callable[[str], bool]


def entries(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Large):
        return value.entries
    if isinstance(value, dict):
        return iter(value.items())
    return (("", each) for each in value) if isinstance(value, list) else iter(())


def _is_object(value: Any) -> bool:
    return value.is_object if isinstance(value, Large) else isinstance(value, dict)


def has_columns(value: dict[str, Any]) -> bool:
    """Whether an object is several lists of one length, and so hardly one record."""
    lengths = {len(each) if isinstance(each, list) else -1 for each in value.values()}
    if len(value) < 2 or len(lengths) > 1 or min(lengths) < 2:
        return False
    return not any(isinstance(each[0], dict) for each in value.values())  # such as messages


def at_path(value: Any, path: list[str], search: Search) -> Found:
    """The records at the place that the user names. The path goes through lists."""
    if not path:
        if search.is_record(value):
            yield "", value
        elif _is_object(value):
            yield from anywhere(value, search)
        else:
            yield from entries(value)
    elif not _is_object(value):
        for _, each in entries(value):
            if isinstance(each, dict) and lookup(each, ".".join(path)) is MISSING:
                yield "", each  # it will be a broken record, and so not lost
            else:
                yield from at_path(each, path, search)
    else:
        for key, inner in entries(value):
            parts = key.count(".") + 1
            if match_name(".".join(path[:parts]), [key]):
                yield from at_path(inner, path[parts:], search)


def is_series(entries: list[tuple[str, Any]]) -> bool:
    """Whether an object's entries are those of one column of pandas: texts by their numbers."""
    return len(entries) > 1 and all(
        key.isdecimal() and isinstance(each, str | None) for key, each in entries
    )


def anywhere(value: Any, search: Search, place: str = "") -> Found:
    """The records in every place that fits. It does if one of its first entries is a record."""
    rest = entries(value)
    first: list[tuple[str, Any]] = []
    for entry in islice(rest, LOOKED_AT):
        first.append(entry)
        if isinstance(entry[1], Large):  # it cannot be put aside
            break
    fitting = [search.is_record(each) for _, each in first]
    every = chain(first, rest)
    if not _is_object(value):
        for _, each in every:
            yield from [(place, each)] if any(fitting) else anywhere(each, search, place)
    elif any(fitting) and all(isinstance(each, dict) for _, each in first):
        yield from ((place, each) for _, each in every)
    elif not place and is_series(first):
        yield from ((place, each or "") for _, each in every)
    else:
        yield from _in_object(every, search, place)


def _in_object(fields: Iterator[tuple[str, Any]], search: Search, place: str) -> Found:
    columns: dict[str, dict[object, Any]] = {}
    names: Any = None
    for key, value in fields:
        if key == "columns" and isinstance(value, list):
            names = value
        elif key == "data" and names and all(isinstance(name, str | int) for name in names):
            for _, row in entries(value):
                whole = isinstance(row, list) and len(row) == len(names)
                yield place, dict(zip(map(str, names), row, strict=True)) if whole else row
        elif search.is_used_column(key) and isinstance(value, dict | list | Large):
            columns[key] = _column(value)
        else:
            yield from anywhere(value, search, f"{place}.{key}" if place else key)
    if any(map(search.is_text_column, columns)):
        for row in dict.fromkeys(row for column in columns.values() for row in column):
            yield place, {name: column.get(row) for name, column in columns.items()}


def _column(value: Any) -> dict[object, Any]:
    cells: dict[object, Any] = {}
    size = 0
    for number, (key, cell) in enumerate(entries(value)):
        cells[key or number] = cell
        if (size := size + 100 + (len(cell) if isinstance(cell, str) else 0)) > MAX_COLUMN_CHARS:
            raise UnreadableError("a column takes over 1 GB of memory; save it as JSON Lines")
    return cells
