"""Find the records of a JSON file: on lines, in an array, pretty-printed, or inside one object.

    wrapped    {"version": 1, "data": [{"text": "a"}, {"text": "b"}]}
    by key     {"0": {"text": "a"}, "1": {"text": "b"}}
    columns    {"text": {"0": "a", "1": "b"}, "id": {"0": 7, "1": 8}}, or with lists
    split      {"columns": ["text"], "data": [["a"], ["b"]]}

The last three are pandas' layouts. Each is read in one pass, so a large file is streamed; only the
columns that are used are held in memory.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from tokmill.documents.messages import MARKS
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.conversations import COMPANIONS, holds_messages
from tokmill.fetch.readers.fields import anchors, from_record
from tokmill.fetch.readers.json_lines import DECODER, first_array, is_row, read_lines, too_deep
from tokmill.fetch.readers.json_scanner import Large, Scanner
from tokmill.fetch.readers.lookup import MISSING, lookup, match_name
from tokmill.fetch.readers.records import Broken, Note, Records, UnreadableError, too_large
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

LOOKED_AT = 100  # entries of a place
MAX_COLUMN_CHARS = 1_000_000_000
EACH_ITEM = (
    "each string of each line's array is a document; if a line is a row, set field to the number "
    "of the column with the text"
)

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


def _at_path(value: Any, path: list[str], search: Search) -> Found:
    """The records at the place that the user names. The path goes through lists."""
    if not path:
        if search.is_record(value):
            yield "", value
        elif _is_object(value):
            yield from _anywhere(value, search)
        else:
            yield from entries(value)
    elif not _is_object(value):
        for _, each in entries(value):
            if isinstance(each, dict) and lookup(each, ".".join(path)) is MISSING:
                yield "", each  # it will be a broken record, and so not lost
            else:
                yield from _at_path(each, path, search)
    else:
        for key, inner in entries(value):
            parts = key.count(".") + 1
            if match_name(".".join(path[:parts]), [key]):
                yield from _at_path(inner, path[parts:], search)


def is_series(entries: list[tuple[str, Any]]) -> bool:
    """Whether an object's entries are those of one column of pandas: texts by their numbers."""
    return len(entries) > 1 and all(
        key.isdecimal() and isinstance(each, str | None) for key, each in entries
    )


def _anywhere(value: Any, search: Search, place: str = "") -> Found:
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
            yield from [(place, each)] if any(fitting) else _anywhere(each, search, place)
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
            yield from _anywhere(value, search, f"{place}.{key}" if place else key)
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


# How an object starts that is spread over lines. The last is `{"data": [`, then a record a line.
_SPREAD = rb'\{\s*\n|\{[^\n]*[,{[]\s*\n\s+["{]|\{[^\n]*\[\s*\n\{[^\n]*(,\s*\n|\n\s*\])'


def is_json_lines(head: bytes) -> bool:
    """Whether a file that starts so has one record on each line."""
    start = head.lstrip().replace(b"\r", b"\n")
    return not start.startswith(b"[") and not re.match(_SPREAD, start)


def read_jsonl(file: Opened, reading: Reading) -> Records:
    return read_json(file, reading, long_line_is_record=True)


def read_json(file: Opened, reading: Reading, long_line_is_record: bool = False) -> Records:
    """Whatever the extension says, it tells only what a line is that is too long to be a record."""
    head, stream = file.head, file.stream
    if is_json_lines(head) and not reading.records:
        stream = streams.with_newlines(stream) if streams.has_lone_returns(head) else stream
        first = stream.readline(reading.max_document_size + 2)
        after, rest = streams.peek(stream)
        if len(first) > reading.max_document_size + 1:
            is_lines = long_line_is_record
        else:
            is_lines = bool(after.strip()) or not _is_wrapper(first, reading)
        stream = streams.joined(first, rest)
        if is_lines:
            yield from read_lines(streams.lines(stream, reading.max_document_size), reading)
            return
    elif head.lstrip().startswith(b"[") and not reading.records:
        stream = streams.with_newlines(stream) if streams.has_lone_returns(head) else stream
        items, has_more, stream = first_array(stream, reading)
        if is_row(items, reading):
            yield from read_lines(streams.lines(stream, reading.max_document_size), reading)
            return
        if has_more and items and all(isinstance(each, str) for each in items):
            yield 0, Note(EACH_ITEM)
    number = 0
    for line, _, value in json_values(stream, reading, search_for(reading)):
        if isinstance(value, Note):
            yield 0, value
            continue
        number += 1
        if isinstance(value, Large):
            raise UnreadableError(too_large(reading, "").reason, line)
        content = from_record(value, reading)
        yield (
            number,
            content._replace(line=line or None) if isinstance(content, Broken) else content,
        )


