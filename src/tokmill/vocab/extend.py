"""A shim for the stage scripts of release 0.1: see pipeline/extend_bpe.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import extend_bpe as stage
from tokmill.pipeline.extend_bpe import ExtendEntry as Extend
from tokmill.pipeline.output import Output

__all__ = ["Extend", "extend_bpe"]


def extend_bpe(base: Artifact[None], counts: Artifact[None], settings: Extend, out: Output) -> str:
    return stage.extend_bpe(base.folder, counts.folder, settings, out)
