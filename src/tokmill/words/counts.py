"""The counts artifact: Parquet files with the columns `word` and `count`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokmill.core.arrays import Array, view_numbers, view_strings
from tokmill.core.manifest import Artifact, verify
from tokmill.words.pipeline import Pipeline
from tokmill.words.spans import Spans

SCHEMA = pa.schema([("word", pa.string()), ("count", pa.int64())])


class WordCounts(NamedTuple):
    words: Spans  # end to end
    counts: Array


def pipeline_of(counts: Artifact) -> Pipeline:
    return Pipeline.of(counts.manifest)


def read_counts(counts: Artifact) -> Iterator[WordCounts]:
    """The words a row group at a time."""
    verify(counts)
    for name in counts.manifest["files"]:
        with pq.ParquetFile(str(counts.folder / name)) as file:
            for index in range(file.num_row_groups):
                table = file.read_row_group(index, use_threads=False)
                words = Spans.of(*view_strings(table["word"]))
                yield WordCounts(words, view_numbers(table["count"], np.int64))
