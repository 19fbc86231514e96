"""Find a field in a record, by a name that may differ in case or hold dots; test it for `where`.

A CSV cell is text, so a value is read as whatever it is compared with: `3` equals `"3.0"`.
"""

import json
import math
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from tokmill.core.settings import Settings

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


Value = str | bool | int | float | None


class Between(Settings):
    min: int | float | None = None
    """The least number, inclusive."""
    max: int | float | None = None
    """The largest number, inclusive."""

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("max is below min, so nothing would stay")
        return self


def _condition(value: object) -> object:
    if isinstance(value, dict):
        numbers = all(type(each) in (int, float) for each in value.values())
        if not (value and numbers and value.keys() <= {"min", "max"}):
            raise ValueError(f"expected numbers as in {{min: 3, max: 5}}, not {value!r}")
        return value
    values = value if isinstance(value, list) else [value]
    if not values or any(isinstance(each, list | dict) for each in values):
        raise ValueError(f"expected a value, a list of values, or min and max, not {value!r}")
    return values


Condition = Annotated[
    Between | list[Value],
    BeforeValidator(_condition, json_schema_input_type=Between | list[Value] | Value),
]


def as_text(value: Any) -> str:
    """A value as a label, or to compare it with a text."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # pandas makes floats of a column of integers with a gap
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_empty(value: Any) -> bool:
    return is_blank(value) or (isinstance(value, list | dict) and not value)


def _number(value: Any) -> int | float | None:
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    for kind in (int, float):  # a float would round a long id
        try:
            return kind(str(value))
        except ValueError:
            pass
    return None


def _equals(value: Any, wanted: Value) -> bool:
    if wanted is None or wanted == "" or is_blank(value):
        return is_blank(wanted) and is_blank(value)
    if isinstance(wanted, bool):
        return as_text(value).lower() == as_text(wanted)
    return as_text(value) == wanted.strip() if isinstance(wanted, str) else _number(value) == wanted


def holds(name: str, value: Any, condition: Between | list[Value]) -> bool:
    """A list holds if any item does. Raises ValueError for a value that is no number but must be.

    >>> holds("score", "10", Between(min=9)), holds("tags", ["a", "b"], ["b"])
    (True, True)
    """
    if isinstance(value, list):
        return any(holds(name, each, condition) for each in value)
    if isinstance(condition, list):
        return any(_equals(value, wanted) for wanted in condition)
    if is_blank(value):
        return False
    if (number := _number(value)) is None:
        raise ValueError(
            f"{name} is {str(value)[:40]!r}, and where needs a number such as 1234.5; mend it"
        )
    above = condition.min is None or number >= condition.min
    return above and (condition.max is None or number <= condition.max)
