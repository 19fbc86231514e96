"""What readers yield."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.fetch.readers.settings import Reading


class Row(NamedTuple):
    """A document with more to it than its text. A plain one is just a `str`."""

    text: str  # of a conversation, the contents joined by newlines
    messages: str = ""  # JSON
    tools: str = ""  # JSON
    label: str = ""  # from `source_field`
    kept: tuple[Any, ...] = ()  # the values of `keep_fields`
    absent: tuple[str, ...] = ()  # the fields that settings name, and this record lacks
    notes: tuple[str, ...] = ()  # what the user should be told of it
    dropped: str = ""  # why it is no document: one of FETCH_REASONS


class Broken(NamedTuple):
    """A record that cannot be read. `on_error` decides what follows."""

    reason: str
    content: bytes | str
    line: int | None = None  # of the fault, where the record's number does not say it


class Note(NamedTuple):
    """No record, but something that the user should be told of a file."""

    text: str


class Locale(NamedTuple):
    """No record, but the language of a catalogue."""

    name: str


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


Content = str | Row | Broken
Records = Iterator[tuple[int, Content | Note | Locale]]


def too_large(reading: Reading, start: bytes | str) -> Broken:
    reason = f"larger than {reading.max_document_size:,} bytes; raise max_document_size"
    return Broken(reason, start[:1000])


def undecodable(reading: Reading, content: bytes = b"") -> Broken:
    """`content` is as a reader got it: in UTF-8, with a surrogate for what was not understood."""
    is_utf8 = reading.encoding.startswith("utf-8")
    reason = f"not valid {'UTF-8' if is_utf8 else reading.encoding}; set encoding, or mend it"
    return Broken(reason, content if is_utf8 else content.decode(errors="surrogatepass"))


def to_utf8(content: Content, reading: Reading) -> Utf8 | Broken:
    if isinstance(content, Broken):
        return content
    text, messages, tools = (content, "", "") if isinstance(content, str) else content[:3]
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
