"""Whatever a caller gives as `texts`, in batches of checked UTF-8."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from tokmill.api.warning import warn
from tokmill.core.errors import SettingError, TokmillError, first_line
from tokmill.core.records import deep_stack
from tokmill.core.spans import BATCH_BYTES, Texts, text_batches
from tokmill.fetch.readers.columnar import read_batches
from tokmill.fetch.readers.conversations import LISTS, usual_shape
from tokmill.fetch.readers.fields import from_record, needed
from tokmill.fetch.readers.records import Broken, Locale, Note, Records, Row, naming, to_utf8
from tokmill.fetch.readers.settings import MAX_SIZE, Reading
from tokmill.fetch.readers.unpack import read_unpacked, unpack
from tokmill.fetch.sources.locate import Surroundings, locate
from tokmill.fetch.sources.source import Source

# Strings in any iterable, an Arrow column or table, a datasets.Dataset, or a pathlib.Path
TextsLike = Iterable[Any] | os.PathLike[str]

FOR_RECORDS = ("field", "where", "conversation", "roles", "on_error", "max_document_size")
FOR_FILES = (
    "format",
    "records",
    "documents",
    "encoding",
    "delimiter",
    "quotes",
    "header",
    "exclude",
    "max_expansion",
)
MAX_NOTES = 20  # different ones
DATASET_ROWS = 10_000  # taken from a Dataset at a time


def as_batches(texts: TextsLike, source: Source) -> Iterator[Texts]:
    """`source` says how to read files and records. A missing value is an empty text."""
    _check_kind(texts)
    reader = _Reader(source)
    with deep_stack():
        yield from reader.read(texts)
    for what, (count, first) in reader.notes.items():
        warn(f"{first}{f' (and {count - 1:,} more)' if count > 1 else ''}: {what}")


def _is_a(value: object, module: str, name: str) -> bool:
    """Without importing the module, which takes seconds."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _check_kind(texts: Any) -> None:
    """These can be iterated, but would give characters or names instead of texts."""
    if isinstance(texts, str | bytes):
        raise TypeError("texts is one string; give [text], or pathlib.Path(name) for files")
    if isinstance(texts, Mapping) or _is_a(texts, "pandas", "DataFrame"):
        kind, first = type(texts).__name__, next(iter(texts), "")
        raise TypeError(f"texts is a {kind}; give one of its parts, as in texts[{first!r}]")


def _is_missing(item: object) -> bool:
    """As Python, NumPy and pandas say it."""
    return (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float) and np.isnan(item))
    )


