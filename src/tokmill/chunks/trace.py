"""From rows of chunks back to their files and records, and from a document on to its rows."""

from pathlib import Path

import numpy as np

from tokmill.chunks.formats import npy
from tokmill.chunks.indexed import block_file
from tokmill.chunks.rows import SEQUENCE, ChunkFigures, RowFile
from tokmill.chunks.stored import BRING_BACK, Build
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError
from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST, Artifact, open_artifact
from tokmill.documents.columns import from_column
from tokmill.documents.documents import Origin
from tokmill.documents.figures import CleanFigures
from tokmill.documents.shards import find_documents, shards_of


def _corpus(chunks: Artifact[ChunkFigures]) -> Artifact[CleanFigures]:
    """It lies beside the chunks; or for a copy of those, in the project that we are in."""
    label = f"clean/{chunks.manifest.settings['corpus']}"
    homes = [*chunks.folder.absolute().parents[1:2], Path("data")]
    found = [
        open_artifact(x / label, CleanFigures) for x in homes if (x / label / MANIFEST).is_file()
    ]
    for corpus in found:
        if corpus.manifest.lineage[label] == chunks.manifest.upstream[label]:
            return corpus
    if found:
        raise TokmillError(
            f"{found[0].folder} has changed since {chunks.label} was built. To trace these rows, "
            f"bring their build back: {BRING_BACK}; for new ones, run make"
        )
    raise TokmillError(f"tracing needs data/{label}; run this in the project, after dvc pull there")


def origins(
    chunks: Artifact[ChunkFigures], split: str, numbers: list[int]
) -> dict[int, tuple[Origin, Json]]:
    """By document number: its origin, and those of its kept fields that have a value."""
    found = {}
    for number, (shard, one) in find_documents(shards_of(_corpus(chunks), split), numbers).items():
        kept = {
            name: from_column(one.values(name), kind)[0] for name, kind in shard.columns.items()
        }
        found[number] = one.origin(0), {k: v for k, v in kept.items() if v is not None}
    return found


def _written(build: Build, shard: RowFile, number: int) -> Array:
    segments = npy.view(build.content(f"segments/{Path(shard.file).stem}.npy"))
    rows: Array = segments["row"][segments["document"] == number]
    return rows


def _indexed(build: Build, shard: RowFile, number: int) -> Array:
    """See indexed.py for the layout."""
    before = [each for each in build.figures.blocks or () if each.first_document <= number]
    if not (block := max(before, key=lambda each: each.first_document, default=None)):
        return np.empty(0, np.int64)
    content = build.content(block_file("sequences", build.split, block.number))
    sequences, index = (
        np.frombuffer(content, SEQUENCE),
        np.frombuffer(build.content(shard.file), "<u4"),
    )
    firsts, (blocks, positions, _) = index[1 : index[0] + 2], index[index[0] + 2 :].reshape(-1, 3).T
    segments = np.flatnonzero(blocks == block.number)
    documents = sequences["number"][sequences["end"].searchsorted(positions[segments], "right")]
    own = segments[documents == number - block.first_document]
    rows: Array = firsts.searchsorted(own, "right") - 1
    return rows


def rows_with(folder: Path, split: str, number: int) -> list[int]:
    """The rows that hold some of a document, given its number in its split of the corpus."""
    build, found, start = Build(folder, split), list[int](), 0
    among = _written if build.figures.blocks is None else _indexed
    for shard in build.figures.shards:
        found += (start + row for row in np.unique(among(build, shard, number)).tolist())
        start += shard.rows
    return found
