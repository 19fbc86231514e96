"""Documents on disk: the Parquet shards that fetch and clean write, and parallel text.

A raw shard does not hold its source's name, so that renaming a source reads no file again. It has a
`source` column only with `source_field`, and an empty label there stands for that name.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from tokmill.core.arrays import Array, view_strings
from tokmill.core.files import fingerprint, replacing
from tokmill.core.spans import Texts, text_batches
from tokmill.core.work.manifest import Artifact, damaged
from tokmill.documents.columns import FILE, FROZEN, RECORD, SOURCE, TEXT, Kind
from tokmill.documents.documents import Documents, Origin
from tokmill.documents.figures import Amount, CleanFigures, RawFigures

SPLITS = ("train", "heldout")
ASIDE = {"avoid": "benchmark", "parallel": "parallel"}  # by `use`: why its rows are dropped
GROUP_BYTES = 4_000_000  # of text in a row group, which readers take one at a time
DROPPED = "dropped"  # how the files start that list all that clean drops
DROPPED_COLUMNS = [SOURCE, "file", "record", "reason", "evidence"]
EXAMPLES_FILE = "examples.jsonl"  # beside clean shards: a few rows for each repair and reason


@dataclass(frozen=True)
class Shard:
    path: Path = field(compare=False)
    hash: str
    source: str
    amount: Amount
    lines_before: int
    labels: dict[str, Amount] | None
    columns: dict[str, Kind]
    use: str | None  # its source's, unless that is for training

    @property
    def is_heldout(self) -> bool:
        return self.use == "heldout"

    @property
    def is_frozen(self) -> bool:
        return self.is_heldout and FROZEN in self.columns

    @property
    def is_aside(self) -> bool:
        """Whether its rows are for neither split."""
        return self.use in ASIDE

    @property
    def by_label(self) -> dict[str, Amount]:
        return self.labels or {self.source: self.amount}

    def documents(self) -> Iterator[Documents]:
        """A row group at a time."""
        for table in self._groups(None):
            documents = Documents(table).with_defaults({SOURCE: self.source, FILE: ""})
            if "" in self.by_label:
                labels = [label or self.source for label in documents.values(SOURCE)]
                documents = documents.with_values(SOURCE, labels)
            yield documents.with_records_after(self.lines_before)

    def texts_by_label(self) -> Iterator[tuple[str, Texts]]:
        """Of a clean shard. All of one label come together, so it is held in memory."""
        if len(self.by_label) == 1:
            yield from ((label, texts) for label in self.by_label for texts in self.texts())
            return
        groups = [Documents(table) for table in self._groups([TEXT, SOURCE])]
        for label in self.by_label:
            for documents in groups:
                names, places = documents.labels
                if label in names:
                    chosen = documents.select(places == names.index(label)).table[TEXT]
                    yield from ((label, each) for each in text_batches(*view_strings(chosen)))

    def label_numbers(self) -> Array:
        """Of a clean shard: each row's label, as its place in `by_label`."""
        numbers = {label: index for index, label in enumerate(self.by_label)}
        groups = (Documents(table).labels for table in self._groups([SOURCE]))
        return np.concatenate([np.array([*map(numbers.get, names)])[at] for names, at in groups])

    def origin_of(self, start: str) -> Origin | str:
        return first_origin([self], start)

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
            each.labels,
            each.columns or {},
            each.use,
        )
        for each in corpus.figures.shards
        if each.file.startswith(f"{prefix}-")
    ]


def open_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    is_list = schema.names == DROPPED_COLUMNS  # a shard's kept columns may have those names too
    return pq.ParquetWriter(
        str(path),
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[SOURCE, "file", "reason"] if is_list else [SOURCE, FILE],
        column_encoding={"record" if is_list else RECORD: "DELTA_BINARY_PACKED"},
        write_statistics=False,
        data_page_size=GROUP_BYTES,  # fewer pages are a tenth quicker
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


def find_documents(shards: list[Shard], numbers: list[int]) -> dict[int, tuple[Shard, Documents]]:
    """Some documents of a split, by their numbers there: each alone in a batch, with its shard."""
    found, start, wanted = {}, 0, sorted(set(numbers))

    def between(first: int, stop: int) -> list[int]:
        return wanted[bisect_left(wanted, first) : bisect_left(wanted, stop)]

    for shard in shards:
        first, start = start, start + shard.amount.documents
        for documents in shard.documents() if between(first, start) else ():
            for number in between(first, first + len(documents)):
                found[number] = shard, documents.select(np.arange(len(documents)) == number - first)
            first += len(documents)
    return found


def first_origin(shards: list[Shard], start: str) -> Origin | str:
    """For a message: where the first document lies that starts so."""
    wanted = start.encode()[:1000].removesuffix(b"\n")  # which may be a separator
    every = (each for shard in shards for documents in shard.documents() for each in documents)
    found = (each.origin for each in every if each.content[: len(wanted)] == wanted)
    return next(found, "a document")


Half = Literal["steering", "report"]
PARALLEL_FILES: dict[Half, str] = {
    "steering": "parallel/steering.parquet",
    "report": "parallel/report.parquet",
}


def read_parallel(corpus: Artifact[CleanFigures], half: Half) -> dict[str, Texts]:
    """By label; empty if the corpus has no parallel text."""
    if not corpus.figures.parallel:
        return {}
    path = corpus.folder / PARALLEL_FILES[half]
    if not path.is_file() or fingerprint(path) != corpus.manifest.files[PARALLEL_FILES[half]]:
        raise damaged(path)
    with pq.ParquetFile(str(path)) as file:
        table = file.read(use_threads=False)
    return {label: Texts.of(*view_strings(table[label])) for label in table.column_names}
