"""Frozen dataclasses as JSON and back: the figures of manifests, and the results of tasks."""

import sys
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, cast

Json = dict[str, Any]  # for what has no fixed shape, or whose shape is another library's
MAX_DEPTH = 1024  # of the JSON that we read; it is simdjson's limit
K = TypeVar("K", str, int)
R = TypeVar("R")


_limits: list[int] = []  # the recursion limit, as each open `deep_stack` found it
_limits_lock = threading.Lock()


@contextmanager
def deep_stack() -> Iterator[None]:
    """Make room on Python's stack to walk through JSON that is MAX_DEPTH deep, for a while."""
    with _limits_lock:
        _limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_limits[0], 8 * MAX_DEPTH))
    try:
        yield
    finally:
        with _limits_lock:
            sys.setrecursionlimit(_limits.pop())


def to_json(value: Any) -> Any:
    """A field that defaults to None is left out while it is None."""
    if is_dataclass(value):
        return {
            each.name: to_json(inner)
            for each in fields(value)
            if (inner := getattr(value, each.name)) is not None or each.default is not None
        }
    if isinstance(value, dict):
        return {key: to_json(inner) for key, inner in value.items()}
    return [to_json(inner) for inner in value] if isinstance(value, list | tuple) else value


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def from_json(kind: type[R], data: object) -> R:
    """Raises ValueError if the data has another shape. Keys that `kind` lacks are passed over."""
    record: R = _adapter(cast(Hashable, kind)).validate_python(data)
    return record


def total(kind: type[R], records: Iterable[Any]) -> R:
    """Add up records, in the fields that `kind` has: numbers, or numbers by name."""
    records = list(records)
    sums: dict[str, Any] = {}
    for each in fields(kind):  # type: ignore[arg-type]
        found = (getattr(record, each.name, None) for record in records)
        values: list[Any] = [value for value in found if value is not None]
        if values and isinstance(values[0], dict):
            sums[each.name] = total_by_name(values)
        elif values:
            sums[each.name] = sum(values)
    return kind(**sums)


def total_by_name(counts: Iterable[dict[K, int]]) -> dict[K, int]:
    """Unlike a sum of Counters, this keeps the zeros.

    >>> total_by_name([{"b": 1, "a": 0}, {"b": 2}])
    {'a': 0, 'b': 3}
    """
    sums = Counter[K]()
    for each in counts:
        sums.update(each)
    return dict(sorted(sums.items()))
