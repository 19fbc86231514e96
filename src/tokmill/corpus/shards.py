"""Documents on disk: the Parquet shards that fetch and clean write, and their manifests' figures.

A raw shard has no `source` column, so that renaming a source reads no file again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from tokmill.core.arrays import view_strings
from tokmill.core.files import replacing
from tokmill.core.manifest import Artifact, damaged
from tokmill.core.spans import Texts, text_batches
from tokmill.corpus.documents import FILE, RECORD, SOURCE, TEXT, Documents

SPLITS = ("train", "heldout")
GROUP_BYTES = 4_000_000  # of text in a row group, which readers take one at a time
EXAMPLES_FILE = "examples.jsonl"  # beside clean shards: a few rows for each repair and reason


@dataclass(frozen=True)
class Amount:
    documents: int = 0
    bytes: int = 0  # of text
    conversations: int = 0


@dataclass(frozen=True, kw_only=True)
class ShardEntry(Amount):
    file: str
    source: str
    # A large JSONL file is read in parts at once, each of which numbers its lines from 1.
    lines_before: int | None = None


@dataclass(frozen=True)
class Fetched:
    """read = kept + dropped"""

    read: int = 0
    kept: int = 0
    bytes: int = 0
    repaired: int = 0  # documents that held half a character
    dropped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RawFigures(Fetched):
    by_source: dict[str, Fetched]
    shards: list[ShardEntry]


@dataclass(frozen=True)
class Cleaned:
    """From the files on: read = kept + dropped, and kept = train + heldout."""

    read: int
    kept: int
    dropped: dict[str, int]
    repaired: dict[str, int]
    train: Amount
    heldout: Amount


@dataclass(frozen=True)
class CleanFigures(Cleaned):
    by_source: dict[str, Cleaned]
    shards: list[ShardEntry]


@dataclass(frozen=True)
class Shard:
    path: Path = field(compare=False)
    hash: str
    source: str
    amount: Amount
    lines_before: int

    def documents(self) -> Iterator[Documents]:
        """A row group at a time."""
        for table in self._groups(None):
            documents = Documents(table).with_defaults({SOURCE: self.source, FILE: ""})
            yield documents.with_records_after(self.lines_before)

    def texts(self) -> Iterator[Texts]:
        """The text alone, in batches for the kernels."""
        for table in self._groups([TEXT]):
            yield from text_batches(*view_strings(table[TEXT]))

    def _groups(self, columns: list[str] | None) -> Iterator[pa.Table]:
        """Stops if the file is not the one that the manifest lists."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise damaged(self.path) from None
        if xxhash.xxh3_128_hexdigest(content) != self.hash:
            raise damaged(self.path)
        file = pq.ParquetFile(pa.BufferReader(content))
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, columns, use_threads=False)


def shards_of(corpus: Artifact[RawFigures] | Artifact[CleanFigures], prefix: str) -> list[Shard]:
    """The shards named `prefix-*`, in order."""
    return [
        Shard(
            (corpus.folder / each.file).absolute(),
            corpus.manifest.files[each.file].hash,
            each.source,
            Amount(each.documents, each.bytes, each.conversations),
            each.lines_before or 0,
        )
        for each in corpus.figures.shards
        if each.file.startswith(f"{prefix}-")
    ]


def open_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        str(path),
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[SOURCE, FILE],
        column_encoding={RECORD: "DELTA_BINARY_PACKED"},
        write_statistics=False,
        write_batch_size=64,  # a page ends only between batches, and must stay under 2 GB
        store_schema=False,
    )


def write_shard(path: Path, documents: Documents) -> None:
    with replacing(path) as draft, open_writer(draft, documents.table.schema) as writer:
        for group in documents.batches(GROUP_BYTES):
            writer.write_table(group.table)


def holds(path: Path, documents: Documents) -> bool:
    """Whether a file is a whole shard with exactly these documents."""
    try:
        with pq.ParquetFile(str(path)) as file:
            return bool(file.read(use_threads=False).equals(documents.table))
    except (OSError, pa.ArrowException):
        return False
