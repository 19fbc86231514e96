"""train_bpe: a BPE model, from its word counts."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from tokmill.core.phrases import plural
from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import Alike, save_model, train
from tokmill.train.merge.bpe import learn_bpe
from tokmill.train.settings import BpeTraining

__all__ = ["BpeEntry", "Params", "output", "run_stage", "train_bpe"]


class BpeEntry(BpeTraining, Alike):
    """A BPE model, over bytes or over characters."""

    @model_validator(mode="after")
    def _needs_unknown(self) -> Self:
        if self.unk_token and not self.unknown:
            raise ValueError("unk_token is for alphabet: characters; set it under tokenizers")
        return self


def train_bpe(counts_folder: Path, settings: BpeEntry, out: Output) -> str:
    counts = open_artifact(counts_folder, CountFigures)
    with in_params(f"bpe.{out.name}"):
        trained, like = train(learn_bpe, counts, settings, settings.like, out)
    line = save_model(trained, settings, [counts], out, like)
    return f"{line} and {plural(trained.figures.merges or 0, 'merge')}"
