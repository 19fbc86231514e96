"""The columns of a shard: our own, and those that the user keeps.

A kept column has the type that all its values share. If they share none, as when an id is a number
in one file and a text in the next, each value is stored as JSON, so `1` and `"1"` stay apart.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from tokmill.core.arrays import flags, numbers, string_column, with_nulls

TEXT, SOURCE, FILE, RECORD = "text", "source", "origin_file", "origin_record"
MESSAGES, TOOLS = "messages", "tools"
OWN = (TEXT, SOURCE, FILE, RECORD, MESSAGES, TOOLS)
FROZEN = "frozen_hashes"  # a held-out source that keeps this field is one that `freeze` wrote

# `small_int` fits a float exactly, and `null` is a column with no value at all.
Kind = Literal["null", "string", "small_int", "int", "float", "bool", "json"]


def kept_column(field: str) -> str:
    """
    >>> kept_column("url"), kept_column("source")
    ('url', 'kept_source')
    """
    return f"kept_{field}" if field in OWN else field


def weight(values: Iterable[Any]) -> int:
    """About how many bytes some values take."""
    return len(str(values))


def kind_of(values: Sequence[Any]) -> Kind:
    present = [value for value in values if value is not None]
    kinds: set[Kind] = set()
    for each in set(map(type, present)):
        alike: list[Any] = [value for value in present if type(value) is each]
        if each is int:
            largest = max(map(abs, alike))
            kinds.add("small_int" if largest <= 2**53 else "int" if largest < 2**63 else "json")
        elif each is str:
            kinds.add("string" if all(map(_is_whole, alike)) else "json")
        else:  # a date or a decimal is kept as its text
            kinds.add(_KINDS.get(each, "string"))
    return common(kinds)


_KINDS: dict[type, Kind] = {float: "float", bool: "bool", list: "json", dict: "json"}


def _is_whole(text: str) -> bool:
    """JSON can spell half of a character, which a string column cannot hold."""
    return text.isascii() or text.encode(errors="replace").decode() == text


def common(kinds: Iterable[Kind]) -> Kind:
    """
    >>> common(["small_int", "null", "float"]), common(["int", "string"])
    ('float', 'json')
    """
    found = set(kinds) - {"null"}
    if found in ({"small_int", "int"}, {"small_int", "float"}):
        found.remove("small_int")
    return "json" if len(found) > 1 else next(iter(found), "null")


def _plain(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    return text if _is_whole(text) else json.dumps(value, default=_plain)


def to_column(values: Sequence[Any], kind: Kind) -> pa.Array:
    if kind in ("string", "json", "null"):
        spell = _json if kind == "json" else _plain
        column = string_column([b"" if each is None else spell(each).encode() for each in values])
    elif kind == "bool":
        column = flags(np.array([bool(each) for each in values]))
    else:
        dtype = np.float64 if kind == "float" else np.int64
        column = numbers(np.array([0 if each is None else each for each in values], dtype))
    return with_nulls(column, np.array([each is not None for each in values]))


def from_column(cells: list[Any], kind: Kind) -> list[Any]:
    """The values again, from what `to_pylist` gives."""
    if kind != "json":
        return cells
    return [None if each is None else json.loads(each) for each in cells]
