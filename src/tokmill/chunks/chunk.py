"""A shim for the stage scripts of release 0.1: see pipeline/chunk.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import chunk as stage
from tokmill.pipeline.output import Output

__all__ = ["chunk"]


def chunk(
    corpus: Artifact[None], tokenizer: Artifact[None], settings: stage.Chunks, out: Output
) -> str:
    return stage.chunk(corpus.folder, tokenizer.folder, settings, out)
