"""A shim for the stage scripts of release 0.1: see pipeline/count.py."""

from tokmill.core.manifest import Artifact
from tokmill.pipeline import count as stage
from tokmill.pipeline.output import Output
from tokmill.words.rules import WordRules
from tokmill.words.settings import Words

DEFAULTS = stage.DEFAULTS


def count(corpus: Artifact[None], words: Words, default: WordRules, out: Output) -> str:
    return stage.count(corpus.folder, words, default, out)
