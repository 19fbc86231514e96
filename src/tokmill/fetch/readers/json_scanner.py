"""JSON of any size, one value at a time.

Python's own decoder parses each value, from a window on the text. The streaming libraries refuse
a whole file over half an emoji (json-stream) or a NaN in an unused field (ijson).
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from tokmill.fetch.readers.json_lines import DECODER, TOO_DEEP, too_deep
from tokmill.fetch.readers.records import UnreadableError, too_large, undecodable
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import BLOCK

MAX_LARGE_DEPTH = 8  # how far down a large file's records may lie
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


class Large(NamedTuple):
    """An object or array that is too large to be a record. It is read as it is walked through."""

    is_object: bool
    entries: Iterator[tuple[str, Any]]  # in an array, the keys are empty


class _TooLargeError(UnreadableError):
    pass


class Scanner:
    """A window on the text that grows until it holds the next value."""

    def __init__(self, stream: IO[bytes], reading: Reading) -> None:
        self.stream, self.reading = stream, reading
        self.decoder = codecs.getincrementaldecoder("utf-8")()
        self.text, self.at, self.line = "", 0, 1
        self.entry_line = 1  # on which the last entry of an object or array started

    def fail(self, reason: str, lines_on: int = 0) -> UnreadableError:
        return UnreadableError(reason, self.line + lines_on)

    def fill(self) -> bool:
        block = self.stream.read(max(BLOCK, len(self.text) - self.at))
        try:
            self.text, self.at = self.text[self.at :] + self.decoder.decode(block, not block), 0
        except UnicodeDecodeError as error:
            lines_on = self.text.count("\n", self.at) + error.object.count(b"\n", 0, error.start)
            raise self.fail(undecodable(self.reading).reason, lines_on) from None
        return bool(block)

    def move_to(self, end: int) -> None:
        self.line += self.text.count("\n", self.at, end)
        self.at = end

    def next_character(self) -> str:
        """Skip spaces and look at what follows: nothing, at the end of the file."""
        while True:
            self.move_to(space.end() if (space := _SPACE.match(self.text, self.at)) else self.at)
            if self.at < len(self.text) or not self.fill():
                return self.text[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except (json.JSONDecodeError, RecursionError) as error:
                if too_deep(self.text[self.at :]):
                    raise self.fail(TOO_DEEP) from None
                if isinstance(error, json.JSONDecodeError):
                    self._read_on(error)
                continue
            if too_deep(self.text[self.at : end]):
                raise self.fail(TOO_DEEP)
            self.move_to(end)
            return value

    def _read_on(self, error: json.JSONDecodeError) -> None:
        """Widen the window if its end may be the cause of the error."""
        lines_on = self.text.count("\n", self.at, error.pos)
        if error.pos > len(self.text) - 12 or error.msg.startswith("Unterminated"):
            if len(self.text) - self.at > self.reading.max_document_size:
                raise _TooLargeError(too_large(self.reading, "").reason, self.line)
            if self.fill():
                return
        raise self.fail(f"not valid JSON ({error.msg}); mend the file", lines_on)

    def value_or_large(self, depth: int = 0) -> Any:
        try:
            return self.value()
        except _TooLargeError:
            if self.next_character() not in "[{" or depth > MAX_LARGE_DEPTH:
                raise
        return Large(self.next_character() == "{", self.entries(depth))

    def entries(self, depth: int = 0) -> Iterator[tuple[str, Any]]:
        """Of the object or array that starts here."""
        is_object = self.next_character() == "{"
        end, kind = ("}", "object") if is_object else ("]", "array")
        self.at += 1
        while self.next_character() != end:
            key = self.value() if is_object else ""
            if is_object:
                if not isinstance(key, str) or self.next_character() != ":":
                    raise self.fail("not valid JSON (Expecting a key and a colon); mend the file")
                self.at += 1
                self.next_character()
            self.entry_line = self.line
            yield key, (value := self.value_or_large(depth + 1))
            skip(value)
            if (character := self.next_character()) == ",":
                self.at += 1
            elif character != end:
                raise self.fail(f"the JSON {kind} is cut off or lacks a comma; mend the file")
        self.at += 1


def skip(value: Any) -> None:
    """Read past whatever is left of a value."""
    for _ in value.entries if isinstance(value, Large) else ():
        pass
