"""A shim for the stage scripts of release 0.1: see pipeline/post_configure.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import post_configure as stage
from tokmill.pipeline.output import Output
from tokmill.pipeline.post_configure import TokenizerEntry as Tokenizer

__all__ = ["Tokenizer", "post_configure"]


def post_configure(model: Artifact[None], settings: Tokenizer, out: Output) -> str:
    return stage.post_configure(model.folder, settings, out)
