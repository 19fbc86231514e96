"""The one way from files and records to documents: for fetch, the Python API and `tokmill init`."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial

from tokmill.core.errors import TokmillError
from tokmill.documents.figures import UNSAMPLED
from tokmill.documents.sampling import content_draw
from tokmill.fetch.inputs import FileReader
from tokmill.fetch.readers.parallel import from_passage
from tokmill.fetch.readers.records import Broken, Locale, Note, Records, Row, Utf8, naming, to_utf8
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.sources.source import InputFile
from tokmill.fetch.splits import Splits

MAX_NOTES = 20  # different ones
PLAIN = Row("")

# A record's file, its number, what stands beside its text, and the document. There is none if the
# row says why it is dropped. A broken one comes only with `on_error: skip`.
Outcomes = Generator[tuple[str, int, Row, Utf8 | Broken | None], None, None]


class BrokenRecordError(TokmillError):
    """One that `on_error: skip` would pass over."""


@dataclass(frozen=True)
class Noted:
    """How often something was noted, and where first."""

    count: int
    file: str
    record: int  # 0 for a note on the whole file

    def told(self, text: str, place: str = "") -> str:
        place = place or (f"{self.file}:{self.record}" if self.record else self.file)
        return f"{place}{f' (and {self.count - 1:,} more)' if self.count > 1 else ''}: {text}"


class Intake:
    """Gives what became of each record, and gathers what the user should be told of them."""

    def __init__(self, reading: Reading, take: int | None = None) -> None:
        """It stops after `take` records, if that is given."""
        self.reading, self.take = reading, take
        self.read = 0
        self.lines = 0  # in a span of JSONL
        self.notes: dict[str, Noted] = {}
        self.absent = Counter[str]()  # how many records lack each field that the settings name
        self.formats, self.locales = set[str](), set[str]()
        self.members = Splits()  # of archives

    def files(self, files: Iterable[InputFile], span: range | None = None) -> Outcomes:
        for file in files:
            reader = FileReader(file, span, self.reading)
            with file.open() as stream, naming(file):
                for inner, kind, records in reader.contents(stream):
                    self.formats.add(kind)
                    if inner:
                        self.members.add(file.name + inner)
                    with naming(shown := f"{file}{inner}"):
                        place = partial(reader.place, shown)
                        yield from self.records(records, file.name + inner, place)
                    self.lines = reader.lines
                    if self.read == self.take:
                        return

    def records(self, records: Records, name: str, place: Callable[[int], str]) -> Outcomes:
        """`place` says where a record stands, for an error."""
        reading, sample = self.reading, self.reading.sample
        for record, content in records:
            if isinstance(content, Locale):
                self.locales.add(content.name)
                continue
            if isinstance(content, Note):
                self.note(content.text, name, record)
                continue
            self.read += 1
            row, document = (
                content if isinstance(content, Row) else PLAIN,
                to_utf8(content, reading),
            )
            if row.absent:
                self.absent.update(set(row.absent))
            for text in row.notes:
                self.note(text, name, record)
            if isinstance(document, Broken):
                if reading.on_error == "fail":
                    raise BrokenRecordError(f"{place(document.line or record)}: {document.reason}")
                yield name, document.line or record, row, document
            elif row.dropped:
                yield name, record, row, None
            elif sample is not None and self._draw(document.text) >= sample:
                yield name, record, row._replace(dropped=UNSAMPLED), None
            else:
                yield name, record, row, document
            if self.read == self.take:
                return

    def note(self, text: str, name: str, record: int) -> None:
        if first := self.notes.get(text):
            self.notes[text] = Noted(first.count + 1, first.file, first.record)
        elif len(self.notes) < MAX_NOTES:
            self.notes[text] = Noted(1, name, record)

    def _draw(self, text: bytes) -> float:
        """A passage's rows, one from each catalogue, are drawn together."""
        is_passage = self.reading.use == "parallel"
        return content_draw(
            from_passage(text.decode())[0].encode() if is_passage else text, "source"
        )
