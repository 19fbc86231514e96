"""How a record, which is a JSON value or a table's row, becomes a document."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

from tokmill.core.phrases import some
from tokmill.documents.figures import FILTERED
from tokmill.documents.messages import ROLE_KEYS
from tokmill.fetch.readers import conversations
from tokmill.fetch.readers.assembly import assemble
from tokmill.fetch.readers.lookup import (
    MISSING,
    as_text,
    dump,
    holds,
    is_blank,
    kind_of,
    lookup,
    match_name,
)
from tokmill.fetch.readers.parallel import parallel_row
from tokmill.fetch.readers.records import Broken, Content, Note, Records, Row
from tokmill.fetch.readers.settings import Reading, Turns

TEXT_FIELDS = ("text", "raw_content_lines")
MAX_LABEL = 200  # characters


def anchors(reading: Reading) -> list[str]:
    """The fields of which a record needs one, the likeliest first."""
    if reading.conversation:
        return reading.conversation.names
    return reading.fields or [*TEXT_FIELDS, *conversations.ANCHORS, conversations.ITEMS]


def needed(
    reading: Reading, names: Collection[str], may_be_messages: Callable[[str], bool]
) -> list[str]:
    """The fields to read of a table that has some columns. No other costs anything.

    `may_be_messages` says of a field whether its column can hold a conversation.
    """
    if reading.use == "parallel":
        text = reading.fields or [*names]
    elif reading.conversation:
        text = _with_verdict(reading.conversation, names)
    elif reading.fields:
        text = reading.fields
        if len(text) == 1 and text != ["text"] and may_be_messages(text[0]):
            text = _with_verdict(conversations.around(text[0], names), names)
    else:
        text = [each for each in TEXT_FIELDS if match_name(each, names)]
        # Beside a text, only messages stand in for an empty one.
        has_items = not text and any(
            map(may_be_messages, (conversations.ITEMS, conversations.OUTPUT))
        )
        shape = conversations.usual_shape(names, has_items)
        if shape and (conversations.has_list(shape) or not text):
            text += _with_verdict(shape, names)
    return list(dict.fromkeys([*text, *reading.side_fields]))


def _with_verdict(shape: Turns, names: Collection[str]) -> list[str]:
    """By itself a verdict is nothing to read."""
    is_there = any(lookup(dict.fromkeys(names), name) is not MISSING for name in shape.names)
    return shape.names + conversations.verdict_fields(shape, names) * is_there


def no_field(reading: Reading, names: Iterable[str]) -> str:
    listed = some((name[:40] for name in names), 12) or "nothing"
    advice = (
        "correct conversation" if reading.conversation else "set field to the one with the text"
    )
    for key, value in names.items() if isinstance(names, dict) else ():
        if conversations.are_messages(value) and value[0].keys().isdisjoint(ROLE_KEYS):
            advice += f", or records: {key} if that holds the records"
            break
    return f"there is no {anchors(reading)[0]}, only {listed}; {advice}"


def passed_over(names: Collection[str]) -> tuple[str, ...]:
    """A note, if a record whose text is taken by default holds a conversation too."""
    if (shape := conversations.usual_shape(names)) is None:
        return ()
    used = shape.model_dump(exclude_defaults=True)
    setting = ", ".join(f"{role}: [{', '.join(fields)}]" for role, fields in used.items())
    return (
        f"text is read, and {' and '.join(shape.names)} left out; for conversations set "
        f"conversation: {{{setting}}}, or set field: text to say that this is meant",
    )


def table_notes(names: Collection[str], reading: Reading) -> Records:
    """The same for a table's columns that are not read. If messages are, each row has its note."""
    by_default = not (reading.field or reading.conversation or reading.takes_all)
    if by_default and not match_name("text", names):
        if conversations.usual_shape(names):
            yield from ((0, Note(text)) for text in conversations.media_notes(names))
    elif by_default and not any(match_name(name, names) for name in conversations.LISTS):
        yield from ((0, Note(text)) for text in passed_over(names))


