"""Whatever a caller gives: `texts` as batches of checked UTF-8, and keywords as settings."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from tokmill.api.keywords import FileKeywords, ReadKeywords, as_setting
from tokmill.api.telling import warn
from tokmill.api.tokenizer import TextsLike
from tokmill.core.errors import SettingError, TokmillError, first_line, suggest
from tokmill.core.records import deep_stack
from tokmill.core.settings import Settings, validate
from tokmill.core.spans import BATCH_BYTES, Texts, text_batches
from tokmill.count.settings import Words
from tokmill.fetch.intake import Intake, Outcomes
from tokmill.fetch.readers.columnar import read_batches
from tokmill.fetch.readers.conversations import LISTS, usual_shape
from tokmill.fetch.readers.fields import from_record, needed
from tokmill.fetch.readers.formats import format_of
from tokmill.fetch.readers.records import Broken, Records, naming
from tokmill.fetch.readers.settings import MAX_SIZE, Reading
from tokmill.fetch.sources.locate import Surroundings, locate
from tokmill.fetch.sources.source import Source
from tokmill.fetch.splits import Splits, splits_of, strays

S = TypeVar("S", bound=Settings)

READING = tuple(ReadKeywords.__annotations__)
OF_PROJECTS = ("corpus", "balance", "weights", "temperature")
DATASET_ROWS = 10_000  # taken from a Dataset at a time
JOINED = "{} holds lists of strings; each list is joined by newlines into one text"
FLATTENED = (
    "a conversation is encoded as its contents joined by newlines, with no roles; "
    "encode_chat renders one with the chat template"
)


class Keywords:
    """Shares a function's keywords out among the settings classes that know them."""

    def __init__(self, given: Mapping[str, Any], kinds: Iterable[type[Settings]] = ()) -> None:
        """Raises SettingError for one that neither `kinds` nor the readers know."""
        every = [*(name for kind in kinds for name in kind.model_fields), *READING]
        known = [name for name in every if name not in OF_PROJECTS]
        for name in given:
            if name in OF_PROJECTS and given[name]:
                raise SettingError(
                    name, "this needs a project's labelled sources; see tokmill init"
                )
            if name not in every:
                raise SettingError(name, f"unknown setting; {suggest(name, dict.fromkeys(known))}")
        self.given = {name: as_setting(value) for name, value in given.items()}

    def of(self, kind: type[S]) -> S:
        return validate({k: v for k, v in self.given.items() if k in kind.model_fields}, kind)

    @property
    def words(self) -> Words:
        own = {k: v for k, v in self.given.items() if k in Words.model_fields and v is not None}
        return validate(own | {"corpus": "texts"}, Words)

    @property
    def source(self) -> Source:
        return validate(
            {k: v for k, v in self.given.items() if k in READING} | {"path": "."}, Source
        )


def as_batches(texts: TextsLike, source: Source, *, for_encoding: bool = False) -> Iterator[Texts]:
    """`source` says how to read files and records. A missing value is an empty text.

    For encoding, so is a record that is left out, since the caller finds each text by its place.
    """
    _check_kind(texts)
    reader = _Reader(source, for_encoding)
    with deep_stack():
        yield from reader.read(texts)
    for intake in (reader.memory, reader.files):
        for text, noted in intake.notes.items():
            warn(noted.told(text, "" if intake is reader.files else f"texts[{noted.record}]"))
        for name in (each for each, count in intake.absent.items() if count == intake.read):
            warn(f"no record has the field {name}; correct it")


