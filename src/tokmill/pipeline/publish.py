"""publish: the release folder, built offline. Only `tokmill publish` uploads it."""

from pathlib import Path

from tokmill.chunks.rows import ChunkFigures
from tokmill.convert import gguf
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural, size
from tokmill.models.families import read_model
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params
from tokmill.pipeline.script import run_stage
from tokmill.release.folder import write_release
from tokmill.release.listing import open_publishable
from tokmill.release.settings import Publish

__all__ = ["Params", "Publish", "build_release", "output", "run_stage"]


def build_release(artifact_folder: Path, settings: Publish, out: Output) -> str:
    artifact = open_publishable(artifact_folder, settings)
    release = write_release(out.folder, artifact, settings)
    if isinstance(artifact.figures, ChunkFigures) and (
        spare := artifact.figures.train.spare_tokens
    ):
        out.warn(
            f"the release also holds {plural(spare, 'token')} of the corpus that no row has, since "
            "indexed stores whole shards; to publish the rows alone, use format: npy"
        )
    length = sum(each.size for each in release.files.values())
    left_out = "".join(f"; no {kind} file: {why}" for kind, why in (release.left_out or {}).items())
    out.warn(*(each for found in (release.differences or {}).values() for each in found))
    # What is installed here must not change a release, so this is only a warning.
    if gguf.FILE in release.files and gguf.is_exact(model := read_model(out.folder)):
        try:
            if gguf.llama_agrees(out.folder / gguf.FILE, model) is False:
                out.warn(f"{gguf.READER} gave other ids on a sample; try a newer llama.cpp")
        except TokmillError as error:
            out.warn(str(error))
    return (
        f"{out.label}: {plural(len(release.files) + 2, 'file')} ({size(length)}) for "
        f"{settings.repo}, not uploaded{left_out}"
    )
