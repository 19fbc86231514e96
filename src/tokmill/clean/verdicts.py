"""What the first task of clean hands to the last, for each raw shard."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tokmill.core.arrays import Array, numbers, view_numbers
from tokmill.core.work.keys import Stored
from tokmill.documents.columns import SOURCE
from tokmill.documents.documents import Documents, Origin
from tokmill.documents.shards import Shard

VERDICTS = "verdicts.bin"  # a VERDICT for each row
VERDICT = np.dtype([("reason", "u1"), ("held_out", "?")])  # the reason is an index, or STAYS
STAYS = 255
CHANGES = "changes.arrow"  # the text, and any messages, of each row that was edited
EVIDENCE = "evidence.arrow"  # for each row that was dropped, in a column of that name
ROW = "row"  # the first column of both
LABELS = "labels.json"  # each row's new label, if clean gives it one

EXAMPLES = 3  # kept for each reason and source
EXAMPLE_CHARS = 300


@dataclass(frozen=True)
class Example:
    """A document that was dropped or repaired."""

    source: str
    file: str
    record: int
    reason: str
    text: str
    repaired: str | None = None
    evidence: str | None = None  # such as the match, or the document that it copies

    @classmethod
    def of_edit(cls, name: str, origin: Origin, before: str, after: str) -> Self:
        """Shows the text around the first change."""
        pairs = enumerate(zip(before, after, strict=False))
        first = next((at for at, (old, new) in pairs if old != new), len(after))
        start = max(0, first - 60)
        window = slice(start, start + EXAMPLE_CHARS)
        return cls(*origin, name, before[window], after[window])


def write_some_rows(path: Path, parts: list[tuple[Array, pa.Table]]) -> None:
    """Columns for some rows of a shard. Each part has its rows' numbers, in order."""
    tables = [table.add_column(0, ROW, numbers(rows)) for rows, table in parts]
    schema = tables[0].schema if tables else pa.schema([(ROW, pa.int64())])
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with path.open("wb") as file, pa.ipc.new_stream(file, schema, options=options) as writer:
        for table in tables:
            writer.write_table(table)


class SomeRows:
    """Reads what `write_some_rows` wrote."""

    def __init__(self, file: Stored) -> None:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        self.table = pa.ipc.open_stream(file.path.read_bytes(), options=options).read_all()
        self.rows = view_numbers(self.table[ROW], np.int64) if len(self.table) else np.empty(0)

    def among(self, rows: range) -> tuple[Array, dict[str, pa.Array]]:
        """Which of some rows it has, counted from the first of those; and their columns, if any."""
        start, stop = self.rows.searchsorted([rows.start, rows.stop]).tolist()
        names = self.table.column_names[1:] if stop > start else []
        columns = {name: self.table[name][start:stop].combine_chunks() for name in names}
        return self.rows[start:stop] - rows.start, columns


class FilteredShard(NamedTuple):
    """A raw shard, with what the first task wrote for it."""

    shard: Shard
    verdicts_file: Stored
    changes_file: Stored
    labels_file: Stored | None
    reasons: list[str]  # that the verdicts count from

    def verdicts(self) -> Array:
        return np.fromfile(self.verdicts_file.path, VERDICT)

    def documents(self) -> Iterator[tuple[range, Documents]]:
        """Some rows at a time, as the edits have left them."""
        changes = SomeRows(self.changes_file)
        labels, rows = self.labels_file and json.loads(self.labels_file.path.read_bytes()), range(0)
        for raw in self.shard.documents():
            rows = range(rows.stop, rows.stop + len(raw))
            documents = raw.with_rows(*changes.among(rows))
            if labels:
                documents = documents.with_values(SOURCE, labels[rows.start : rows.stop])
            yield rows, documents
