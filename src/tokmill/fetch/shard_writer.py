"""Collect a task's documents into raw shards."""

from array import array
from pathlib import Path
from typing import Any

import numpy as np

from tokmill.core.arrays import numbers, repeated_strings, string_column
from tokmill.documents import columns
from tokmill.documents.columns import FILE, MESSAGES, RECORD, SOURCE, TEXT, TOOLS
from tokmill.documents.documents import Documents
from tokmill.documents.figures import Contents
from tokmill.documents.shards import holds, write_shard
from tokmill.fetch.readers.records import Row, Utf8

ROW_COST = 32  # bytes that a row counts for beside its text, so that tiny rows fill a shard too


class ShardWriter:
    def __init__(self, folder: Path, limit: float, labelled: bool, kept: list[str]) -> None:
        """Writes a shard whenever there are `limit` bytes. `kept` names the kept fields."""
        self.folder, self.limit, self.labelled, self.kept = folder, limit, labelled, kept
        self.shards: dict[str, Contents] = {}
        self._start()

    def _start(self) -> None:
        self.texts: list[bytes] = []
        self.files: list[str] = []
        self.file_starts: list[int] = []  # each file's first row
        self.records = array("q")
        self.conversations: dict[int, Utf8] = {}  # by row
        self.labels: list[str] = []
        self.cells: list[tuple[Any, ...]] = []
        self.size = 0

    def add(self, document: Utf8, row: Row, file: str, record: int) -> None:
        if self.size >= self.limit:
            self._flush()
        if document.messages:
            self.conversations[len(self.texts)] = document
            self.size += len(document.messages) + len(document.tools)
        if not self.files or file is not self.files[-1]:
            self.files.append(file)
            self.file_starts.append(len(self.texts))
        if self.labelled:
            self.labels.append(row.label)
        if self.kept:
            self.cells.append(row.kept or (None,) * len(self.kept))
            self.size += columns.weight(row.kept)
        self.texts.append(document.text)
        self.records.append(record)
        self.size += len(document.text) + ROW_COST

    def finish(self) -> None:
        self._flush()
        for path in self.folder.glob("*.parquet"):
            if path.name not in self.shards:  # from a run whose file grew while it was read
                path.unlink()

    def _flush(self) -> None:
        if not self.texts:
            return
        path = self.folder / f"{len(self.shards):05d}.parquet"
        documents, kinds = self._documents()
        self._start()
        self.shards[path.name] = Contents.of(documents, self.labelled, kinds)
        if not holds(path, documents):  # an interrupted run may have written it
            write_shard(path, documents)

    def _documents(self) -> tuple[Documents, dict[str, columns.Kind]]:
        rows_of_files = np.diff([*self.file_starts, len(self.texts)]).tolist()
        found = {
            TEXT: string_column(self.texts),
            FILE: repeated_strings(self.files, rows_of_files),
            RECORD: numbers(np.array(self.records, np.int64)),
        }
        if self.labelled:
            found[SOURCE] = string_column([label.encode() for label in self.labels])
        if self.conversations:
            rows = [self.conversations.get(row) for row in range(len(self.texts))]
            found[MESSAGES] = string_column([row.messages if row else b"" for row in rows])
            found[TOOLS] = string_column([row.tools if row else b"" for row in rows])
        kinds = {}
        for field, values in zip(self.kept, zip(*self.cells, strict=True), strict=True):
            name = columns.kept_column(field)
            kinds[name] = columns.kind_of(values)
            found[name] = columns.to_column(values, kinds[name])
        return Documents.of(found), kinds
