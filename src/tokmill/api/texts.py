"""Whatever a caller gives as `texts`, in batches of checked UTF-8."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.phrases import plural
from tokmill.core.spans import BATCH_BYTES, Texts, text_batches
from tokmill.corpus.readers.columnar import read_batches
from tokmill.corpus.readers.formats import read_file
from tokmill.corpus.readers.records import Broken, Records, UnreadableError, from_record, to_utf8
from tokmill.corpus.readers.settings import MAX_SIZE, Reading
from tokmill.corpus.sources.locate import Surroundings, locate
from tokmill.corpus.sources.settings import Source

# Strings in any iterable, an Arrow column or table, a datasets.Dataset, or a pathlib.Path
TextsLike = Iterable[Any] | os.PathLike[str]

READING = [
    name for name in (*Reading.model_fields, "exclude") if name not in ("sample", "shard_size")
]
DATASET_ROWS = 10_000  # taken from a Dataset at a time


def as_batches(texts: TextsLike, source: Source) -> Iterator[Texts]:
    """`source` says how to read files and records. A missing value is an empty text."""
    _check_kind(texts)
    if isinstance(texts, os.PathLike):
        return _from_files(source.model_copy(update={"path": os.fspath(texts)}))
    reading = source.reading
    if "max_document_size" not in source.model_fields_set:  # it is in memory already
        reading = reading.model_copy(update={"max_document_size": MAX_SIZE})
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return _from_table(pa.table({reading.field or "text": texts}), reading)
    if isinstance(texts, pa.Table | pa.RecordBatch):
        return _from_table(pa.table(texts), reading)
    if _is_a(texts, "datasets", "Dataset"):
        tables = texts.with_format("arrow").iter(DATASET_ROWS)  # type: ignore[attr-defined]
        return (
            batch
            for index, table in enumerate(tables)
            for batch in _from_table(table, reading, index * DATASET_ROWS)
        )
    return _batched([("texts[{}]", _from_items(texts, reading))], reading)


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


def _from_items(items: Iterable[Any], reading: Reading) -> Records:
    for index, item in enumerate(items):
        if item is None or isinstance(item, str):
            yield index, item or ""
        elif isinstance(item, Mapping):
            yield index, from_record(dict(item), reading)
        else:
            advice = "decode it first" if isinstance(item, bytes) else "give strings"
            raise TypeError(f"texts[{index}] is of type {type(item).__name__}; {advice}")


def _from_table(table: pa.Table, reading: Reading, first_row: int = 0) -> Iterator[Texts]:
    name = reading.field or "text"
    if name in table.column_names and table[name].type in (pa.string(), pa.large_string()):
        others = reading.field is None and table.num_columns > 1  # may stand in for a missing text
        if not (others and table[name].null_count):
            for chunk in table[name].chunks:
                yield from _from_strings(chunk)
            return
    rows = read_batches(table.to_batches(), reading)
    records = ((first_row + row - 1, content) for row, content in rows)
    yield from _batched([("texts[{}]", records)], reading)


def _from_strings(column: pa.Array) -> Iterator[Texts]:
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


def _from_files(source: Source) -> Iterator[Texts]:
    def files() -> Iterator[tuple[str, Records]]:
        for file in locate(source, Surroundings()).files:
            with file.open() as stream:
                place = str(file).replace("{", "{{").replace("}", "}}") + ":{}"
                yield place, read_file(stream, file.name, source.reading)

    return _batched(files(), source.reading)


def _batched(parts: Iterable[tuple[str, Records]], reading: Reading) -> Iterator[Texts]:
    """Each part comes with the pattern by which messages name its records."""
    held: list[bytes] = []
    size, notes = 0, Counter[str]()
    for place, records in parts:
        try:
            for record, content in records:
                if isinstance(document := to_utf8(content, reading), Broken):
                    problem = f"{place.format(document.line or record)}: {document.reason}"
                    if reading.on_error == "fail":
                        raise TokmillError(problem)
                    notes["could not be read, and counted as empty"] += 1
                    held.append(b"")
                    continue
                notes["held half of a character, which became U+FFFD"] += document.repaired
                held.append(document.text)
                if (size := size + len(document.text) + 1) >= BATCH_BYTES:
                    yield Texts.from_bytes(held)
                    held, size = [], 0
        except UnreadableError as error:
            raise error.at(place.format("").removesuffix(":").removesuffix("[]")) from None
    if held:
        yield Texts.from_bytes(held)
    for what, count in (+notes).items():
        warnings.warn(f"{plural(count, 'text')} {what}", stacklevel=2)