def from_record(record: Any, reading: Reading, raw: bytes | None = None) -> Content:
    """`raw` is the record as it was written."""
    try:
        if isinstance(record, str) and not (
            reading.field or reading.conversation or reading.takes_all
        ):
            return record
        if isinstance(record, list):
            record = _named(record, reading)
        if not isinstance(record, dict):
            raise ValueError(f"expected an object with fields, not {kind_of(record)}")
        if not (reading.where or reading.source_field or reading.keep_fields):
            return _document(record, reading)
        beside = side_row({name: lookup(record, name) for name in reading.side_fields}, reading)
        if beside.dropped:
            return beside
        row = Row(found) if isinstance(found := _document(record, reading), str) else found
        absent = beside.absent + row.absent
        return row._replace(label=beside.label, kept=beside.kept, absent=absent)
    except UnicodeDecodeError as error:
        return Broken("not valid UTF-8; mend it", error.object)
    except ValueError as error:
        return Broken(str(error), raw or dump(record))


def _named(row: list[Any], reading: Reading) -> Any:
    """A list is a row with numbered columns, or by itself a conversation."""
    if anchors(reading)[0].isdecimal():
        return {str(number): value for number, value in enumerate(row, 1)}
    if not reading.field and conversations.are_messages(row):
        return {"messages": row}
    return row


def side_row(values: dict[str, Any], reading: Reading, text: str = "") -> Row:
    """What the values of `side_fields` say of a record. Raises ValueError if they cannot."""
    absent: tuple[str, ...] = ()
    if MISSING in values.values():
        absent = tuple(name for name, value in values.items() if value is MISSING)
        values |= dict.fromkeys(absent)
    label = ""
    if name := reading.source_field:
        value = values[name]
        label = _known_label(value, name) if type(value) is str else _label(value, name)
    for name, condition in reading.where.items():
        if not holds(name, values[name], condition):
            return Row("", label=label, absent=absent, dropped=FILTERED)
    return Row(text, "", "", label, tuple(map(values.get, reading.keep_fields)), absent)


def _label(value: Any, field: str) -> str:
    if is_blank(value):
        return ""
    label = "" if isinstance(value, list | dict) else as_text(value)
    if not 0 < len(label) <= MAX_LABEL:
        found = f"{len(label):,} characters" if label else kind_of(value)
        raise ValueError(f"{field} holds {found}, not a label; correct source_field")
    return label.encode(errors="replace").decode()


_known_label = lru_cache(1024)(_label)


def _document(record: dict[str, Any], reading: Reading) -> str | Row:
    if reading.use == "parallel":
        return parallel_row(record, reading)
    if reading.conversation:
        if all(lookup(record, name) is MISSING for name in anchors(reading)):
            raise ValueError(no_field(reading, record))
        return assemble(record, reading.conversation, reading.roles)
    if not reading.field:
        return _by_default(record, reading)
    values = {name: lookup(record, name) for name in reading.fields}
    absent = tuple(name for name, value in values.items() if value is MISSING)
    if len(absent) == len(values):
        raise ValueError(no_field(reading, record))
    if isinstance(reading.field, str):
        return _value(record, reading.field, values[reading.field], reading)
    parts = [_text(value, numbers=True) for value in values.values() if value is not MISSING]
    return Row("\n\n".join(filter(None, parts)), absent=absent)


def _by_default(record: dict[str, Any], reading: Reading) -> str | Row:
    values = {name: lookup(record, name) for name in TEXT_FIELDS}
    for name, value in values.items():
        if value and value is not MISSING:
            document = _value(record, name, value, reading)
            notes = passed_over(record) if isinstance(document, str) else ()
            return Row(str(document), notes=notes) if notes else document
    present = [value for value in values.values() if value is not MISSING]
    if (shape := conversations.shape_of(record)) and (conversations.has_list(shape) or not present):
        return assemble(record, shape, reading.roles, by_default=True)
    if not present:
        raise ValueError(no_field(reading, record))
    return _text(present[0])


def _value(record: dict[str, Any], name: str, value: Any, reading: Reading) -> str | Row:
    """One field: a conversation if it holds messages. In `text`, JSON is just text."""
    if conversations.are_messages(value if name == "text" else conversations.parsed(value)):
        shape = conversations.shape_of(record, name) or conversations.around(name, record)
        return assemble(record, shape, reading.roles)
    return _text(value)


def _text(value: Any, numbers: bool = False) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list) and all(isinstance(item, str | None) for item in value):
        return "\n".join(item or "" for item in value)
    if numbers and isinstance(value, int | float):  # a title such as 1984
        return "" if is_blank(value) else dump(value)
    inner = f" with {some(value, 12)}" if isinstance(value, dict) else ""
    raise ValueError(f"the field holds {kind_of(value)}{inner}, not text; correct field")
