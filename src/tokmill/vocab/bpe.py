"""A shim for the stage scripts of release 0.1: see pipeline/train_bpe.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import train_bpe as stage
from tokmill.pipeline.output import Output
from tokmill.pipeline.train_bpe import BpeEntry as Bpe

__all__ = ["Bpe", "train_bpe"]


def train_bpe(counts: Artifact[None], settings: Bpe, out: Output) -> str:
    return stage.train_bpe(counts.folder, settings, out)
