"""Look at a user's files, and pick the settings that read them."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from tokmill.core.errors import TokmillError
from tokmill.core.records import Json
from tokmill.corpus.readers import streams
from tokmill.corpus.readers.columnar import arrow_batches, decoding
from tokmill.corpus.readers.delimited import likely_header, top_rows
from tokmill.corpus.readers.formats import format_of, read_file
from tokmill.corpus.readers.json_values import json_values
from tokmill.corpus.readers.records import (
    DEFAULT_FIELDS,
    Broken,
    Conversation,
    UnreadableError,
    from_record,
    match_name,
)
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.sources.files import InputFile

ROWS = 50  # that are looked at to pick a field
TRIAL_BYTES = 4_000_000
END_OF_TEXT = "<|endoftext|>"
LARGE_TEXT = 1_000_000  # a text file this large is hardly one document


class Sniffed(NamedTuple):
    settings: Json  # those that differ from the defaults
    told: str  # what was picked, in words
    texts: list[str]  # the first documents
    complete: bool  # whether those are all
    conversations: bool


def _records(file: InputFile, kind: str, reading: Reading) -> list[Any]:
    """The first records of a file, with all their fields."""
    found: list[Any] = []
    with file.open() as raw, suppress(UnreadableError), decoding(kind):  # the trial reports errors
        stream = streams.decompressed(raw, file.name)
        if kind in ("parquet", "arrow"):
            with streams.seekable(stream) as whole:
                batches = (
                    pq.ParquetFile(whole).iter_batches(ROWS)
                    if kind == "parquet"
                    else arrow_batches(whole)
                )
                return [
                    row for batch in islice(batches, 1) for row in batch.slice(0, ROWS).to_pylist()
                ]
        head, stream = streams.as_utf8(stream, reading.encoding)
        if kind in ("json", "jsonl"):
            for _, value in islice(json_values(stream, reading), ROWS):
                found.append(value)
        else:
            rows = top_rows(head, reading)
            header = likely_header(rows)
            below = [
                each.names
                for each in rows
                if each.delimiter == header.delimiter and each.row > header.row
            ]
            found = [
                dict(zip((name.strip() for name in header.names), row, strict=False))
                for row in below
            ]
    return found


def _fields(record: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Each field that could be the text, and its length."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        elif not isinstance(document := from_record({"text": value}, Reading()), Broken):
            yield prefix + key, len(document if isinstance(document, str) else document.text)


def _pick_field(records: list[Any]) -> tuple[str | None, bool]:
    """The field with the text, and whether it is read by default."""
    lengths = Counter[str]()
    for record in records:
        lengths.update(dict(_fields(record)))
    for name in DEFAULT_FIELDS:
        if found := match_name(name, lengths):
            return found, True
    return (lengths.most_common(1)[0][0], False) if lengths else (None, True)


def _text_settings(file: InputFile, head: bytes) -> tuple[Json, str]:
    """For a file whose extension promises no more than text."""
    with suppress(ValueError):
        lines = head.splitlines()
        if len(lines) > 1 and isinstance(json.loads(lines[0]), dict):
            return {"format": "jsonl"}, ""
    if END_OF_TEXT.encode() in head and file.name.lower().count(".txt"):
        return {"documents": {"separator": END_OF_TEXT}}, f", with documents between {END_OF_TEXT}"
    if file.size > LARGE_TEXT:
        mode = "paragraph" if b"\n\n" in head.replace(b"\r", b"") else "line"
        return {"documents": mode}, f", a document a {mode}"
    return {}, ", a document a file"


def sniff(files: list[InputFile]) -> Sniffed:
    by_kind: dict[str, list[InputFile]] = {}
    for file in sorted(files, key=lambda each: each.size):
        by_kind.setdefault(format_of(file.name, Reading()), []).append(file)
    kind = max(by_kind, key=lambda each: sum(file.size for file in by_kind[each]))
    alike = by_kind.pop(kind)
    typical, detail = alike[len(alike) // 2], ""
    settings: Json = {}
    if kind not in ("parquet", "arrow"):
        try:
            with typical.open() as raw:
                head, _ = streams.as_utf8(streams.decompressed(raw, typical.name), "utf-8")
        except UnreadableError as error:
            raise TokmillError(f"{typical}: {error}") from None
        if kind == "txt":
            settings, detail = _text_settings(typical, head)
            kind = settings.get("format", kind)
    if kind != "txt":
        field, by_default = _pick_field(_records(typical, kind, Reading()))
        settings |= {} if by_default else {"field": field}
        if field:
            detail = f", field {field}" + ("" if by_default else " (the one with the most text)")
    others = "".join(f"; also {len(some):,} {other}" for other, some in by_kind.items())
    texts, complete, conversations, problem = _trial(files, Reading.model_validate(settings))
    told = f"format {kind}{detail}{' (conversations)' if conversations else ''}{others}"
    return Sniffed(
        settings, told + (f"\n  but {problem}" if problem else ""), texts, complete, conversations
    )


def _trial(files: list[InputFile], reading: Reading) -> tuple[list[str], bool, bool, str]:
    """Read the first documents as fetch would, and stop at the first problem."""
    texts: list[str] = []
    length, conversations = 0, False
    for file in files:
        with file.open() as raw:
            try:
                for line, document in read_file(raw, file.name, reading):
                    if isinstance(document, Broken):
                        return texts, False, conversations, f"{file}:{line}: {document.reason}"
                    conversations |= isinstance(document, Conversation)
                    texts.append(document if isinstance(document, str) else document.text)
                    length += len(texts[-1]) + 100
                    if length > TRIAL_BYTES * (1 if len(texts) > 500 else 10):
                        return texts, False, conversations, ""
            except UnreadableError as error:
                return texts, False, conversations, f"{file}: {error}"
    return texts, True, conversations, ""