def _is_wrapper(line: bytes, reading: Reading) -> bool:
    try:
        value = None if too_deep(text := line.decode()) else DECODER.decode(text)
    except ValueError:
        return False
    search = search_for(reading)
    if not isinstance(value, dict):
        return False
    return bool(
        _hidden(value, search) if search.is_record(value) else any(_anywhere(value, search))
    )


def _hidden(record: Any, search: Search) -> str | None:
    """A note, if a whole file is one record that seems to hold many."""
    for key, value in record.items():
        if isinstance(value, list) and len(value) > 1:
            texts = search.is_text_column(key) and key.lower() != "raw_content_lines"
            if search.is_record(value[0]) or (texts and isinstance(value[0], str)):
                return f"the file is read as one document; if {key} holds many, set records: {key}"
    return None


def search_for(reading: Reading) -> Search:
    text_only = reading.text_only
    text = [*anchors(reading), *(name.partition(".")[0] for name in anchors(reading))]
    if not (reading.field or reading.conversation):
        text += COMPANIONS
    used = text + [each for name in reading.side_fields for each in (name, name.partition(".")[0])]
    used += [key for key in MARKS if key not in ("train", "training")]  # those may name a split

    def is_record(value: Any) -> bool:
        if not isinstance(value, dict) or has_columns(value):
            return False
        if not (reading.field or reading.conversation) and holds_messages(value):
            return True  # even a broken one, so that its own fault is told
        return not isinstance(from_record(value, text_only), Broken)

    return Search(
        is_record,
        lambda key: match_name(key, set(text)) is not None,
        lambda key: match_name(key, set(used)) is not None,
    )


def json_values(
    stream: IO[bytes], reading: Reading, search: Search
) -> Iterator[tuple[int, str, Any]]:
    """Each record, after its line (0 if that is not known) and the path of its place.

    After a syntax error nothing shows where the next record starts, so it is never skipped.
    """
    scanner, is_first = Scanner(stream, reading), True
    while character := scanner.next_character():
        line = scanner.line
        if reading.records:
            yield from _named(scanner.value_or_large(), reading.records, search)
        elif character == "[":
            yield from ((scanner.entry_line, "", each) for _, each in scanner.entries())
        else:
            value = scanner.value_or_large()
            is_alone = isinstance(value, Large) or (is_first and not scanner.next_character())
            if is_alone and not search.is_record(value):
                yield from _found(value, search, line)
            else:
                if is_alone and (note := _hidden(value, search)):
                    yield 0, "", Note(note)
                yield line, "", value
        is_first = False


def _named(value: Any, path: str, search: Search) -> Iterator[tuple[int, str, Any]]:
    found = _at_path(value, path.split("."), search)
    if (first := next(found, None)) is not None:
        yield from ((0, path, record) for _, record in chain([first], found))
    elif isinstance(value, Large) or lookup(value, path) not in ([], {}):
        raise UnreadableError(f"there are no records at {path}; correct records")


def _found(value: Any, search: Search, line: int) -> Iterator[tuple[int, str, Any]]:
    """With no records in it, the value stands as a record, and will be a broken one."""
    known = None
    for place, record in _anywhere(value, search):
        if known is not None and place != known:
            raise UnreadableError(
                f"there are records at {known or 'the top'} and at {place or 'the top'}; "
                "name one under records, and give the other a source of its own if it is wanted"
            )
        known = place
        yield 0, place, record
    if known is None:
        yield line, "", value
