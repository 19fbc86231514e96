"""Look at a user's files, and pick the settings that read them."""

import io
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

from tokmill.commands.init.fields import Picked, pick_fields
from tokmill.commands.init.records import delimited_records, json_records, table_records
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural
from tokmill.core.records import Json
from tokmill.documents.messages import is_pair
from tokmill.fetch.intake import Intake
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.formats import ARCHIVES, READERS, extension, format_of, is_for
from tokmill.fetch.readers.records import Utf8, naming
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened
from tokmill.fetch.readers.unpack import unpack
from tokmill.fetch.sources.source import InputFile
from tokmill.fetch.splits import splits_of, strays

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
    pages: bool = False  # HTML, or a crawl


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
            for part in islice(unpack(raw, file.name, file.size, Reading()), MEMBERS):
                if part.stream:
                    size = len(part.stream.read(LARGE_TEXT + 1))
                    yield _Candidate(file, part.inner, size)


def sniff(files: list[InputFile], as_turns: bool = False) -> Sniffed:
    """With `as_turns`, two fields of text are taken for a question and its answer."""
    sniffed = pick_settings(files, as_turns=as_turns, for_project=True)
    _trial(files, sniffed)
    if sniffed.conversations:
        sniffed.told[0] += " (preference pairs)" if sniffed.pairs else " (conversations)"
    return sniffed


def pick_settings(files: list[InputFile], *, as_turns: bool, for_project: bool) -> Sniffed:
    """From a typical file alone, with no trial of them."""
    by_kind: dict[str, list[_Candidate]] = {}
    for each in sorted(_candidates(files), key=lambda each: each.size):
        by_kind.setdefault(each.kind, []).append(each)
    if not by_kind:
        raise TokmillError(f"{files[0]}: the archive holds no file to read; give another")
    kind = max(by_kind, key=lambda each: sum(one.size for one in by_kind[each]))
    alike, sniffed = by_kind.pop(kind), Sniffed()
    others = [each for some in by_kind.values() for each in some]
    sniffed.pages = kind in ("html", "warc", "wet")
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
        _look_inside(alike[len(alike) // 2], sniffed, as_turns, for_project)
        sniffed.told[0] += "".join(
            f"; also {len(some):,} {other}" for other, some in by_kind.items()
        )
    return sniffed


@contextmanager
def _opened(candidate: _Candidate, as_text: bool = True) -> Iterator[Opened]:
    file = candidate.file
    with (
        file.open() as raw,
        naming(file),
        closing(unpack(raw, file.name, file.size, Reading())) as found,
    ):
        stream = (
            next(each.stream for each in found if each.inner == candidate.inner) or io.BytesIO()
        )
        yield streams.as_utf8(stream, "utf-8") if as_text else Opened(b"", stream)


def _look_inside(typical: _Candidate, sniffed: Sniffed, as_turns: bool, for_project: bool) -> None:
    kind, records, notes = typical.kind, [], list[str]()
    with _opened(typical, READERS[kind].is_text) as (head, stream, _):
        if kind == "txt" and not _starts_with_json(head):
            sniffed.told.append(f"format txt, {_pick_documents(typical, head, sniffed.settings)}")
            return
        if kind == "txt":
            kind = sniffed.settings["format"] = "jsonl"
        if kind in ("parquet", "arrow"):
            records = table_records(stream, kind)
        elif kind in ("json", "jsonl"):
            records = json_records(partial(_opened, typical), sniffed.settings, notes)
        elif kind in ("csv", "tsv"):
            records = delimited_records(head, kind, sniffed.settings)
    picked = pick_fields(records, for_project)
    if as_turns and (turns := picked.turns):
        used = f", with {turns['user']} as the question and {turns['assistant']} as the answer"
        picked = Picked({"conversation": turns}, used, [], picked.label_field)
    sniffed.settings |= picked.settings
    sniffed.label_field = picked.label_field
    if kind in ("csv", "tsv") and isinstance(picked.settings.get("field"), str):
        advice = "set header: false, and field to the column's number"
        notes.append(f"the first row is taken as the header; if it is data, {advice}")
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
    intake, length = Intake(reading := Reading.model_validate(sniffed.settings)), 0
    wanted = [file for file in files if reading.wants(file.name) and is_for(file.name, reading)]
    problems = []
    try:
        with closing(intake.files(wanted)) as outcomes:
            for document in (each for *_, each in outcomes if isinstance(each, Utf8)):
                sniffed.texts.append(document.text.decode())
                sniffed.conversations |= bool(document.messages)
                sniffed.pairs |= is_pair(document.messages.decode())
                length += len(sniffed.texts[-1]) + 100
                if length > TRIAL_BYTES * (1 if len(sniffed.texts) > 500 else 10):
                    break
            else:
                sniffed.complete = True
    except TokmillError as error:
        problems = [f"but {error}"]
        sniffed.texts.clear()  # the few before it say nothing of how many there are
    notes = [*intake.notes, *strays([splits_of(wanted, reading), intake.members], reading)]
    sniffed.told += [*(f"note: {each}" for each in notes), *problems]
