"""JSON Lines, through simdjson."""

import codecs
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import IO, Any

from tokmill.core.records import MAX_DEPTH
from tokmill.documents.messages import ROLE_KEYS
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.conversations import ANCHORS, are_messages
from tokmill.fetch.readers.fields import anchors, from_record, side_row
from tokmill.fetch.readers.records import Broken, Content, Records, Row, too_large, undecodable
from tokmill.fetch.readers.settings import Reading

SCALARS = frozenset([str, int, float, bool, type(None)])
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"
MAX_ROW = 8_000_000  # bytes; a longer array on the first line is taken for a list of records

# The other fields may hold anything, such as an integer too long for `int`.
DECODER = json.JSONDecoder(strict=False, parse_int=lambda text: int(text[:4000]))


def too_deep(text: str) -> bool:
    """Whatever is not too deep can be read within `deep_stack`."""
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    marks = re.finditer(r'(?s)"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', text)
    steps = (1 if mark[0] in "[{" else -1 if mark[0] in "]}" else 0 for mark in marks)
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def first_array(stream: IO[bytes], reading: Reading) -> tuple[list[Any], bool, IO[bytes]]:
    """The array on the first line, if it may be a record; whether more follows; and the stream."""
    start, limit = bytearray(), min(MAX_ROW, reading.max_document_size + 2)
    while not start.strip() and len(start) < streams.HEAD and (line := stream.readline(limit)):
        start += line
    after, rest = streams.peek(stream)
    items = []
    with suppress(ValueError):
        if (text := start.decode().strip()).startswith("[") and not too_deep(text):
            items = DECODER.decode(text)
    return items, bool(after.strip()), streams.joined(bytes(start), rest)


def is_row(items: list[Any], reading: Reading) -> bool:
    """Whether an array is one record, with numbered columns or of messages, and no list of them."""
    if anchors(reading)[0].isdecimal():
        return not all(isinstance(each, list | dict) for each in items)
    return (
        not (reading.field or reading.conversation or reading.takes_all)
        and are_messages(items)
        and not items[0].keys().isdisjoint(ROLE_KEYS)
        and isinstance(from_record(items[0], reading.text_only), Broken)
    )


def read_lines(lines: Iterable[bytes], reading: Reading) -> Records:
    quick = _quick_reader(reading)
    for number, line in enumerate(lines, 1):
        if len(line) > reading.max_document_size + 1:
            yield number, too_large(reading, line)
        elif text := quick(line):
            yield number, text
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():  # files joined by cat keep BOMs
            yield number, _read_with_care(line, reading)


def _quick_reader(reading: Reading) -> Callable[[bytes], str | Row | None]:
    """For a record whose text is plainly one string. Any other gives None."""
    try:
        import simdjson
    except ImportError:  # it has no wheels for the newest Pythons
        return lambda line: None
    if reading.conversation or len(reading.fields) > 1 or reading.use == "parallel":
        return lambda line: None
    parse, field = simdjson.Parser().parse, (reading.fields or ["text"])[0]
    paths = [name.split(".") for name in (field, *reading.side_fields)]
    beside = reading.side_fields

    @lru_cache(256)
    def is_plain(keys: tuple[str, ...]) -> bool:
        """Of two equal keys, simdjson takes the first; and messages may stand beside a text."""
        talks = not reading.field and any(key.strip().casefold() in ANCHORS for key in keys)
        return len(set(keys)) == len(keys) and not talks

    def read(line: bytes) -> str | Row | None:
        try:
            record = parse(line)
            if not is_plain(keys := tuple(record.keys())):
                return None
            text, *values = [
                record[path[0]] if len(path) == 1 else _nested(record, keys, path) for path in paths
            ]
            if not (text and type(text) is str) or (field != "text" and text.lstrip()[:1] == "["):
                return None  # messages as JSON, perhaps
            if not beside:
                return text
            if not SCALARS.issuperset(map(type, values)):
                return None
            return side_row(dict(zip(beside, values, strict=True)), reading, text)
        except (ValueError, RuntimeError, AttributeError, KeyError):
            return None

    return read


def _nested(record: Any, keys: tuple[str, ...], path: list[str]) -> Any:
    """Raises KeyError wherever `lookup` might find something else."""
    for key in path[:-1]:
        if key not in keys or "." in "".join(keys):  # a key `a.b` goes before `a`, then `b`
            raise KeyError
        record = record[key]
        if len(set(keys := tuple(record.keys()))) < len(keys):
            raise KeyError
    return record[path[-1]]


def _read_with_care(line: bytes, reading: Reading) -> Content:
    try:
        text = line.decode()
        if too_deep(text):
            return Broken(TOO_DEEP, line)
        return from_record(DECODER.decode(text), reading, line)
    except UnicodeDecodeError:
        return undecodable(reading, line)
    except json.JSONDecodeError as error:
        return Broken(f"not valid JSON ({error.msg}, column {error.colno}); mend the line", line)
