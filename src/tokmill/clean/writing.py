"""The last task of clean: write the rows of a raw shard that stay, each to its split."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from tokmill.clean.duplicates import Duplicates
from tokmill.clean.verdicts import EXAMPLE_CHARS, EXAMPLES, STAYS, Example, FilteredShard
from tokmill.core.arrays import Array
from tokmill.core.records import total
from tokmill.documents.columns import MESSAGES, TEXT, TOOLS, Kind, from_column, to_column
from tokmill.documents.documents import Documents
from tokmill.documents.figures import Amount, amount_of, amounts_by_label
from tokmill.documents.shards import ASIDE, Shard, open_writer


class Columns(NamedTuple):
    """Those that some shards of the corpus have, and so all must."""

    conversations: bool
    kept: dict[str, Kind]


@dataclass(frozen=True)
class WrittenShard:
    splits: dict[str, dict[str, Amount]]  # by label; a split with no rows is not here
    dropped: dict[str, dict[str, int]]  # by label
    examples: list[Example]
    example_rows: list[int]


def write_rows(
    folder: Path,
    filtered: FilteredShard,
    repeats: dict[str, Duplicates],
    topped_up: list[int],
    columns: Columns,
) -> WrittenShard:
    """`repeats` has rows to drop by their reason. Of two reasons, the later one holds.

    The rows that are `topped_up` are held out, whatever their verdicts say.
    """
    shard, verdicts = filtered.shard, filtered.verdicts()
    reasons = verdicts["reason"]
    for reason, duplicates in repeats.items():
        reasons[duplicates.rows()] = filtered.reasons.index(reason)
    stays, held_out = reasons == STAYS, verdicts["held_out"]
    held_out[topped_up] = True
    sides = {"train": stays & ~held_out, "heldout": stays & held_out}

    drops = _Drops(filtered.reasons)
    writers: dict[str, pq.ParquetWriter] = {}
    amounts: dict[str, dict[str, list[Amount]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        for rows, repaired in filtered.documents():
            start, documents = rows.start, _with_columns(repaired, shard, columns)
            drops.add(documents, reasons[start : rows.stop], start)
            for split, mask in sides.items():
                if not len(part := documents.select(mask[start : rows.stop])):
                    continue
                if split not in writers:
                    writer = open_writer(folder / f"{split}.parquet", part.table.schema)
                    writers[split] = stack.enter_context(writer)
                writers[split].write_table(part.table)
                by_label = (
                    amounts_by_label(part)
                    if shard.labels or filtered.labels_file
                    else {shard.source: amount_of(part)}
                )
                for label, amount in by_label.items():
                    amounts[split][label].append(amount)
    splits = {
        split: {label: total(Amount, each[label]) for label in sorted(each)}
        for split, each in amounts.items()
    }
    return WrittenShard(
        splits,
        {label: dict(each) for label, each in drops.counts.items()},
        drops.examples,
        drops.rows,
    )


class _Drops:
    """Counts the dropped rows, and keeps the first of each label and reason."""

    def __init__(self, reasons: list[str]) -> None:
        self.reasons, self.rows = reasons, list[int]()
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.examples: list[Example] = []

    def add(self, documents: Documents, reasons: Array, start: int) -> None:
        if not len(rows := np.flatnonzero(reasons != STAYS)):
            return
        names, places = documents.labels
        kinds = places[rows].astype(np.int64) * STAYS + reasons[rows]
        shown: dict[int, str] = {}
        for kind in np.unique(kinds).tolist():
            counts, reason = self.counts[names[kind // STAYS]], self.reasons[kind % STAYS]
            alike = rows[kinds == kind]
            shown |= dict.fromkeys(alike[: max(0, EXAMPLES - counts[reason])].tolist(), reason)
            counts[reason] += len(alike)
        for row in sorted(each for each in shown if shown[each] not in ASIDE.values()):
            self.rows.append(start + row)
            text = documents.table[TEXT][row].as_py()
            self.examples.append(Example(*documents.origin(row), shown[row], text[:EXAMPLE_CHARS]))


def _with_columns(documents: Documents, shard: Shard, columns: Columns) -> Documents:
    if columns.conversations:
        documents = documents.with_defaults({MESSAGES: "", TOOLS: ""})
    kept = {}
    for name, kind in columns.kept.items():
        if shard.columns.get(name) == kind:
            kept[name] = documents.table[name]
        elif name in shard.columns:
            kept[name] = to_column(from_column(documents.values(name), shard.columns[name]), kind)
        else:
            kept[name] = to_column([None] * len(documents), kind)
    return Documents(documents.table.drop_columns([*shard.columns])).with_columns(kept)
