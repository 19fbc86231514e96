"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import chunk as stage
from tokmill.pipeline.output import Output

__all__ = ["chunk"]


def chunk(
    corpus: Artifact[None], tokenizer: Artifact[None], settings: stage.Chunks, out: Output
) -> str:
    return stage.chunk(corpus.folder, tokenizer.folder, settings, out)
