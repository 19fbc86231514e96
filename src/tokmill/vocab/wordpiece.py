"""A shim for the stage scripts of release 0.1: see pipeline/train_wordpiece.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import train_wordpiece as stage
from tokmill.pipeline.output import Output
from tokmill.pipeline.train_wordpiece import WordPieceEntry as WordPiece

__all__ = ["WordPiece", "train_wordpiece"]


def train_wordpiece(counts: Artifact[None], settings: WordPiece, out: Output) -> str:
    return stage.train_wordpiece(counts.folder, settings, out)
