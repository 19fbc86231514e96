"""The fetch task: read one piece of a source into raw shards."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.phrases import some
from tokmill.documents.figures import REJECTED, UNSAMPLED, Contents, Fetched
from tokmill.documents.sampling import content_draw
from tokmill.fetch.inputs import Piece, PieceReader
from tokmill.fetch.readers.parallel import from_passage
from tokmill.fetch.readers.records import Broken, Locale, Note, Records, Row, naming, to_utf8
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.shard_writer import ShardWriter

REJECTS = "rejects.jsonl"
MAX_LABELS = 1000  # of a corpus
MAX_NOTES = 20  # different ones, of a piece
NO_DROPS = {REJECTED: 0, UNSAMPLED: 0}
PLAIN = Row("")


@dataclass(frozen=True)
class Noted:
    """How often something was noted, and where first."""

    count: int
    file: str
    record: int  # 0 for a note on the whole file


@dataclass(frozen=True)
class ReadPiece:
    by_label: dict[str, Fetched]  # the empty label stands for the source's name
    shards: dict[str, Contents]  # by file, in order
    lines: int  # in a span of JSONL
    absent: dict[str, int]  # how many records lack each field that the settings name
    notes: dict[str, Noted]
    formats: list[str]
    locales: list[str]  # of all catalogues, wanted or not

    @property
    def read(self) -> int:
        return sum(each.read for each in self.by_label.values())


def too_many_labels(field: str, labels: list[str]) -> SettingError:
    return SettingError(
        "source_field",
        f"{field} has over {MAX_LABELS:,} different values ({some(labels, 3)}); name a column "
        "with fewer, such as a language, and list this one under keep_fields",
    )


class _Tallier:
    """Sends each record to the shards or the rejects, and counts what became of it."""

    def __init__(self, writer: ShardWriter, rejects: IO[bytes], reading: Reading) -> None:
        self.writer, self.rejects, self.reading = writer, rejects, reading
        self.read = 0
        self.kept, self.bytes, self.repaired = Counter[str](), Counter[str](), Counter[str]()
        self.dropped: dict[str, Counter[str]] = defaultdict(Counter)
        self.absent, self.locales = Counter[str](), set[str]()
        self.notes: dict[str, Noted] = {}

    def add(
        self,
        records: Records,
        name: str,
        take: int | None,
        refuse: Callable[[int, Broken], Exception],
    ) -> None:
        reading, sample = self.reading, self.reading.sample
        for record, content in records:
            if isinstance(content, Locale):
                self.locales.add(content.name)
                continue
            if isinstance(content, Note):
                self._note(content.text, name, record)
                continue
            self.read += 1
            row = content if isinstance(content, Row) else PLAIN
            label, document = row.label, to_utf8(content, reading)
            if row.absent:
                self.absent.update(set(row.absent))
            for text in row.notes:
                self._note(text, name, record)
            if isinstance(document, Broken):
                if reading.on_error == "fail":
                    raise refuse(document.line or record, document)
                self.rejects.write(_reject(name, document.line or record, document))
                self._drop(label, REJECTED)
            elif row.dropped:
                self._drop(label, row.dropped)
            elif sample is not None and self._draw(document.text) >= sample:
                self._drop(label, UNSAMPLED)
            else:
                self.writer.add(document, row, name, record)
                self.kept[label] += 1
                self.bytes[label] += len(document.text)
                if document.repaired:
                    self.repaired[label] += 1
                if len(self.kept) > MAX_LABELS:
                    raise too_many_labels(str(reading.source_field), [*self.kept])
            if self.read == take:
                return

    def _draw(self, text: bytes) -> float:
        """A passage's rows, one from each catalogue, are drawn together."""
        is_passage = self.reading.use == "parallel"
        return content_draw(
            from_passage(text.decode())[0].encode() if is_passage else text, "source"
        )

    def _drop(self, label: str, reason: str) -> None:
        """`where` may pick a few labels from very many; the rest then count as the source."""
        known = label in self.dropped or label in self.kept or len(self.dropped) < MAX_LABELS
        self.dropped[label if known else ""][reason] += 1

    def _note(self, text: str, name: str, record: int) -> None:
        if first := self.notes.get(text):
            self.notes[text] = Noted(first.count + 1, first.file, first.record)
        elif len(self.notes) < MAX_NOTES:
            self.notes[text] = Noted(1, name, record)

    def by_label(self) -> dict[str, Fetched]:
        return {
            label: Fetched(
                self.kept[label] + self.dropped[label].total(),
                self.kept[label],
                self.bytes[label],
                self.repaired[label],
                NO_DROPS | self.dropped[label],
            )
            for label in sorted({*self.kept, *self.dropped})
        }


def read_piece(
    folder: Path, piece: Piece, reading: Reading, take: int | None, python: str | None
) -> ReadPiece:
    """Stops after `take` rows, if given. `python` is here only to be in the task's key."""
    # A span is about one shard already, and should not leave a sliver for a second.
    limit = reading.shard_size * (1 if piece.span is None else 1.5)
    writer = ShardWriter(folder, limit, bool(reading.source_field), reading.keep_fields)
    lines, formats = 0, set()
    with (folder / REJECTS).open("wb") as rejects:
        tallier = _Tallier(writer, rejects, reading)
        for file in piece.files:
            if tallier.read == take:
                break
            reader = PieceReader(file, piece.span, reading)
            with file.open() as stream, naming(file):
                for inner, kind, records in reader.parts(stream):
                    formats.add(kind)
                    with naming(shown := f"{file}{inner}"):
                        tallier.add(
                            records, file.name + inner, take, partial(_refusal, shown, reader)
                        )
                    if tallier.read == take:
                        break
            lines = reader.lines
    writer.finish()
    return ReadPiece(
        tallier.by_label(),
        writer.shards,
        lines,
        dict(tallier.absent),
        tallier.notes,
        sorted(formats),
        sorted(tallier.locales),
    )


def _refusal(file: str, reader: PieceReader, line: int, broken: Broken) -> TokmillError:
    return TokmillError(
        f"{file}:{reader.lines_before() + line}: {broken.reason}\n"
        f"  or set on_error: skip on the source, to keep such records in {REJECTS} and go on"
    )


def _reject(name: str, line: int, broken: Broken) -> bytes:
    """Bytes that are not UTF-8 become \\udc80 to \\udcff, as with Python's surrogateescape."""
    content = broken.content
    text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
    record = {"file": name, "line": line, "reason": broken.reason, "content": text}
    return json.dumps(record).encode() + b"\n"
