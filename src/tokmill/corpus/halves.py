"""A clean corpus's parallel text: each half has a row for a passage, and a column for a label."""

from typing import Literal

import pyarrow.parquet as pq

from tokmill.core.arrays import view_strings
from tokmill.core.files import fingerprint
from tokmill.core.manifest import Artifact, damaged
from tokmill.core.spans import Texts
from tokmill.corpus.shards import CleanFigures

Half = Literal["steering", "report"]
FILES: dict[Half, str] = {
    "steering": "parallel/steering.parquet",
    "report": "parallel/report.parquet",
}


def read_parallel(corpus: Artifact[CleanFigures], half: Half) -> dict[str, Texts]:
    """By label; empty if the corpus has no parallel text."""
    if not corpus.figures.parallel:
        return {}
    path = corpus.folder / FILES[half]
    if not path.is_file() or fingerprint(path) != corpus.manifest.files[FILES[half]]:
        raise damaged(path)
    with pq.ParquetFile(str(path)) as file:
        table = file.read(use_threads=False)
    return {label: Texts.of(*view_strings(table[label])) for label in table.column_names}
