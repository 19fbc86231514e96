"""From the documents of some chunks back to the files and records that they came from."""

from pathlib import Path

from tokmill.chunks.rows import ChunkFigures
from tokmill.chunks.stored import BRING_BACK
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
