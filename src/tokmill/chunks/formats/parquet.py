"""`parquet`: `input_ids` and `seq_lengths`, and where they apply `labels` and `word_ids`.

TRL builds positions from `seq_lengths`, so they add up to the row: padding is a last entry.
Preference pairs have `prompt_ids`, `chosen_ids` and `rejected_ids` instead.
"""

import threading
from bisect import bisect_right
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.chunks.rows import IGNORE, Format, Rows
from tokmill.core.arrays import Array, batches, numbers, offsets_of, view_numbers
from tokmill.documents.messages import CHOSEN, REJECTED

GROUP_TOKENS = 250_000  # small enough to read one row at random
PAIR_COLUMNS = {"prompt_ids": 0, "chosen_ids": CHOSEN, "rejected_ids": REJECTED}
OPTIONS = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": False,
    "write_statistics": False,
}


def _lists(values: Array, offsets: Array) -> pa.Array:
    inner = numbers(values.astype(np.int32, copy=False))
    return pa.ListArray.from_arrays(numbers((offsets - offsets[0]).astype(np.int32)), inner)


def _sequence_lengths(rows: Rows) -> tuple[Array, Array]:
    """The lengths of all rows' sequences, and where each row's start."""
    per_row = np.bincount(rows.segments["row"])
    lengths = rows.segments["length"].astype(np.int64)
    lengths[offsets_of(per_row)[:-1][per_row == 1]] = rows.filled[per_row == 1]  # with a template
    padding = np.diff(rows.offsets) - rows.filled
    lengths = np.insert(lengths, np.cumsum(per_row)[padding > 0], padding[padding > 0])
    return lengths, offsets_of(per_row + (padding > 0))


def _write(stem: Path, rows: Rows) -> None:
    lengths, places = _sequence_lengths(rows)
    extra = {"mask": "labels", "word_ids": "word_ids"}
    names = ["input_ids", "seq_lengths", *(extra[name] for name in extra if name in rows.values)]
    schema = pa.schema([(name, pa.list_(pa.int32())) for name in names])
    with pq.ParquetWriter(str(stem.with_suffix(".parquet")), schema, **OPTIONS) as writer:
        for start, stop in batches(rows.offsets, GROUP_TOKENS):
            edges, inner = rows.offsets[start : stop + 1], places[start : stop + 1]
            values = {name: each[edges[0] : edges[-1]] for name, each in rows.values.items()}
            columns = [_lists(values["ids"], edges), _lists(lengths[inner[0] : inner[-1]], inner)]
            if "mask" in values:
                columns.append(_lists(np.where(values["mask"], values["ids"], IGNORE), edges))
            if "word_ids" in values:
                columns.append(_lists(values["word_ids"], edges))
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def write_pairs(stem: Path, rows: Rows) -> None:
    schema = pa.schema([(name, pa.list_(pa.int32())) for name in PAIR_COLUMNS])
    with pq.ParquetWriter(str(stem.with_suffix(".parquet")), schema, **OPTIONS) as writer:
        for start, stop in batches(rows.offsets, GROUP_TOKENS):
            edges = rows.offsets[start : stop + 1]
            ids, mask = (rows.values[name][edges[0] : edges[-1]] for name in ("ids", "mask"))
            parts = (mask == value for value in PAIR_COLUMNS.values())
            columns = [_lists(ids[each], offsets_of(each)[edges - edges[0]]) for each in parts]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


class _Reader:
    """Keeps the row group that it read last."""

    def __init__(self, content: memoryview, dtype: str) -> None:
        self.file = pq.ParquetFile(pa.BufferReader(content))
        groups = map(self.file.metadata.row_group, range(self.file.num_row_groups))
        self.first_rows = offsets_of([group.num_rows for group in groups]).tolist()
        self.lock = threading.Lock()  # Arrow crashes if two threads read one file
        self.group, self.table = -1, None

    def __call__(self, row: int, tokens: slice) -> dict[str, Array]:
        group = bisect_right(self.first_rows, row) - 1
        with self.lock:
            if group != self.group:
                self.table, self.group = self.file.read_row_group(group, use_threads=False), group
            table: pa.Table = self.table

        def cell(column: str) -> Array:
            return view_numbers(table[column][row - self.first_rows[group]].values, np.int32)

        if "prompt_ids" in table.column_names:
            parts = [*map(cell, PAIR_COLUMNS)]
            mask = np.repeat([*PAIR_COLUMNS.values()], [*map(len, parts)])
            return {"ids": np.concatenate(parts), "mask": mask}
        values = {"ids": cell("input_ids")}
        if "labels" in table.column_names:
            values["mask"] = cell("labels") != IGNORE
        if "word_ids" in table.column_names:
            values["word_ids"] = cell("word_ids")
        return values


FORMAT = Format(
    ".parquet", _write, _Reader, ("int32",), "stored", has_columns=True, for_datasets=True
)
