"""Look at a user's files, and pick the settings that read them."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from tokmill.commands.init.fields import Picked, pick_fields
from tokmill.commands.init.records import delimited_records, json_records, table_records
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural
from tokmill.core.records import Json
from tokmill.documents.messages import is_pair
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.formats import ARCHIVES, READERS, extension, format_of, is_for
from tokmill.fetch.readers.records import Broken, Locale, Note, Row, naming
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.unpack import parts_of, read_part
from tokmill.fetch.sources.source import InputFile

MEMBERS = 50  # of an archive that are looked at
TRIAL_BYTES = 4_000_000
END_OF_TEXT = "<|endoftext|>"
LARGE_TEXT = 1_000_000  # a text file this large is hardly one document
HTML = (".html", ".htm", ".xhtml")


@dataclass
class Sniffed:
    settings: Json = field(default_factory=dict)  # those that differ from the defaults
    told: list[str] = field(default_factory=list)  # what was picked, in words
    label_field: str | None = None  # one that looks like a `source_field`
    texts: list[str] = field(default_factory=list)  # the first documents
    complete: bool = False  # whether those are all
    conversations: bool = False
    pairs: bool = False


class _Candidate(NamedTuple):
    file: InputFile
    inner: str  # its name in an archive
    size: int

    @property
    def name(self) -> str:
        return self.file.name + self.inner

    @property
    def kind(self) -> str:
        if extension(self.name) in READERS["gettext"].only:
            return "gettext"
        return "html" if extension(self.name) in HTML else format_of(self.name, Reading())


def _candidates(files: list[InputFile]) -> Iterator[_Candidate]:
    """The files; and in place of the archives, the first one's first members."""
    archives = [file for file in files if format_of(file.name, Reading()) in ARCHIVES]
    yield from (
        _Candidate(file, "", file.size)
        for file in files
        if format_of(file.name, Reading()) not in ARCHIVES
    )
    for file in archives[:1]:
        with file.open() as raw, naming(file):
            for part in islice(parts_of(raw, file.name, file.size, Reading()), MEMBERS):
                if part.stream:
                    size = len(part.stream.read(LARGE_TEXT + 1))
                    yield _Candidate(file, part.inner, size)


