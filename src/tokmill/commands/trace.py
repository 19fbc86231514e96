"""tokmill trace: from a row of chunks back to the user's files and records."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tokmill.chunks.rows import ChunkFigures
from tokmill.commands.show import find_built
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural
from tokmill.core.work.manifest import Artifact, open_artifact
from tokmill.documents.columns import from_column
from tokmill.documents.figures import CleanFigures
from tokmill.documents.shards import Shard, find_documents, shards_of


def _segments(chunks: Artifact[ChunkFigures], split: str, row: int) -> Array:
    figures = chunks.figures.splits[split]
    for shard in figures.shards:
        if row >= shard.rows:
            row -= shard.rows
            continue
        path = chunks.folder / "segments" / f"{Path(shard.file).stem}.npy"
        if not path.is_file():
            raise TokmillError(f"{chunks.folder}: it does not say where documents lie; run make")
        segments: Array = np.load(path)
        return segments[segments["row"] == row]  # type: ignore[no-any-return]
    raise TokmillError(
        f"{chunks.folder}: {split} has {plural(figures.rows, 'row')}, numbered from 0"
    )


def _corpus(chunks: Artifact[ChunkFigures], split: str) -> list[Shard]:
    label = f"clean/{chunks.manifest.settings['corpus']}"
    corpus = open_artifact(chunks.folder.parents[1] / label, CleanFigures)
    if corpus.manifest.lineage[label] != chunks.manifest.upstream[label]:
        raise TokmillError(f"{corpus.folder} has changed since {chunks.label} was built; run make")
    return shards_of(corpus, split)


def trace(target: str, rows: range, split: str) -> Iterator[str]:
    if not open_artifact(folder := find_built(target)).label.startswith("chunks/"):
        raise TokmillError(f"{target} holds no rows; give chunks/NAME")
    chunks = open_artifact(folder, ChunkFigures)
    shards, total = _corpus(chunks, split), chunks.figures.splits[split].rows
    unit = "tokens" if chunks.figures.dtype else "bytes"
    for row in range(rows.start, max(rows.start + 1, min(rows.stop, total))):
        segments = _segments(chunks, split, row)
        yield f"row {row:,} of {total:,}: {plural(len(set(segments['document'])), 'document')}"
        found = find_documents(shards, segments["document"].tolist())
        for _, column, length, _, number in segments.tolist():
            shard, documents = found[number]
            source, file, record = documents.origin(0)
            place = f"{file}:{record}" if file else "origin unknown until it is fetched again"
            kept = {
                name: from_column(documents.values(name), kind)[0]
                for name, kind in shard.columns.items()
            }
            kept = {name: value for name, value in kept.items() if value is not None}
            fields = f"  {json.dumps(kept, ensure_ascii=False)}" if kept else ""
            yield f"  {unit} {column}:{column + length}  {source}  {place}{fields}"
