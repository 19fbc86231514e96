"""Parquet and Arrow. Only the wanted columns are read, and a row has the values of its JSON.

A struct holds the keys of all rows, so it has nulls that nobody wrote: `{"port": "Brest"}` comes
back with `"zone": null` if another call has a zone. And `datasets` stores uneven values as JSON.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.core.arrays import view_strings
from tokmill.core.errors import first_line, raise_if_exhausted
from tokmill.fetch.readers.conversations import LISTS
from tokmill.fetch.readers.fields import from_record, needed, no_field, table_notes
from tokmill.fetch.readers.lookup import match_name
from tokmill.fetch.readers.records import Broken, Records, UnreadableError
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened, seekable

Convert = Callable[[Any], Any]


def converter(schema: pa.Schema) -> Convert:
    """For the rows of `to_pylist`. Nulls stay in a row's own fields, and in a message's."""
    steps = {
        field.name: step
        for field in schema
        if (step := _for_type(field.type, 0 if field.name.lower() in ("tools", "functions") else 1))
    }
    return lambda row: _converted(row, steps) if steps else row


def _converted(value: dict[str, Any], steps: dict[str, Convert]) -> dict[str, Any]:
    return value | {key: step(value[key]) for key, step in steps.items() if value[key] is not None}


def _for_type(kind: pa.DataType, spared: int, in_list: bool = False) -> Convert | None:
    """None if nothing is to be done. So many levels of structs in lists are `spared`."""
    if getattr(kind, "extension_name", "") == "arrow.json":
        return _json
    if pa.types.is_map(kind):
        inner = _for_type(kind.item_type, 0, True) or (lambda value: value)
        return lambda pairs: {
            str(key): None if each is None else inner(each) for key, each in pairs
        }
    if pa.types.is_struct(kind):
        below = max(0, spared - 1) if in_list else spared
        steps = {each.name: step for each in kind if (step := _for_type(each.type, below, in_list))}
        if spared:
            return (lambda value: _converted(value, steps)) if steps else None
        return lambda value: {k: v for k, v in _converted(value, steps).items() if v is not None}
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if is_list and (item := _for_type(kind.value_type, spared, True)):
        return lambda items: [None if each is None else item(each) for each in items]
    return None


def _json(text: str) -> Any:
    """`datasets` leaves a plain string as it is."""
    try:
        return json.loads(text)
    except ValueError:
        return text


BATCH_BYTES = 8_000_000  # as a rule
WORST_BATCH_BYTES = 100_000_000  # if every row repeats the longest entry of a dictionary
MIN_DELTA_ROWS = 8  # in a batch, since fewer are slow
BUFFERED = {"buffer_size": 1 << 20, "pre_buffer": False}


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise_if_exhausted(error)
        raise UnreadableError(
            f"not a whole {kind} file ({first_line(error)}); fetch it again, or correct format"
        ) from None


def _path(schema: pa.Schema, field: str) -> list[str]:
    """Where a field lies, as far as that leads through structs; empty if it is not there."""
    path, level = [], schema
    for part in [field] if match_name(field, schema.names) else field.split("."):
        if (name := match_name(part, [each.name for each in level])) is None:
            break
        path.append(name)
        level = level.field(name).type
        if not pa.types.is_struct(level):
            break
    return path


def _columns(schema: pa.Schema, reading: Reading) -> list[list[str]]:
    def may_be_messages(field: str) -> bool:
        path = _path(schema, field)
        return field.lower() in LISTS or bool(
            path and pa.types.is_nested(schema.field(path[0]).type)
        )

    wanted = needed(reading.text_only, schema.names, may_be_messages)
    if not any(_path(schema, field) for field in wanted):
        raise UnreadableError(no_field(reading, schema.names))
    return [path for field in wanted + reading.side_fields if (path := _path(schema, field))]


def _rows_that_fit(usual: int, sample: pa.RecordBatch | None, longest: int = 0) -> int:
    """How many rows to decode at once, given the stored bytes of a usual one.

    A dictionary stores a text once, however many rows hold it. `sample` has the dictionaries.
    """
    longest += sum(map(_longest_entry, sample.columns)) if sample else 0
    return max(1, min(4096, BATCH_BYTES // (usual + 1), WORST_BATCH_BYTES // (longest + 1)))


def _longest_entry(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        if column.dictionary.type not in (pa.string(), pa.binary()):
            return int(column.dictionary.nbytes)
        return int(np.diff(view_strings(column.dictionary)[1]).max(initial=0))
    if pa.types.is_struct(column.type):
        return sum(map(_longest_entry, column.flatten()))
    return _longest_entry(column.values) if hasattr(column, "values") else 0


def _partition(name: str) -> dict[str, Any]:
    """The fields that a file's folders stand for, as Hive, Spark and Arrow write them.

    >>> _partition("all/year=2024/site=a%2Fb/id=007/part-0.parquet")
    {'year': 2024, 'site': 'a/b', 'id': '007'}
    """
    fields: dict[str, Any] = {}
    for folder in name.split("/")[:-1]:
        key, is_field, value = map(unquote, folder.partition("="))
        if is_field and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
            fields[key] = int(value)
        elif is_field:
            fields[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
    return fields


def _records(batches: Iterator[pa.RecordBatch], reading: Reading, row: int, name: str) -> Records:
    keys = _partition(name)
    for batch in batches:
        try:
            records: list[Any] = batch.to_pylist()
        except UnicodeDecodeError:
            records = [_one_record(batch.slice(index, 1)) for index in range(len(batch))]
        convert = converter(batch.schema)
        added = {
            key: value
            for key, value in keys.items()
            if any(match_name(field, [key]) for field in reading.side_fields)
            and not match_name(key, batch.schema.names)
        }
        for record in records:
            row += 1
            if added and not isinstance(record, Broken):
                record |= added
            yield (
                row,
                record if isinstance(record, Broken) else from_record(convert(record), reading),
            )


def _one_record(batch: pa.RecordBatch) -> Any:
    try:
        return batch.to_pylist()[0]
    except UnicodeDecodeError as error:
        return Broken("not valid UTF-8; mend it", error.object)


def read_parquet(file: Opened, reading: Reading) -> Records:
    with seekable(file.stream) as stream:
        yield from read_row_groups(stream, file.name, reading, None)


def read_row_groups(
    stream: IO[bytes], name: str, reading: Reading, groups: range | None
) -> Records:
    with decoding("Parquet"):
        file = pq.ParquetFile(stream, **BUFFERED)
        columns = [*dict.fromkeys(map(".".join, _columns(file.schema_arrow, reading)))]
        yield from table_notes(file.schema_arrow.names, reading)
        groups = range(file.num_row_groups) if groups is None else groups
        row = sum(file.metadata.row_group(index).num_rows for index in range(groups.start))
        for index in groups:
            rows = _batch_rows(stream, file.metadata, index, columns)
            batches = file.iter_batches(rows, [index], columns, use_threads=False)
            yield from _records(batches, reading, row, name)
            row += file.metadata.row_group(index).num_rows


def _batch_rows(
    stream: IO[bytes], metadata: pq.FileMetaData, index: int, columns: list[str]
) -> int:
    """For one row group. A dictionary, or the shared starts of a delta encoding, hide its size."""
    group, leaves, longest = metadata.row_group(index), [], 0
    within = tuple(f"{column}." for column in columns)
    for chunk in map(group.column, range(group.num_columns)):
        if not f"{chunk.path_in_schema}.".startswith(within):
            continue
        if {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}.isdisjoint(chunk.encodings):
            leaves.append(chunk.path_in_schema)  # Arrow cannot read those two as a dictionary
        elif "DELTA_BYTE_ARRAY" in chunk.encodings or chunk.has_dictionary_page:
            longest += chunk.total_uncompressed_size
    coded = pq.ParquetFile(stream, metadata=metadata, read_dictionary=leaves, **BUFFERED)
    first = next(coded.iter_batches(1, [index], columns, use_threads=False), None)
    usual = group.total_byte_size // (group.num_rows or 1)
    return _rows_that_fit(usual, first, min(longest, WORST_BATCH_BYTES // MIN_DELTA_ROWS - 1))


def arrow_batches(stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """The batches of either of Arrow's two file layouts."""
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    if is_file:
        file = pa.ipc.open_file(stream)
        return (file.get_batch(index) for index in range(file.num_record_batches))
    return (batch for batch in pa.ipc.open_stream(stream))


def read_arrow(file: Opened, reading: Reading) -> Records:
    with seekable(file.stream) as stream, decoding("Arrow"):
        yield from read_batches(arrow_batches(stream), reading, file.name)


def read_batches(batches: Iterable[pa.RecordBatch], reading: Reading, name: str = "") -> Records:
    row = 0
    for index, whole in enumerate(batches):
        if index == 0:
            yield from table_notes(whole.schema.names, reading)
        batch = whole.select([*dict.fromkeys(path[0] for path in _columns(whole.schema, reading))])
        rows = _rows_that_fit(batch.nbytes // (len(batch) or 1), batch)
        slices = (batch.slice(start, rows) for start in range(0, len(batch), rows))
        yield from _records(slices, reading, row, name)
        row += len(batch)
