"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import train_bpe as stage
from tokmill.pipeline.output import Output
from tokmill.pipeline.train_bpe import Bpe

__all__ = ["Bpe", "train_bpe"]


def train_bpe(counts: Artifact[None], settings: Bpe, out: Output) -> str:
    return stage.train_bpe(counts.folder, settings, out)
