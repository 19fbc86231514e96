"""train_wordpiece: a WordPiece model, from its word counts."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import Alike, save_model, train
from tokmill.train.merge.wordpiece import PREFIX, WordPieceTraining, learn_wordpiece

__all__ = ["Params", "WordPieceEntry", "output", "run_stage", "train_wordpiece"]


class WordPieceEntry(WordPieceTraining, Alike):
    """A WordPiece model, as for BERT."""

    @model_validator(mode="after")
    def _has_unknown(self) -> Self:
        """With `like`, the other tokenizer brings it."""
        return self if self.like else super()._has_unknown()  # type: ignore[operator]


def train_wordpiece(counts_folder: Path, settings: WordPieceEntry, out: Output) -> str:
    counts = open_artifact(counts_folder, CountFigures)
    with in_params(f"wordpiece.{out.name}"):
        trained, like = train(learn_wordpiece, counts, settings, settings.like, out)
    characters = sum(len(text.removeprefix(PREFIX)) == 1 for text in trained.model.ids)
    line = save_model(trained, settings, [counts], out, like)
    return f"{line}, {characters:,} of them single characters"