def sniff(files: list[InputFile], as_turns: bool = False) -> Sniffed:
    """With `as_turns`, two fields of text are taken for a question and its answer."""
    by_kind: dict[str, list[_Candidate]] = {}
    for each in sorted(_candidates(files), key=lambda each: each.size):
        by_kind.setdefault(each.kind, []).append(each)
    if not by_kind:
        raise TokmillError(f"{files[0]}: the archive holds no file to read; give another")
    kind = max(by_kind, key=lambda each: sum(one.size for one in by_kind[each]))
    alike, sniffed = by_kind.pop(kind), Sniffed()
    others = [each for some in by_kind.values() for each in some]
    if kind == "html":
        globs = {
            f"*{extension(each.name)}" if extension(each.name) else each.name.rpartition("/")[2]
            for each in others
        }
        sniffed.settings = {"format": "html"} | ({"exclude": sorted(globs)} if globs else {})
        sniffed.told = ["format html, the main text of each page"]
        sniffed.told += [f"left out: {', '.join(sorted(globs))}"] if globs else []
    elif kind == "gettext":
        sniffed.settings, sniffed.told = {"format": kind}, ["format gettext, each translation"]
        sniffed.told += [f"left out: {plural(len(others), 'other file')}"] if others else []
    else:
        _look_inside(alike[len(alike) // 2], sniffed, as_turns)
        sniffed.told[0] += "".join(
            f"; also {len(some):,} {other}" for other, some in by_kind.items()
        )
    _trial(files, sniffed)
    if sniffed.conversations:
        sniffed.told[0] += " (preference pairs)" if sniffed.pairs else " (conversations)"
    return sniffed


def _look_inside(typical: _Candidate, sniffed: Sniffed, as_turns: bool) -> None:
    file, kind, records = typical.file, typical.kind, []
    notes: list[str] = []
    with file.open() as raw, naming(file):
        parts = parts_of(raw, file.name, file.size, Reading())
        stream = next(part.stream for part in parts if part.inner == typical.inner) or io.BytesIO()
        if kind in ("parquet", "arrow"):
            records = table_records(stream, kind)
        elif kind not in ("wet", "warc"):
            head, stream, _ = streams.as_utf8(stream, "utf-8")
            if kind == "txt" and not _starts_with_json(head):
                sniffed.told.append(
                    f"format txt, {_pick_documents(typical, head, sniffed.settings)}"
                )
                return
            if kind == "txt":
                kind = sniffed.settings["format"] = "jsonl"
            if kind in ("json", "jsonl"):
                records = json_records(stream, sniffed.settings, notes)
            else:
                records = delimited_records(head, kind, sniffed.settings)
        parts.close()  # type: ignore[attr-defined]
    picked = pick_fields(records)
    if as_turns and (turns := picked.turns):
        used = f", with {turns['user']} as the question and {turns['assistant']} as the answer"
        picked = Picked({"conversation": turns}, used, [], picked.label_field)
    sniffed.settings |= picked.settings
    sniffed.label_field = picked.label_field
    if kind in ("csv", "tsv") and isinstance(picked.settings.get("field"), str):
        notes.append("the first row is taken as the header; if it is data, set header: false")
    sniffed.told += [f"format {kind}{picked.used}", *notes, *picked.notes]


def _starts_with_json(head: bytes) -> bool:
    with suppress(ValueError):
        lines = head.splitlines()
        return len(lines) > 1 and isinstance(json.loads(lines[0]), dict)
    return False


def _pick_documents(typical: _Candidate, head: bytes, settings: Json) -> str:
    if END_OF_TEXT.encode() in head and ".txt" in typical.name.lower():
        settings["documents"] = {"separator": END_OF_TEXT}
        return f"with documents between {END_OF_TEXT}"
    if typical.size > LARGE_TEXT:
        settings["documents"] = "paragraph" if b"\n\n" in head.replace(b"\r", b"") else "line"
    return f"a document a {settings.get('documents', 'file')}"


def _trial(files: list[InputFile], sniffed: Sniffed) -> None:
    """Read the first documents as fetch would, and stop at the first problem."""
    reading, length = Reading.model_validate(sniffed.settings), 0
    try:
        for where, document in _documents(files, reading):
            if isinstance(document, Broken):
                raise TokmillError(f"{where}: {document.reason}")
            notes = (
                [document.text] if isinstance(document, Note) else getattr(document, "notes", ())
            )
            sniffed.told += [
                f"note: {each}" for each in notes if f"note: {each}" not in sniffed.told
            ][:1]
            if isinstance(document, Note | Locale) or (
                isinstance(document, Row) and document.dropped
            ):
                continue
            sniffed.texts.append(document if isinstance(document, str) else document.text)
            if not isinstance(document, str) and document.messages:
                sniffed.conversations = True
                sniffed.pairs |= is_pair(document.messages)
            length += len(sniffed.texts[-1]) + 100
            if length > TRIAL_BYTES * (1 if len(sniffed.texts) > 500 else 10):
                return
    except TokmillError as error:
        sniffed.told.append(f"but {error}")
        sniffed.texts.clear()  # the few before it say nothing of how many there are
    else:
        sniffed.complete = True


def _documents(files: list[InputFile], reading: Reading) -> Iterator[tuple[str, Any]]:
    for file in filter(lambda file: reading.wants(file.name) and is_for(file.name, reading), files):
        with file.open() as raw, naming(file):
            for part in parts_of(raw, file.name, file.size, reading):
                with naming(shown := f"{file}{part.inner}"):
                    for record, document in read_part(part, file.name, reading):
                        yield f"{shown}:{record}", document
