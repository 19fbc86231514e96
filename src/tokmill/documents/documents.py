"""Documents: a batch of text, with where each row came from.

    text            the document; of a conversation, the contents joined by newlines
    source          the label under which it is counted and weighted
    origin_file     its file, relative to its source
    origin_record   its line there; in Parquet, Arrow and JSON arrays, its number. Both from 1
    messages        a conversation as JSON, or empty; only where a corpus has conversations
    tools           that conversation's tools as JSON, or empty

Any other column is one that the user keeps: see columns.py.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokmill.core.arrays import (
    Array,
    batches,
    flags,
    numbers,
    repeated_strings,
    string_column,
    view_numbers,
    view_strings,
)
from tokmill.core.spans import Texts
from tokmill.documents.columns import FILE, MESSAGES, OWN, RECORD, SOURCE, TEXT, TOOLS


class Origin(NamedTuple):
    source: str
    file: str  # empty in a corpus from a release that kept no origins
    record: int

    def __str__(self) -> str:
        return f"{self.file}:{self.record}" if self.file else f"a document of {self.source}"


def replaced(column: pa.Array, rows: Array, values: pa.Array) -> pa.Array:
    """A column with other values in some rows, which are in order."""
    if len(rows) == len(column):
        return values
    places = np.arange(len(column))
    places[rows] = len(column) + np.arange(len(rows))
    parts = [part for each in (column, values) for part in getattr(each, "chunks", [each])]
    return pa.concat_arrays(parts).take(numbers(places))


@dataclass(frozen=True)
class Documents:
    table: pa.Table

    @classmethod
    def of(cls, columns: Mapping[str, pa.Array]) -> "Documents":
        """Our own columns come first, in a fixed order."""
        names = [name for name in OWN if name in columns]
        names += [name for name in columns if name not in OWN]
        return cls(pa.Table.from_arrays([columns[name] for name in names], names))

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator["Document"]:
        data, offsets = view_strings(self.table[TEXT])
        view, edges, messages = data.data, offsets.tolist(), self.values(MESSAGES)
        for row in range(len(self)):
            yield Document(self, row, view[edges[row] : edges[row + 1]], messages[row])

    @property
    def texts(self) -> Texts:
        return Texts.of(*view_strings(self.table[TEXT]))

    @cached_property
    def labels(self) -> tuple[list[str], Array]:
        """The distinct source labels, and each row's place among them."""
        coded = self.table[SOURCE].combine_chunks().dictionary_encode()
        return coded.dictionary.to_pylist(), view_numbers(coded.indices, np.int32)

    @cached_property
    def _values(self) -> dict[str, list[Any]]:
        return {}

    def values(self, column: str) -> list[Any]:
        """A column as Python values; empty strings if there is no such column."""
        if column not in self._values:
            present = column in self.table.column_names
            self._values[column] = self.table[column].to_pylist() if present else [""] * len(self)
        return self._values[column]

    def lengths(self, column: str = TEXT) -> Array:
        """The bytes in each row of a string column."""
        if column not in self.table.column_names:
            return np.zeros(len(self), np.int64)
        return np.diff(view_strings(self.table[column])[1])

    def origin(self, row: int) -> Origin:
        return Origin(*(self.table[column][row].as_py() for column in (SOURCE, FILE, RECORD)))

    def select(self, mask: Array) -> "Documents":
        return self if mask.all() else Documents(self.table.filter(flags(mask)))

    def batches(self, size: int = 500_000) -> Iterator["Documents"]:
        """In runs of about so many bytes of text."""
        for start, stop in batches(view_strings(self.table[TEXT])[1], size):
            yield Documents(self.table.slice(start, stop - start))

    def with_columns(self, columns: Mapping[str, pa.Array]) -> "Documents":
        own = dict(zip(self.table.column_names, self.table.columns, strict=True))
        return self.of({**own, **columns})

    def with_defaults(self, defaults: Mapping[str, str]) -> "Documents":
        """With each of some string columns that it lacks, holding one value throughout."""
        lacking = [name for name in defaults if name not in self.table.column_names]
        return self.with_columns(
            {name: repeated_strings([defaults[name]], [len(self)]) for name in lacking}
        )

    def with_values(self, column: str, values: Sequence[str]) -> "Documents":
        return self.with_columns({column: string_column([each.encode() for each in values])})

    def with_rows(self, rows: Array, columns: Mapping[str, pa.Array]) -> "Documents":
        """With other values in some rows of some columns."""
        return self.with_columns(
            {name: replaced(self.table[name], rows, new) for name, new in columns.items()}
        )

    def with_records_after(self, before: int) -> "Documents":
        """With `before` added to each record's number; a number that is unknown is 0."""
        if RECORD not in self.table.column_names:
            return self.with_columns({RECORD: numbers(np.zeros(len(self), np.int64))})
        records = view_numbers(self.table[RECORD], np.int64)
        return self.with_columns({RECORD: numbers(records + before)})


@dataclass(slots=True)
class Document:
    """One row, as a filter sees it. Nothing is decoded until it is asked for."""

    batch: Documents
    row: int
    content: bytes | memoryview  # the text, in UTF-8
    messages: str

    @property
    def text(self) -> str:
        return str(self.content, "utf-8")

    @property
    def tools(self) -> str:
        return str(self.batch.values(TOOLS)[self.row])

    @property
    def source(self) -> str:
        return str(self.batch.values(SOURCE)[self.row])

    @property
    def origin(self) -> Origin:
        return self.batch.origin(self.row)
