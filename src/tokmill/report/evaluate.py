"""A shim for the stage scripts of release 0.1: see pipeline/evaluate.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import evaluate as stage
from tokmill.pipeline.output import Output


def evaluate(
    corpus: Artifact[None], tokenizers: list[Artifact[None]], settings: stage.Evaluate, out: Output
) -> stage.Verdict:
    return stage.evaluate(corpus.folder, [each.folder for each in tokenizers], settings, out)
