"""The last task of clean: write a raw shard's rows to their splits, and list the dropped ones."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.clean.duplicates import Duplicates
from tokmill.clean.filtering import AVOIDED, DUPLICATE, IN_HELDOUT, IN_PARALLEL, NEAR_DUPLICATE
from tokmill.clean.verdicts import (
    EVIDENCE,
    EXAMPLE_CHARS,
    EXAMPLES,
    STAYS,
    Example,
    FilteredShard,
    SomeRows,
)
from tokmill.core.arrays import Array, numbers, string_column
from tokmill.core.records import total
from tokmill.core.work.keys import Stored
from tokmill.documents.columns import (
    FILE,
    MESSAGES,
    RECORD,
    SOURCE,
    TEXT,
    TOOLS,
    Kind,
    from_column,
    to_column,
)
from tokmill.documents.documents import Documents, replaced
from tokmill.documents.figures import Amount, amount_of, amounts_by_label
from tokmill.documents.shards import ASIDE, DROPPED, DROPPED_COLUMNS, Shard, open_writer

EVIDENCE_OF = {  # by reason, for the name of what a row repeats
    DUPLICATE: "the same as {}",
    IN_HELDOUT: "the same as {}",
    NEAR_DUPLICATE: "a near copy of {}",
    AVOIDED: "it quotes {}",
    IN_PARALLEL: "",
}


class Columns(NamedTuple):
    """Those that some shards of the corpus have, and so all must."""

    conversations: bool
    kept: dict[str, Kind]


@dataclass(frozen=True)
class WrittenShard:
    splits: dict[str, dict[str, Amount]]  # by label; a split with no rows is not here
    dropped: dict[str, dict[str, int]]  # by label
    dropped_bytes: dict[str, dict[str, int]]
    examples: list[Example]
    example_rows: list[int]


def write_rows(
    folder: Path,
    filtered: FilteredShard,
    evidence: Stored,
    repeats: dict[str, Duplicates],
    topped_up: list[int],
    columns: Columns,
) -> WrittenShard:
    """`repeats` has rows to drop by their reason. Of two reasons, the later one holds.

    The rows that are `topped_up` are held out, whatever their verdicts say.
    """
    shard, verdicts = filtered.shard, filtered.verdicts()
    reasons = verdicts["reason"]
    originals: dict[int, bytes] = {}
    for reason, duplicates in repeats.items():
        copies = duplicates.read()
        reasons[copies.rows] = filtered.reasons.index(reason)
        told = (EVIDENCE_OF[reason].format(each).encode() for each in copies.names)
        originals.update(zip(copies.rows, told, strict=True))
    stays, held_out = reasons == STAYS, verdicts["held_out"]
    held_out[topped_up] = True
    sides = {"train": stays & ~held_out, "heldout": stays & held_out}

    drops = _Drops(filtered.reasons, SomeRows(evidence), originals)
    writers: dict[str, pq.ParquetWriter] = {}
    amounts: dict[str, dict[str, list[Amount]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:

        def write(name: str, table: pa.Table) -> None:
            if name not in writers:
                writer = open_writer(folder / f"{name}.parquet", table.schema)
                writers[name] = stack.enter_context(writer)
            writers[name].write_table(table)

        for rows, repaired in filtered.documents():
            start, documents = rows.start, _with_columns(repaired, shard, columns)
            if not stays[start : rows.stop].all():
                write(DROPPED, drops.add(documents, reasons[start : rows.stop], rows))
            for split, mask in sides.items():
                if not len(part := documents.select(mask[start : rows.stop])):
                    continue
                write(split, part.table)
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
        {label: dict(each) for label, each in drops.bytes.items()},
        drops.examples,
        drops.rows,
    )


class _Drops:
    """Lists and counts the dropped rows, and keeps the first of each label and reason."""

    def __init__(self, reasons: list[str], found: SomeRows, originals: dict[int, bytes]) -> None:
        self.reasons, self.found, self.rows = reasons, found, list[int]()
        self.originals = originals
        self.names = string_column([each.encode(errors="replace") for each in reasons])
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.bytes: dict[str, Counter[str]] = defaultdict(Counter)
        self.examples: list[Example] = []

    def _evidence(self, rows: range) -> pa.Array:
        evidence = string_column([self.originals.get(row, b"") for row in rows])
        places, found = self.found.among(rows)
        return replaced(evidence, places, found[EVIDENCE]) if found else evidence

    def add(self, documents: Documents, reasons: Array, among: range) -> pa.Table:
        """Gives the rows for `dropped-*.parquet`."""
        rows, evidence = np.flatnonzero(reasons != STAYS), self._evidence(among)
        (names, places), lengths = documents.labels, documents.lengths()
        kinds = places[rows].astype(np.int64) * STAYS + reasons[rows]
        shown: dict[int, str] = {}
        for kind in np.unique(kinds).tolist():
            label, reason = names[kind // STAYS], self.reasons[kind % STAYS]
            alike, counts = rows[kinds == kind], self.counts[label]
            shown |= dict.fromkeys(alike[: max(0, EXAMPLES - counts[reason])].tolist(), reason)
            counts[reason] += len(alike)
            self.bytes[label][reason] += int(lengths[alike].sum())
        for row in sorted(each for each in shown if shown[each] not in ASIDE.values()):
            self.rows.append(among.start + row)
            text, why = documents.table[TEXT][row].as_py()[:EXAMPLE_CHARS], evidence[row].as_py()
            self.examples.append(
                Example(*documents.origin(row), shown[row], text, evidence=why or None)
            )
        taken = numbers(rows)
        origins = [documents.table[name].take(taken) for name in (SOURCE, FILE, RECORD)]
        columns = [*origins, self.names.take(numbers(reasons[rows])), evidence.take(taken)]
        return pa.Table.from_arrays(columns, DROPPED_COLUMNS)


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
