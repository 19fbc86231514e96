"""train_wordpiece: a WordPiece model, from its word counts."""

from pathlib import Path

from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures, read_counts
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, save_model
from tokmill.train.merge.wordpiece import PREFIX, WordPieceTraining, learn_wordpiece

__all__ = ["Params", "WordPieceEntry", "output", "run_stage", "train_wordpiece"]


class WordPieceEntry(WordPieceTraining, FromWords):
    """A WordPiece model, as for BERT."""


def train_wordpiece(counts_folder: Path, settings: WordPieceEntry, out: Output) -> str:
    counts = open_artifact(counts_folder, CountFigures)
    with in_params(f"wordpiece.{out.name}"):
        trained = learn_wordpiece(read_counts(counts), settings, out.progress)
    characters = sum(len(text.removeprefix(PREFIX)) == 1 for text in trained.model.ids)
    return (
        f"{save_model(trained, settings, [counts], out)}, {characters:,} of them single characters"
    )
