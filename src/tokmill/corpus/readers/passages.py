"""A record of a `use: parallel` source: one passage, in several languages.

In a raw shard, it is one row whose text is JSON: `[key, {label: text}]`. Rows with the same key
belong to the same passage.
"""

import json
from typing import Any

from tokmill.corpus.readers.lookup import MISSING, kind_of, lookup
from tokmill.corpus.readers.records import Row
from tokmill.corpus.readers.settings import Reading

SHAPE = '{"en": "...", "de": "..."}'


def passage(texts: dict[str, str], key: str | None = None) -> str:
    return json.dumps([key, texts], ensure_ascii=False, sort_keys=True)


def from_passage(row: str) -> tuple[str, dict[str, str]]:
    """With no key of its own, a passage is known by its text."""
    key, texts = json.loads(row)
    return key or row, texts


def parallel_row(record: dict[str, Any], reading: Reading) -> Row:
    """Raises ValueError. The languages may also stand one level down, as under `translation`."""
    values = {name: value for name, value in record.items() if name not in reading.where}
    if reading.fields:
        values = {name: lookup(record, name) for name in reading.fields}
    absent = tuple(name for name, value in values.items() if value is MISSING)
    inner = [name for name, value in values.items() if isinstance(value, dict)]
    others = [name for name in values if [name] != inner] if len(inner) == 1 else []
    if len(inner) == 1:
        values = values[inner[0]]
    texts = {
        name.rpartition(".")[2]: value for name, value in values.items() if isinstance(value, str)
    }
    if not texts:
        kinds = ", ".join(sorted({kind_of(each) for each in values.values()})[:3])
        found = "none of the fields" if len(absent) == len(values) else f"only {kinds}"
        raise ValueError(f"expected a text for each language, as in {SHAPE}, and found {found}")
    others += [name for name, value in values.items() if not isinstance(value, str | None)]
    unused = [name for name in others if name not in absent and not reading.fields]
    notes = [
        f"{name} is no language's text, and is left out; field can name those" for name in unused
    ]
    return Row(passage(texts), absent=absent, notes=tuple(notes))
