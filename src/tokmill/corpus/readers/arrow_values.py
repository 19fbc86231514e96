"""Give a table's row the values that it would have had as JSON.

A struct holds the keys of all rows, so it has nulls that nobody wrote: `{"port": "Brest"}` comes
back with `"zone": null` if another call has a zone. And `datasets` stores uneven values as JSON.
"""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

Convert = Callable[[Any], Any]


def converter(schema: pa.Schema) -> Convert:
    """For the rows of `to_pylist`. Nulls stay in a row's own fields, and in a message's."""
    steps = {
        field.name: step
        for field in schema
        if (step := _for_type(field.type, 0 if field.name.lower() in ("tools", "functions") else 1))
    }
    return lambda row: _converted(row, steps) if steps else row


def _converted(value: dict[str, Any], steps: dict[str, Convert]) -> dict[str, Any]:
    return value | {key: step(value[key]) for key, step in steps.items() if value[key] is not None}


def _for_type(kind: pa.DataType, spared: int, in_list: bool = False) -> Convert | None:
    """None if nothing is to be done. So many levels of structs in lists are `spared`."""
    if getattr(kind, "extension_name", "") == "arrow.json":
        return _json
    if pa.types.is_map(kind):
        inner = _for_type(kind.item_type, 0, True) or (lambda value: value)
        return lambda pairs: {
            str(key): None if each is None else inner(each) for key, each in pairs
        }
    if pa.types.is_struct(kind):
        below = max(0, spared - 1) if in_list else spared
        steps = {each.name: step for each in kind if (step := _for_type(each.type, below, in_list))}
        if spared:
            return (lambda value: _converted(value, steps)) if steps else None
        return lambda value: {k: v for k, v in _converted(value, steps).items() if v is not None}
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if is_list and (item := _for_type(kind.value_type, spared, True)):
        return lambda items: [None if each is None else item(each) for each in items]
    return None


def _json(text: str) -> Any:
    """`datasets` leaves a plain string as it is."""
    try:
        return json.loads(text)
    except ValueError:
        return text
