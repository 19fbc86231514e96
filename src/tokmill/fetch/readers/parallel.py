"""A record of a `use: parallel` source: one passage, in several languages.

In a raw shard, it is one row whose text is JSON: `[key, {label: text}]`. Rows with the same key
belong to the same passage.
"""

import json
from typing import Any

from tokmill.fetch.readers.lookup import MISSING, kind_of, lookup, match_name
from tokmill.fetch.readers.records import Row
from tokmill.fetch.readers.settings import Reading

SHAPE = '{"en": "...", "de": "..."}'
CONTEXT = "\x04"  # in a key, it ends a part that only tells equal texts apart, as in gettext


def passage(texts: dict[str, str], key: str | None = None) -> str:
    return json.dumps([key, texts], ensure_ascii=False, sort_keys=True)


def from_passage(row: str) -> tuple[str, dict[str, str]]:
    """With no key of its own, a passage is known by its text."""
    key, texts = json.loads(row)
    return key or row, texts


def _labels(fields: list[str]) -> list[str]:
    """Without the parts that they all share.

    >>> _labels(["translation.en", "translation.de"]), _labels(["en.text", "de.text"])
    (['en', 'de'], ['en', 'de'])
    """
    paths = [name.split(".") for name in fields]
    shared = set(paths[0]).intersection(*paths) if len(paths) > 1 else set()
    return [".".join(part for part in path if part not in shared) or path[-1] for path in paths]


def parallel_row(record: dict[str, Any], reading: Reading) -> Row:
    """Raises ValueError. The languages may also stand one level down, as under `translation`."""
    if fields := reading.fields:
        found = [lookup(record, name) for name in fields]
        absent = tuple(name for name, each in zip(fields, found, strict=True) if each is MISSING)
        values = dict(zip(_labels(fields), found, strict=True))
    else:
        conditions, absent = {match_name(name, record) for name in reading.where}, ()
        values = {name: value for name, value in record.items() if name not in conditions}
    unused = []
    inner = [name for name, value in values.items() if isinstance(value, dict)]
    if len(inner) == 1 and len(_texts(values[inner[0]])) >= len(_texts(values)):
        unused, values = [name for name in values if name != inner[0]], values[inner[0]]
    if not (texts := _texts(values)):
        kinds = ", ".join(sorted({kind_of(each) for each in values.values()})[:3])
        seen = "none of the fields" if len(absent) == len(values) else f"only {kinds}"
        raise ValueError(f"expected a text for each language, as in {SHAPE}, and found {seen}")
    unused += [name for name, each in values.items() if name.strip() not in texts and each]
    notes = [
        f"{name or 'a column with no name'} is no language's text, and is left out; "
        "field can name those"
        for name in ([] if fields else unused)
    ]
    return Row(passage(texts), absent=absent, notes=tuple(notes))


def _texts(values: dict[str, Any]) -> dict[str, str]:
    return {
        name.strip(): each
        for name, each in values.items()
        if name.strip() and isinstance(each, str)
    }
