"""JSON in any layout: on lines, in an array, pretty-printed, or inside one object."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from tokmill.corpus.readers import streams
from tokmill.corpus.readers.fields import anchors, from_record
from tokmill.corpus.readers.json_layouts import Search, anywhere, at_path, has_columns
from tokmill.corpus.readers.json_lines import DECODER, read_lines, too_deep
from tokmill.corpus.readers.json_scanner import Large, Scanner
from tokmill.corpus.readers.lookup import lookup, match_name
from tokmill.corpus.readers.records import Broken, Note, Records, UnreadableError, too_large
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import Opened

# How an object starts that is spread over lines. The last is `{"data": [`, then a record a line.
_SPREAD = rb'\{\s*\n|\{[^\n]*[,{[]\s*\n\s+["{]|\{[^\n]*\[\s*\n\{[^\n]*(,\s*\n|\n\s*\])'
COMPANIONS = ["input", "output", "completion", "response", "rejected", "system", "tools"]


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
    number = 0
    for line, value in json_values(stream, reading, search_for(reading)):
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
    return bool(_hidden(value, search) if search.is_record(value) else any(anywhere(value, search)))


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

    def is_record(value: Any) -> bool:
        if not isinstance(value, dict) or has_columns(value):
            return False
        return not isinstance(from_record(value, text_only), Broken)

    return Search(
        is_record,
        lambda key: match_name(key, set(text)) is not None,
        lambda key: match_name(key, set(used)) is not None,
    )


def json_values(stream: IO[bytes], reading: Reading, search: Search) -> Iterator[tuple[int, Any]]:
    """Each record, after its line, or 0 if that is not known.

    After a syntax error nothing shows where the next record starts, so it is never skipped.
    """
    scanner, is_first = Scanner(stream, reading), True
    while character := scanner.next_character():
        line = scanner.line
        if reading.records:
            yield from _named(scanner.value_or_large(), reading.records, search)
        elif character == "[":
            yield from ((scanner.entry_line, each) for _, each in scanner.entries())
        else:
            value = scanner.value_or_large()
            is_alone = isinstance(value, Large) or (is_first and not scanner.next_character())
            if is_alone and not search.is_record(value):
                yield from _found(value, search, line)
            else:
                if is_alone and (note := _hidden(value, search)):
                    yield 0, Note(note)
                yield line, value
        is_first = False


def _named(value: Any, path: str, search: Search) -> Iterator[tuple[int, Any]]:
    found = at_path(value, path.split("."), search)
    if (first := next(found, None)) is not None:
        yield from ((0, record) for _, record in chain([first], found))
    elif isinstance(value, Large) or lookup(value, path) not in ([], {}):
        raise UnreadableError(f"there are no records at {path}; correct records")


def _found(value: Any, search: Search, line: int) -> Iterator[tuple[int, Any]]:
    """With no records in it, the value stands as a record, and will be a broken one."""
    known = None
    for place, record in anywhere(value, search):
        if known is not None and place != known:
            raise UnreadableError(
                f"there are records at {known or 'the top'} and at {place or 'the top'}; "
                "name one under records, and give the other a source of its own if it is wanted"
            )
        known = place
        yield 0, record
    if known is None:
        yield line, value
