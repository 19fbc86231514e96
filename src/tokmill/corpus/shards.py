"""Parquet shards of documents, as fetch and clean write them and every later stage reads them.

Columns: `text`; in clean shards `source`; and where a corpus has conversations, `messages` and
`tools`, as JSON text that is empty for a plain document.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from tokmill.core.arrays import batches, view_strings
from tokmill.core.files import replacing
from tokmill.core.manifest import Artifact, damaged

SPLITS = ("train", "heldout")
GROUP_BYTES = 4_000_000  # of text in a row group, which readers take one at a time
CONVERSATION = ("messages", "tools")
EXAMPLES_FILE = "examples.jsonl"  # beside clean shards: a few rows for each repair and reason


class Shard(NamedTuple):
    path: Path
    hash: str
    source: str
    documents: int
    size: int  # bytes of text
    conversations: int

    def open(self) -> pq.ParquetFile:
        """Stops if the file is not the one that the manifest lists."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise damaged(self.path) from None
        if xxhash.xxh3_128_hexdigest(content) != self.hash:
            raise damaged(self.path)
        return pq.ParquetFile(pa.BufferReader(content))

    def groups(self, columns: Sequence[str] | None = ("text",)) -> Iterator[pa.Table]:
        file = self.open()
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, columns and list(columns), use_threads=False)


def shards_of(corpus: Artifact, prefix: str) -> list[Shard]:
    """The shards named `prefix-*`, in order."""
    return [
        Shard(
            (corpus.folder / each["file"]).absolute(),
            corpus.manifest["files"][each["file"]]["hash"],
            each["source"],
            each["documents"],
            each["bytes"],
            each["conversations"],
        )
        for each in corpus.manifest["shards"]
        if each["file"].startswith(f"{prefix}-")
    ]


def open_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        str(path),
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=["source"],
        write_statistics=False,
        write_batch_size=64,  # a page ends only between batches, and must stay under 2 GB
        store_schema=False,
    )


def write_shard(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft, open_writer(draft, table.schema) as writer:
        for start, stop in batches(view_strings(table["text"])[1], GROUP_BYTES):
            writer.write_table(table.slice(start, stop - start))


def content_draw(text: bytes | memoryview, purpose: str) -> float:
    """A number in [0, 1) that depends on the text alone; each purpose draws independently."""
    seed = {"holdout": 1, "source": 2, "words": 3}[purpose]
    return (xxhash.xxh3_64_intdigest(text, seed) >> 11) / 2**53
