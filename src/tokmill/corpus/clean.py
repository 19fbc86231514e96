"""A shim for the stage scripts of release 0.1: see pipeline/clean.py."""

from tokmill.core.manifest import Artifact
from tokmill.corpus.judge import Clean
from tokmill.pipeline import clean as stage
from tokmill.pipeline.output import Output

__all__ = ["clean"]


def clean(raw: Artifact[None], settings: Clean, out: Output) -> str:
    return stage.clean(raw.folder, settings, out)
