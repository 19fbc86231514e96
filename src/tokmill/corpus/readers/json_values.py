"""A JSON array, or JSON objects that span lines, read one record at a time.

Python's own decoder parses each record, from a window on the text. The streaming libraries refuse
a whole file over half an emoji (json-stream) or a NaN in an unused field (ijson).
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from tokmill.corpus.readers import streams
from tokmill.corpus.readers.json_lines import DECODER, TOO_DEEP, read_lines, too_deep
from tokmill.corpus.readers.records import Broken, Records, UnreadableError, from_record, too_large
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import BLOCK, NOT_UTF8, Opened

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


def is_json_lines(head: bytes) -> bool:
    """Whether a file that starts so has one record on each line."""
    start = head.lstrip().replace(b"\r", b"\n")
    return not start.startswith(b"[") and not re.match(rb'\{\s*\n|\{[^\n]*[,{[]\s*\n\s+"', start)


class _Scanner:
    """A window on the text that grows until it holds the next value."""

    def __init__(self, stream: IO[bytes], reading: Reading) -> None:
        self.stream, self.reading = stream, reading
        self.decoder = codecs.getincrementaldecoder("utf-8")()
        self.text, self.at, self.line = "", 0, 1

    def fail(self, reason: str, lines_on: int = 0) -> UnreadableError:
        return UnreadableError(reason, self.line + lines_on)

    def fill(self) -> bool:
        block = self.stream.read(max(BLOCK, len(self.text) - self.at))
        try:
            self.text, self.at = self.text[self.at :] + self.decoder.decode(block, not block), 0
        except UnicodeDecodeError:
            raise self.fail(NOT_UTF8) from None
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
                raise self.fail(too_large(self.reading, "").reason)
            if self.fill():
                return
        raise self.fail(f"not valid JSON ({error.msg}); mend the file", lines_on)


def read_json(file: Opened, reading: Reading) -> Records:
    """Any layout, whatever the extension says."""
    head, stream = file
    if is_json_lines(head):
        stream = streams.with_newlines(stream) if streams.has_lone_returns(head) else stream
        yield from read_lines(streams.lines(stream, reading.max_document_size), reading)
        return
    for number, (line, value) in enumerate(json_values(stream, reading), 1):
        content = from_record(value, reading)
        yield number, content._replace(line=line) if isinstance(content, Broken) else content


def json_values(stream: IO[bytes], reading: Reading) -> Iterator[tuple[int, Any]]:
    """After a syntax error nothing shows where the next record starts, so it is never skipped."""
    scanner = _Scanner(stream, reading)
    while character := scanner.next_character():
        if character != "[":
            yield scanner.line, scanner.value()
            continue
        scanner.at += 1
        while scanner.next_character() != "]":
            yield scanner.line, scanner.value()
            if (character := scanner.next_character()) == ",":
                scanner.at += 1
            elif character != "]":
                raise scanner.fail("the JSON array is cut off or lacks a comma; mend the file")
        scanner.at += 1
