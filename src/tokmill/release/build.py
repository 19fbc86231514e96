"""A shim for the stage scripts of release 0.1: see pipeline/publish.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import publish as stage
from tokmill.pipeline.output import Output

__all__ = ["build_release"]


def build_release(artifact: Artifact[None], settings: stage.Publish, out: Output) -> str:
    return stage.build_release(artifact.folder, settings, out)
