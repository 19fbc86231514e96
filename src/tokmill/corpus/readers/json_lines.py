"""JSON Lines, through simdjson."""

import codecs
import json
import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

from tokmill.core.records import MAX_DEPTH, allow_depth
from tokmill.corpus.readers.records import (
    Broken,
    Content,
    Records,
    from_record,
    too_large,
    wanted_fields,
)
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import NOT_UTF8

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"

# The other fields may hold anything, such as an integer too long for `int`.
DECODER = json.JSONDecoder(strict=False, parse_int=lambda text: int(text[:4000]))


def too_deep(text: str) -> bool:
    """Also makes room on Python's stack for whatever is not too deep."""
    allow_depth()
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    marks = re.finditer(r'(?s)"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', text)
    steps = (1 if mark[0] in "[{" else -1 if mark[0] in "]}" else 0 for mark in marks)
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def read_lines(lines: Iterable[bytes], reading: Reading) -> Records:
    quick = _quick_reader(wanted_fields(reading)[0])
    for number, line in enumerate(lines, 1):
        if len(line) > reading.max_document_size + 1:
            yield number, too_large(reading, line)
        elif text := quick(line):
            yield number, text
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():  # files joined by cat keep BOMs
            yield number, _read_with_care(line, reading)


def _quick_reader(field: str) -> Callable[[bytes], str | None]:
    """Gives the field if it is plainly a string; every other line takes the careful way."""
    try:
        import simdjson
    except ImportError:  # it has no wheels for the newest Pythons
        return lambda line: None
    parse = simdjson.Parser().parse
    path = field.split(".")

    def read(line: bytes) -> str | None:
        try:
            value: Any = parse(line)
            for key in path:
                keys = list(value.keys())
                if keys.count(key) != 1:  # of two, simdjson takes the first
                    return None
                if len(path) > 1 and "." in "".join(keys):  # a key `a.b` goes before `a`, then `b`
                    return None
                value = value[key]
        except (ValueError, RuntimeError, AttributeError, KeyError):
            return None
        return value if type(value) is str else None

    return read


def _read_with_care(line: bytes, reading: Reading) -> Content:
    try:
        text = line.decode()
        if too_deep(text):
            return Broken(TOO_DEEP, line)
        return from_record(DECODER.decode(text), reading, line)
    except UnicodeDecodeError:
        return Broken(NOT_UTF8, line)
    except json.JSONDecodeError as error:
        return Broken(f"not valid JSON ({error.msg}, column {error.colno}); mend the line", line)
