"""The last task of clean: write the rows of a raw shard that stay, each to its split."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tokmill.core.keys import Stored
from tokmill.core.records import total
from tokmill.corpus.documents import MESSAGES, TEXT, Documents
from tokmill.corpus.duplicates import Duplicates
from tokmill.corpus.judge import DUPLICATE, REASONS
from tokmill.corpus.shards import Amount, Shard, open_writer
from tokmill.corpus.verdicts import EXAMPLE_CHARS, EXAMPLES, STAYS, VERDICT, Example


@dataclass(frozen=True)
class Sifted:
    splits: dict[str, Amount]  # a split with no rows is not here, and has no file
    dropped: dict[str, int]
    examples: list[Example]


def write_rows(
    folder: Path,
    shard: Shard,
    verdicts_file: Stored,
    changes_file: Stored,
    duplicates: Duplicates,
    columns: tuple[str, ...],
) -> Sifted:
    """`columns` are those that some shards of the corpus have, and so all must."""
    verdicts = np.fromfile(verdicts_file.path, VERDICT)
    reasons = verdicts["reason"]
    reasons[duplicates.rows()] = REASONS.index(DUPLICATE)
    dropped = {name: np.flatnonzero(reasons == index) for index, name in enumerate(REASONS)}
    shown = {row: name for name, rows in dropped.items() for row in rows[:EXAMPLES].tolist()}
    stays, held_out = reasons == STAYS, verdicts["held_out"]
    sides = {"train": stays & ~held_out, "heldout": stays & held_out}
    with changes_file.path.open("rb") as lines:
        changes = {row: (text, messages) for row, text, messages in map(json.loads, lines)}

    examples, start = [], 0
    writers: dict[str, pq.ParquetWriter] = {}
    amounts: dict[str, list[Amount]] = {}
    with ExitStack() as stack:
        for raw in shard.documents():
            rows = range(start, start + len(raw))
            documents = _changed(raw.with_defaults(dict.fromkeys(columns, "")), rows, changes)
            examples += [
                _example(documents, row - start, shown[row]) for row in shown if row in rows
            ]
            for split, mask in sides.items():
                if not len(part := documents.select(mask[start : rows.stop])):
                    continue
                if split not in writers:
                    writer = open_writer(folder / f"{split}.parquet", part.table.schema)
                    writers[split] = stack.enter_context(writer)
                writers[split].write_table(part.table)
                amounts.setdefault(split, []).append(_amount(part))
            start = rows.stop
    return Sifted(
        {split: total(Amount, each) for split, each in amounts.items()},
        {name: len(rows) for name, rows in dropped.items()},
        examples,
    )


def _changed(documents: Documents, rows: range, changes: dict[int, tuple[str, str]]) -> Documents:
    """With what the repairs made of some rows."""
    if not any(row in rows for row in changes):
        return documents
    before = zip(documents.values(TEXT), documents.values(MESSAGES), strict=True)
    after = [changes.get(row, old) for row, old in zip(rows, before, strict=True)]
    if MESSAGES in documents.table.column_names:
        documents = documents.with_values(MESSAGES, [messages for _, messages in after])
    return documents.with_values(TEXT, [text for text, _ in after])


def _example(documents: Documents, row: int, reason: str) -> Example:
    text = documents.table[TEXT][row].as_py()
    return Example(*documents.origin(row), reason, text[:EXAMPLE_CHARS])


def _amount(documents: Documents) -> Amount:
    conversations = np.count_nonzero(documents.lengths(MESSAGES))
    return Amount(len(documents), int(documents.lengths().sum()), int(conversations))
