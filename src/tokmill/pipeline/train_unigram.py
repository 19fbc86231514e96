"""train_unigram: a Unigram model, from its word counts."""

from pathlib import Path

from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import Alike, save_model, train
from tokmill.train.settings import UnigramTraining
from tokmill.train.unigram.learn import learn_unigram

__all__ = ["Params", "UnigramEntry", "output", "run_stage", "train_unigram"]


class UnigramEntry(UnigramTraining, Alike):
    """A Unigram model, as for T5 and XLM-R."""


def train_unigram(counts_folder: Path, settings: UnigramEntry, out: Output) -> str:
    counts = open_artifact(counts_folder, CountFigures)
    with in_params(f"unigram.{out.name}"):
        trained, like = train(learn_unigram, counts, settings, settings.like, out)
    characters = sum(len(text) == 1 for text in trained.model.ids)
    line = save_model(trained, settings, [counts], out, like)
    return f"{line}, {characters:,} of them single characters"
