"""Find a field in a record, by a name that may differ in case or hold dots."""

import json
from collections.abc import Iterable
from typing import Any

MISSING: Any = object()


def match_name(name: str, names: Iterable[str]) -> str | None:
    """The exact name, or else the only one that differs just in case and outer spaces."""
    names = list(names)
    if name in names:
        return name
    folded = name.strip().casefold()
    close = [each for each in names if each.strip().casefold() == folded]
    return close[0] if len(close) == 1 else None


def lookup(record: Any, path: str) -> Any:
    """The value at a dotted path, or MISSING. A key may itself hold a dot.

    >>> lookup({"meta": [{"Body": "a"}, {"Body": "b"}]}, "meta.body")
    ['a', 'b']
    """
    if record is None:
        return None
    if isinstance(record, list):
        values = [lookup(item, path) for item in record]
        return MISSING if any(value is MISSING for value in values) else values
    if not isinstance(record, dict):
        return MISSING
    if (key := path if path in record else match_name(path, record)) is not None:
        return record[key]
    head, dot, rest = path.partition(".")
    key = match_name(head, record) if dot else None
    return MISSING if key is None else lookup(record[key], rest)


def kind_of(value: object) -> str:
    """For messages."""
    names = {dict: "an object", list: "a list", int: "a number", float: "a number"}
    return "null" if value is None else names.get(type(value), f"a {type(value).__name__}")


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