def _is_a(value: object, module: str, name: str) -> bool:
    """Without importing the module, which takes seconds."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _check_kind(texts: Any) -> None:
    """These can be iterated, but would give characters or names instead of texts."""
    if isinstance(texts, str | bytes):
        raise TypeError("texts is one string; give [text], or pathlib.Path(name) for files")
    if isinstance(texts, Mapping) or _is_a(texts, "pandas", "DataFrame"):
        kind, first = type(texts).__name__, next(iter(texts), "")
        if isinstance(texts, Mapping) and isinstance(texts.get(first), int):
            raise TypeError("texts looks like word counts; give Counts.from_dict(texts, split=...)")
        raise TypeError(f"texts is a {kind}; give one of its parts, as in texts[{first!r}]")
    name = getattr(texts, "name", None) if isinstance(texts, io.IOBase) else None
    if isinstance(name, str) and format_of(name, Reading()) != "txt":
        warn(f"each line of {name} is taken as it is; for its records, give pathlib.Path({name!r})")
    if isinstance(texts, list | tuple) and texts and all(map(_names_a_file, texts)):
        warn(f"{texts[0]!r} is taken as text; to read that file, give pathlib.Path({texts[0]!r})")


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and "." in item and os.path.isfile(item)  # noqa: PTH113


def _is_missing(item: object) -> bool:
    """As Python, NumPy and pandas say it."""
    return (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float) and np.isnan(item))
    )


def _flattened(items: Iterable[Any]) -> Iterator[Any]:
    """A list is a batch, as `tokenizers` takes them. A dict is one record, as in a file.

    The exception is what `Dataset.iter` gives, which is known to be batches of rows.
    """
    are_rows = getattr(items, "__qualname__", "") in ("Dataset.iter", "IterableDataset.iter")
    for item in items:
        if are_rows and isinstance(item, Mapping):
            yield from (
                dict(zip(item, row, strict=True)) for row in zip(*item.values(), strict=True)
            )
        elif isinstance(item, list | tuple) and all(isinstance(each, str | None) for each in item):
            yield from item
        else:
            yield item


class _Reader:
    def __init__(self, source: Source, for_encoding: bool) -> None:
        self.source, self.reading, self.for_encoding = source, source.reading, for_encoding
        if "max_document_size" not in source.model_fields_set:  # it is in memory already
            self.reading = self.reading.model_copy(update={"max_document_size": MAX_SIZE})
        self.column = (source.fields or ["text"])[0]
        self.memory, self.files = Intake(self.reading), Intake(source.reading)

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
            items = enumerate(_flattened(texts))
            for are_paths, run in groupby(items, lambda item: isinstance(item[1], os.PathLike)):
                if are_paths:
                    yield from (batch for _, path in run for batch in self._files(path))
                else:
                    yield from self._in_memory(self._items(run))

    def _refuse_file_settings(self) -> None:
        for name in FileKeywords.__annotations__:
            if name in self.source.model_fields_set:
                raise SettingError(name, "this is for files, and texts is in memory; remove it")

    def _items(self, items: Iterable[tuple[int, Any]]) -> Records:
        for index, item in items:
            if isinstance(item, str):
                yield index, item
            elif isinstance(item, Mapping):
                if isinstance(lines := item.get(self.column), list) and [*map(type, lines[:1])] == [
                    str
                ]:
                    advice = f"if it is a batch, give its [{self.column!r}]"
                    self.memory.note(f"{JOINED.format(self.column)}; {advice}", "", index)
                yield index, from_record(dict(item), self.reading)
            elif _is_missing(item):
                yield index, ""
            else:
                advice = "decode it first" if isinstance(item, bytes) else "give strings"
                if type(item).__name__ == "Counts":
                    advice = "add the counts up first, with +"
                if isinstance(item, list) and self.for_encoding:
                    advice += ", or use encode_chat for a conversation"
                raise TypeError(f"texts[{index}] is of type {type(item).__name__}; {advice}")

    def _table(self, table: pa.Table, first_row: int = 0) -> Iterator[Texts]:
        self._refuse_file_settings()
        name = self.column
        kind = table[name].type if name in table.column_names else pa.null()
        if kind in (pa.string(), pa.large_string()) and self._is_plain(table):
            yield from (batch for chunk in table[name].chunks for batch in _strings(chunk))
            return
        if kind == pa.list_(pa.string()):
            warn(JOINED.format(name))
        rows = read_batches(table.to_batches(), self.reading)
        yield from self._in_memory((first_row + max(0, row - 1), content) for row, content in rows)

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
            yield from self._batched(
                self.memory.records(records, "", "texts[{}]".format), self.memory
            )

    def _files(self, path: os.PathLike[str]) -> Iterator[Texts]:
        source = self.source.model_copy(update={"path": os.fspath(path)})
        files, self.files.members = locate(source, Surroundings()).files, Splits()
        yield from self._batched(self.files.files(files), self.files)
        if not self.for_encoding:
            for text in strays([splits_of(files, source), self.files.members], source):
                warn(f"{source.path}: {text}")

    def _batched(self, outcomes: Outcomes, intake: Intake) -> Iterator[Texts]:
        held: list[bytes] = []
        size = 0
        for name, record, _, document in outcomes:
            if isinstance(document, Broken):
                intake.note(
                    f"counted as empty, since it is broken: {document.reason}", name, record
                )
                held.append(b"")
            elif document:
                if document.repaired:
                    intake.note("half of a character became U+FFFD", name, record)
                if document.messages and self.for_encoding:
                    intake.note(FLATTENED, name, record)
                held.append(document.text)
                size += len(document.text)
            elif self.for_encoding:
                held.append(b"")
            if size + len(held) >= BATCH_BYTES:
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
