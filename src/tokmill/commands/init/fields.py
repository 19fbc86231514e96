"""Pick the field that holds the text, from a file's first records, and say what is left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.fetch.readers.conversations import shape_of, usual_shape, verdict_fields
from tokmill.fetch.readers.fields import TEXT_FIELDS, from_record
from tokmill.fetch.readers.lookup import match_name
from tokmill.fetch.readers.records import Broken
from tokmill.fetch.readers.settings import Reading

LABEL_NAMES = r"(?i)(^|[._])(lang|language|locale|source|subset|domain|category|topic|set_name)$"
MAX_LABEL_CHARS = 40


class Picked(NamedTuple):
    settings: Json
    used: str  # in words, to follow the format's name
    notes: list[str]
    label_field: str | None
    turns: Json | None = None  # if there are two fields of text: the first asks, the second answers


def _leaves(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(record, list):
        record = {str(number): value for number, value in enumerate(record, 1)}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _length(value: Any) -> int | None:
    """None for what cannot be a text."""
    if isinstance(document := from_record({"text": value}, Reading()), Broken):
        return None
    return len(document if isinstance(document, str) else document.text)


def _is_label(name: str, values: list[Any]) -> bool:
    short = all(
        isinstance(each, str | None) and len(each or "") <= MAX_LABEL_CHARS for each in values
    )
    if not short or not any(values):
        return False
    if re.search(LABEL_NAMES, name):
        return len(values) < 20 or len(set(values)) <= len(values) / 2
    return 2 <= len(set(values)) <= len(values) / 10


def pick_fields(records: list[Any], for_project: bool = True) -> Picked:
    """Unless `for_project`, the notes leave out what only a project can do."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for name, value in (leaf for record in records for leaf in _leaves(record)):
        columns[name].append(value)
    lengths = Counter[str]()
    for name, values in columns.items():
        if sizes := [length for length in map(_length, values) if length is not None]:
            lengths[name] = sum(sizes)
    settings, why = {}, ""
    used = [found for name in TEXT_FIELDS if (found := match_name(name, lengths))][:1]
    top = [name.partition(".")[0] for name in columns]
    shapes = (shape_of(record) for record in records if isinstance(record, dict))
    if not used and (shape := usual_shape(dict.fromkeys(top)) or next(filter(None, shapes), None)):
        used = shape.names + ([] if shape.chosen else verdict_fields(shape, dict.fromkeys(top)))
    if not used and lengths:
        used, why = [lengths.most_common(1)[0][0]], " (the one with the most text)"
        settings["field"] = int(used[0]) if used[0].isdecimal() else used[0]
    if not used:
        return Picked({}, "", [], None)
    rest = [name for name in columns if name not in used and name.partition(".")[0] not in used]
    keep = "; keep_fields would carry them along" if for_project else ""
    notes = [f"left out: {some(rest, 12)}{keep}"] if rest else []
    wordy = [
        name
        for name in rest
        if lengths[name]
        and any(" " in str(each) for each in columns[name])
        and not _is_label(name, columns[name])
    ]
    if wordy and len(used) == 1:
        joined = ", ".join(name for name in columns if name in (*used, *wordy[:3]))
        notes.append(f"{some(wordy, 3)} can be part of the text too: field: [{joined}]")
    turns = None
    if for_project and len(wordy) == 1 and isinstance(settings.get("field"), str):
        user, assistant = (name for name in columns if name in (*used, *wordy))
        turns = {"user": user, "assistant": assistant}
        notes.append("if those are a question and its answer, use --job finetune")
    labels = [name for name in rest if _is_label(name, columns[name])]
    label = min(labels, key=lambda name: not re.search(LABEL_NAMES, name), default=None)
    if label:
        seen = some(dict.fromkeys(filter(None, columns[label])), 4)
        uses = "figures and weights" if for_project else "figures"
        notes.append(f"for {uses} by {label} ({seen}), set source_field: {label}")
    named = f", field{'s' if len(used) > 1 else ''} {', '.join(used)}{why}"
    return Picked(settings, named, notes, label, turns)
