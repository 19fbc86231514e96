"""Parquet and Arrow. Only the wanted columns are read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.core.errors import first_line
from tokmill.corpus.readers.records import (
    Broken,
    Records,
    UnreadableError,
    from_record,
    match_name,
    no_field,
    wanted_fields,
)
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import Opened, seekable

BATCH_BYTES = 8_000_000


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise UnreadableError(
            f"not a whole {kind} file ({first_line(error)}); fetch it again, or correct format"
        ) from None


def _columns(schema: pa.Schema, reading: Reading) -> list[list[str]]:
    """The paths of the wanted fields, through structs."""
    paths = []
    for field in wanted_fields(reading):
        parts = [field] if match_name(field, schema.names) else field.split(".")
        path, level = [], schema
        for part in parts:
            if (name := match_name(part, [each.name for each in level])) is None:
                break
            path.append(name)
            level = level.field(name).type
            if not pa.types.is_struct(level):
                break
        if path:
            paths.append(path)
    if not paths:
        raise UnreadableError(no_field(reading, schema.names))
    holds_messages = any(pa.types.is_nested(schema.field(path[0]).type) for path in paths)
    if holds_messages and "tools" in schema.names:
        paths.append(["tools"])
    return paths


def _records(batches: Iterator[pa.RecordBatch], reading: Reading, row: int) -> Records:
    for batch in batches:
        try:
            records: list[Any] = batch.to_pylist()
        except UnicodeDecodeError:
            records = [_one_record(batch.slice(index, 1)) for index in range(len(batch))]
        for record in records:
            row += 1
            yield row, record if isinstance(record, Broken) else from_record(record, reading)


def _one_record(batch: pa.RecordBatch) -> Any:
    try:
        return batch.to_pylist()[0]
    except UnicodeDecodeError as error:
        return Broken("not valid UTF-8; mend it", error.object)


def read_parquet(file: Opened, reading: Reading) -> Records:
    with seekable(file.stream) as stream:
        yield from read_row_groups(stream, reading, None)


def read_row_groups(stream: IO[bytes], reading: Reading, groups: range | None) -> Records:
    with decoding("Parquet"):
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        columns = [".".join(path) for path in _columns(file.schema_arrow, reading)]
        groups = range(file.num_row_groups) if groups is None else groups
        row = sum(file.metadata.row_group(index).num_rows for index in range(groups.start))
        for index in groups:
            group = file.metadata.row_group(index)
            # Encoded sizes understate repeated text, hence the cap on rows.
            rows = min(4096, max(1, BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)))
            batches = file.iter_batches(rows, [index], columns, use_threads=False)
            yield from _records(batches, reading, row)
            row += group.num_rows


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
        yield from read_batches(arrow_batches(stream), reading)


def read_batches(batches: Iterable[pa.RecordBatch], reading: Reading) -> Records:
    def slices() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            batch = batch.select([path[0] for path in _columns(batch.schema, reading)])
            for start in range(0, len(batch), 1024):
                yield batch.slice(start, 1024)

    return _records(slices(), reading, 0)
