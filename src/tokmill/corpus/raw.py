"""The fetch task: read one piece of a source into raw shards."""

import json
from array import array
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tokmill.core.arrays import numbers, repeated_strings, string_column
from tokmill.core.errors import TokmillError
from tokmill.core.records import total
from tokmill.corpus.documents import FILE, MESSAGES, RECORD, TEXT, TOOLS, Documents, content_draw
from tokmill.corpus.pieces import Piece, PieceReader
from tokmill.corpus.readers.records import Broken, Utf8, naming, to_utf8
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.shards import Amount, Fetched, holds, write_shard

REJECTS = "rejects.jsonl"
ROW_COST = 32  # bytes that a row counts for beside its text, so that tiny rows fill a shard too


@dataclass(frozen=True)
class ReadPiece:
    counts: Fetched
    shards: dict[str, Amount]  # by file, in order
    lines: int  # in a span of JSONL


class _ShardWriter:
    """Collects documents, and writes a shard whenever there are enough."""

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.limit = folder, limit
        self.shards: dict[str, Amount] = {}
        self._start()

    def _start(self) -> None:
        self.texts: list[bytes] = []
        self.files = Counter[str]()  # each file's rows follow each other
        self.records = array("q")
        self.conversations: dict[int, Utf8] = {}  # by row
        self.size = 0

    def add(self, document: Utf8, file: str, record: int) -> None:
        if self.size >= self.limit:
            self.flush()
        if document.messages:
            self.conversations[len(self.texts)] = document
            self.size += len(document.messages) + len(document.tools)
        self.texts.append(document.text)
        self.files[file] += 1
        self.records.append(record)
        self.size += len(document.text) + ROW_COST

    def flush(self) -> None:
        if not self.texts:
            return
        path = self.folder / f"{len(self.shards):05d}.parquet"
        length = sum(map(len, self.texts))
        self.shards[path.name] = Amount(len(self.texts), length, len(self.conversations))
        documents = self._documents()
        self._start()
        if not holds(path, documents):  # an interrupted run may have written it
            write_shard(path, documents)

    def finish(self) -> None:
        self.flush()
        for path in self.folder.glob("*.parquet"):
            if path.name not in self.shards:  # from a run whose file grew while it was read
                path.unlink()

    def _documents(self) -> Documents:
        columns = {
            TEXT: string_column(self.texts),
            FILE: repeated_strings([*self.files], [*self.files.values()]),
            RECORD: numbers(np.array(self.records, np.int64)),
        }
        if self.conversations:
            rows = [self.conversations.get(row) for row in range(len(self.texts))]
            columns[MESSAGES] = string_column([row.messages if row else b"" for row in rows])
            columns[TOOLS] = string_column([row.tools if row else b"" for row in rows])
        return Documents.of(columns)


def read_piece(
    folder: Path, piece: Piece, reading: Reading, take: int | None, python: str | None
) -> ReadPiece:
    """Stops after `take` rows, if given. `python` is here only to be in the task's key."""
    # A span is about one shard already, and should not leave a sliver for a second.
    writer = _ShardWriter(folder, reading.shard_size * (1 if piece.span is None else 1.5))
    read = repaired = lines = 0
    dropped = {"rejected": 0, "unsampled": 0}
    with (folder / REJECTS).open("wb") as rejects:
        for file in piece.files:
            if read == take:
                break
            reader = PieceReader(file, piece.span, reading)
            with file.open() as stream, naming(file):
                for record, content in islice(reader.records(stream), take and take - read):
                    read += 1
                    document = to_utf8(content, reading)
                    if isinstance(document, Broken):
                        line = document.line or record
                        if reading.on_error == "fail":
                            raise _refusal(f"{file}:{reader.lines_before() + line}", document)
                        dropped["rejected"] += 1
                        rejects.write(_reject(file.name, line, document))
                    elif not _is_sampled(document, reading):
                        dropped["unsampled"] += 1
                    else:
                        repaired += document.repaired
                        writer.add(document, file.name, record)
            lines = reader.lines
    writer.finish()
    kept = total(Amount, writer.shards.values())
    counts = Fetched(read, kept.documents, kept.bytes, repaired, dropped)
    return ReadPiece(counts, writer.shards, lines)


def _is_sampled(document: Utf8, reading: Reading) -> bool:
    return reading.sample is None or content_draw(document.text, "source") < reading.sample


def _refusal(where: str, broken: Broken) -> TokmillError:
    return TokmillError(
        f"{where}: {broken.reason}\n"
        f"  or set on_error: skip on the source, to keep such records in {REJECTS} and go on"
    )


def _reject(name: str, line: int, broken: Broken) -> bytes:
    """Bytes that are not UTF-8 become \\udc80 to \\udcff, as with Python's surrogateescape."""
    content = broken.content
    text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
    record = {"file": name, "line": line, "reason": broken.reason, "content": text}
    return json.dumps(record).encode() + b"\n"
