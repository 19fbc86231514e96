"""What readers yield, and how a record's field becomes a document."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.corpus.readers.settings import Reading

DEFAULT_FIELDS = ("text", "raw_content_lines", "messages", "conversations")
ROLES = {"human": "user", "gpt": "assistant"}  # ShareGPT's names
MISSING: Any = object()


class Conversation(NamedTuple):
    text: str  # the contents, joined by newlines
    messages: str  # JSON
    tools: str  # JSON, or empty


class Broken(NamedTuple):
    """A record that cannot be read. `on_error` decides what follows."""

    reason: str
    content: bytes | str
    line: int | None = None  # of the fault, where the record's number does not say it


class UnreadableError(TokmillError):
    """A file that cannot be read at all, so that `on_error: skip` cannot account for its rows."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Say of an UnreadableError which file it is about."""
    try:
        yield
    except UnreadableError as error:
        line = f":{error.line}" if error.line else ""
        raise TokmillError(f"{file}{line}: {error}") from None


class Utf8(NamedTuple):
    """A document as it is stored."""

    text: bytes
    messages: bytes
    tools: bytes
    repaired: bool  # whether half of a character became U+FFFD


Content = str | Conversation | Broken
Records = Iterator[tuple[int, Content]]


def too_large(reading: Reading, start: bytes | str) -> Broken:
    reason = f"larger than {reading.max_document_size:,} bytes; raise max_document_size"
    return Broken(reason, start[:1000])


def wanted_fields(reading: Reading) -> tuple[str, ...]:
    return (reading.field,) if reading.field else DEFAULT_FIELDS


def match_name(name: str, names: Iterable[str]) -> str | None:
    """The exact name, or else the only one that differs just in case and outer spaces."""
    names = list(names)
    if name in names:
        return name
    close = [each for each in names if each.strip().casefold() == name.strip().casefold()]
    return close[0] if len(close) == 1 else None


def no_field(reading: Reading, names: Iterable[str]) -> str:
    listed = ", ".join(name[:40] for name in list(names)[:12]) or "nothing"
    return (
        f"there is no {wanted_fields(reading)[0]}, only {listed}; "
        "set field to the one with the text"
    )


def lookup(record: Any, path: str) -> Any:
    """The value at a dotted path, or MISSING. A key may itself hold a dot."""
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


def from_record(record: Any, reading: Reading, raw: bytes | None = None) -> Content:
    """The document in a JSON value or a table's row. `raw` is the record as it was written."""
    try:
        if isinstance(record, str) and not reading.field:
            return record
        if not isinstance(record, dict):
            raise ValueError(f"expected an object with fields, not {_kind(record)}")
        values = [lookup(record, field) for field in wanted_fields(reading)]
        present = [value for value in values if value is not MISSING]
        if not present:
            raise ValueError(no_field(reading, record))
        return _document(next(filter(None, present), present[0]), record.get("tools"))
    except UnicodeDecodeError as error:
        return Broken("not valid UTF-8; mend it", error.object)
    except ValueError as error:
        return Broken(str(error), raw or _dump(record))


def _kind(value: object) -> str:
    names = {dict: "an object", list: "a list", int: "a number", float: "a number"}
    return "null" if value is None else names.get(type(value), f"a {type(value).__name__}")


def _document(value: Any, tools: Any) -> Content:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        if all(item is None or isinstance(item, str) for item in value):
            return "\n".join(item or "" for item in value)
        if all(isinstance(item, dict) for item in value):
            messages = [_message(item) for item in value]
            text = "\n".join(message["content"] for message in messages)
            return Conversation(text, _dump(messages), _tools(tools))
    inner = f" with {', '.join(list(value)[:12])}" if isinstance(value, dict) else ""
    raise ValueError(f"the field holds {_kind(value)}{inner}, not text; correct field")


def _tools(tools: Any) -> str:
    if isinstance(tools, str) and tools:
        try:
            tools = json.loads(tools)
        except ValueError:
            raise ValueError("tools holds text that is not JSON; mend it") from None
    return _dump(tools) if tools else ""


def _message(item: dict[str, Any]) -> dict[str, Any]:
    """A `{role, content}` message, with all else that it has, such as tool calls."""
    rest = {key: value for key, value in item.items() if value is not None}
    if "role" in rest:
        role, content = rest.pop("role"), rest.pop("content", "")
    elif isinstance(role := rest.pop("from", None), str):
        role, content = ROLES.get(role, role), rest.pop("value", "")
    if not isinstance(role, str) or not {"content", "value", "tool_calls"} & set(item):
        raise ValueError(f"a message needs role and content, but has {', '.join(item)}; mend it")
    if isinstance(content, list):
        parts: list[Any] = [
            part.get("text") if isinstance(part, dict) else part for part in content
        ]
        content = "".join(parts) if all(isinstance(part, str) for part in parts) else content
    if not isinstance(content, str):
        raise ValueError("a message's content is not text; mend it")
    return {"role": role, "content": content, **rest}


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def to_utf8(content: Content, reading: Reading) -> Utf8 | Broken:
    if isinstance(content, Broken):
        return content
    text, messages, tools = (content, "", "") if isinstance(content, str) else content
    try:
        stored = Utf8(text.encode(), messages.encode(), tools.encode(), False)
    except UnicodeEncodeError:
        stored = Utf8(_mended(text), _mended(messages), _mended(tools), True)
    if len(stored.text) > reading.max_document_size:
        return too_large(reading, stored.text)
    return stored


def _mended(text: str) -> bytes:
    """JSON can spell half of a character, which UTF-8 cannot hold."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()
