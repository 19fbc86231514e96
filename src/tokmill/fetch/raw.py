"""The fetch task: read one input of a source into raw shards."""

import json
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.phrases import some
from tokmill.documents.figures import REJECTED, UNSAMPLED, Contents, Fetched
from tokmill.fetch.inputs import Input
from tokmill.fetch.intake import BrokenRecordError, Intake, Noted
from tokmill.fetch.readers.records import Broken
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.shard_writer import ShardWriter
from tokmill.fetch.splits import Splits

REJECTS = "rejects.jsonl"
MAX_LABELS = 1000  # of a corpus
NO_DROPS = {REJECTED: 0, UNSAMPLED: 0}


@dataclass(frozen=True)
class ReadInput:
    by_label: dict[str, Fetched]  # the empty label stands for the source's name
    shards: dict[str, Contents]  # by file, in order
    lines: int  # in a span of JSONL
    absent: dict[str, int]  # how many records lack each field that the settings name
    notes: dict[str, Noted]
    formats: list[str]
    locales: list[str]  # of all catalogues, wanted or not
    members: Splits  # of archives

    @property
    def read(self) -> int:
        return sum(each.read for each in self.by_label.values())


def too_many_labels(field: str, labels: list[str]) -> SettingError:
    return SettingError(
        "source_field",
        f"{field} has over {MAX_LABELS:,} different values ({some(labels, 3)}); name a column "
        "with fewer, such as a language, and list this one under keep_fields",
    )


class _Counts:
    """Counts what became of the records, by label."""

    def __init__(self) -> None:
        self.kept, self.bytes, self.repaired = Counter[str](), Counter[str](), Counter[str]()
        self.dropped: dict[str, Counter[str]] = defaultdict(Counter)

    def drop(self, label: str, reason: str) -> None:
        """`where` may pick a few labels from very many; the rest then count as the source."""
        known = label in self.dropped or label in self.kept or len(self.dropped) < MAX_LABELS
        self.dropped[label if known else ""][reason] += 1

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


def read_input(
    folder: Path, given: Input, reading: Reading, take: int | None, python: str | None
) -> ReadInput:
    """Stops after `take` rows, if given. `python` is here only to be in the task's key."""
    # A span is about one shard already, and should not leave a sliver for a second.
    limit = reading.shard_size * (1 if given.span is None else 1.5)
    writer = ShardWriter(folder, limit, bool(reading.source_field), reading.keep_fields)
    intake, counts = Intake(reading, take), _Counts()
    with (folder / REJECTS).open("wb") as rejects, closing(intake.files(*given)) as outcomes:
        try:
            for name, record, row, document in outcomes:
                if document is None:
                    counts.drop(row.label, row.dropped)
                elif isinstance(document, Broken):
                    rejects.write(_reject(name, record, document))
                    counts.drop(row.label, REJECTED)
                else:
                    writer.add(document, row, name, record)
                    counts.kept[row.label] += 1
                    counts.bytes[row.label] += len(document.text)
                    if document.repaired:
                        counts.repaired[row.label] += 1
                    if len(counts.kept) > MAX_LABELS:
                        raise too_many_labels(str(reading.source_field), [*counts.kept])
        except BrokenRecordError as error:
            advice = (
                f"set on_error: skip on the source, to keep such records in {REJECTS} and go on"
            )
            raise TokmillError(f"{error}\n  or {advice}") from None
    writer.finish()
    return ReadInput(
        counts.by_label(),
        writer.shards,
        intake.lines,
        dict(intake.absent),
        intake.notes,
        sorted(intake.formats),
        sorted(intake.locales),
        intake.members,
    )


def _reject(name: str, line: int, broken: Broken) -> bytes:
    """Bytes that are not UTF-8 become \\udc80 to \\udcff, as with Python's surrogateescape."""
    content = broken.content
    text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
    record = {"file": name, "line": line, "reason": broken.reason, "content": text}
    return json.dumps(record).encode() + b"\n"