def _flattened(items: Iterable[Any], field: str | None) -> Iterator[Any]:
    """A list is a batch, as `tokenizers` takes them, and so is a dict with a list in `field`."""
    for item in items:
        batch = item.get(field) if isinstance(item, Mapping) else item
        if isinstance(batch, list | tuple) and all(isinstance(each, str | None) for each in batch):
            yield from batch
        else:
            yield item


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.reading = source, source.reading
        if "max_document_size" not in source.model_fields_set:  # it is in memory already
            self.reading = self.reading.model_copy(update={"max_document_size": MAX_SIZE})
        self.column = (source.fields or ["text"])[0]
        self.notes: dict[str, tuple[int, str]] = {}  # how often each happened, and where first

    def read(self, texts: Any) -> Iterator[Texts]:
        if isinstance(texts, os.PathLike):
            yield from self._files(texts)
        elif isinstance(texts, pa.Array | pa.ChunkedArray):
            yield from self._table(pa.table({self.column: texts}))
        elif isinstance(texts, pa.Table | pa.RecordBatch):
            yield from self._table(pa.table(texts))
        elif _is_a(texts, "datasets", "Dataset") and texts.format["type"] != "custom":
            for index, table in enumerate(texts.with_format("arrow").iter(DATASET_ROWS)):
                yield from self._table(table, index * DATASET_ROWS)
        else:
            by_record = self.source.where or self.source.conversation or self.source.fields[1:]
            items = enumerate(_flattened(texts, None if by_record else self.column))
            for are_paths, run in groupby(items, lambda item: isinstance(item[1], os.PathLike)):
                if are_paths:
                    yield from (batch for _, path in run for batch in self._files(path))
                else:
                    yield from self._in_memory(self._items(run))

    def _note(self, what: str, where: str) -> None:
        if what in self.notes or len(self.notes) < MAX_NOTES:
            count, first = self.notes.get(what, (0, where))
            self.notes[what] = count + 1, first

    def _refuse_file_settings(self) -> None:
        for name in FOR_FILES:
            if name in self.source.model_fields_set:
                raise SettingError(name, "this is for files, and texts is in memory; remove it")

    def _items(self, items: Iterable[tuple[int, Any]]) -> Records:
        for index, item in items:
            if isinstance(item, str):
                yield index, item
            elif isinstance(item, Mapping):
                yield index, from_record(dict(item), self.reading)
            elif _is_missing(item):
                yield index, ""
            else:
                advice = "decode it first" if isinstance(item, bytes) else "give strings"
                raise TypeError(f"texts[{index}] is of type {type(item).__name__}; {advice}")

    def _table(self, table: pa.Table, first_row: int = 0) -> Iterator[Texts]:
        self._refuse_file_settings()
        name = self.column
        kind = table[name].type if name in table.column_names else pa.null()
        if kind in (pa.string(), pa.large_string()) and self._is_plain(table):
            yield from (batch for chunk in table[name].chunks for batch in _strings(chunk))
            return
        if kind == pa.list_(pa.string()):
            warn(f"{name} holds lists of strings; each list is joined by newlines into one text")
        rows = read_batches(table.to_batches(), self.reading)
        yield from self._in_memory((first_row + row - 1, content) for row, content in rows)

    def _is_plain(self, table: pa.Table) -> bool:
        """Whether a column of strings is all that there is to read, with no rule to apply."""
        rules = self.source.model_fields_set & {"where", "conversation", "max_document_size"}
        columns = needed(self.reading, table.column_names, lambda field: False)
        is_text = self.column == "text" and (
            self.reading.field or not usual_shape(table.column_names)
        )
        return (
            bool(is_text or self.column not in ("text", *LISTS)) and len(columns) == 1 and not rules
        )

    def _in_memory(self, records: Records) -> Iterator[Texts]:
        self._refuse_file_settings()
        with naming("texts"):
            yield from self._batched(records, "texts[{}]".format, self.reading)

    def _files(self, path: os.PathLike[str]) -> Iterator[Texts]:
        source = self.source.model_copy(update={"path": os.fspath(path)})
        reading = source.reading
        for file in locate(source, Surroundings()).files:
            with file.open() as stream, naming(file):
                for part in unpack(stream, file.name, file.size, reading):
                    with naming(shown := f"{file}{part.inner}"):
                        records = read_unpacked(part, file.name, reading)
                        yield from self._batched(records, partial("{}:{}".format, shown), reading)

    def _batched(
        self, records: Records, place: Callable[[int], str], reading: Reading
    ) -> Iterator[Texts]:
        held: list[bytes] = []
        size = 0
        for record, content in records:
            if isinstance(content, Locale):
                continue
            if isinstance(content, Note):
                self._note(content.text, place(record))
                continue
            for text in content.notes if isinstance(content, Row) else ():
                self._note(text, place(record))
            if isinstance(content, Row) and content.dropped:
                continue
            if isinstance(document := to_utf8(content, reading), Broken):
                problem = f"{place(document.line or record)}: {document.reason}"
                if reading.on_error == "fail":
                    raise TokmillError(problem)
                self._note(
                    f"counted as empty, since it is broken: {document.reason}", place(record)
                )
                held.append(b"")
                continue
            if document.repaired:
                self._note("half of a character became U+FFFD", place(record))
            held.append(document.text)
            if (size := size + len(document.text) + 1) >= BATCH_BYTES:
                yield Texts.from_bytes(held)
                held, size = [], 0
        if held:
            yield Texts.from_bytes(held)


def _strings(column: pa.Array) -> Iterator[Texts]:
    """Not copied. Arrow does not check what is put into a string column, so we do."""
    if not len(column):
        return
    try:
        column.validate(full=True)
    except pa.ArrowInvalid as error:
        raise TokmillError(f"texts: not valid UTF-8 ({first_line(error)}); mend it") from None
    column = (column.fill_null("") if column.null_count else column).cast(pa.large_string())
    _, offsets, data = column.buffers()
    edges = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    yield from text_batches(np.frombuffer(data or b"", np.uint8), edges)
