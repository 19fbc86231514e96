"""trim: the tokens of a model that serve a corpus best, from its word counts."""

from pathlib import Path

from tokmill.core.work.manifest import open_artifact
from tokmill.models.families import read_model
from tokmill.models.old_ids import OLD_IDS, write_old_ids
from tokmill.models.tokenizer import Config
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, save_model
from tokmill.train.trim import Trimming, trim
from tokmill.words.counts import CountFigures, read_counts

__all__ = ["Params", "TrimEntry", "output", "run_stage", "trim_model"]


class TrimEntry(Trimming, FromWords):
    """The tokens of a model that serve a corpus best. They get new ids."""

    base: str
    """Any model's entry."""


def trim_model(base_folder: Path, counts_folder: Path, settings: TrimEntry, out: Output) -> str:
    base, counts = open_artifact(base_folder), open_artifact(counts_folder, CountFigures)
    base.verify()
    model = read_model(base.folder)
    with in_params(f"trim.{out.name}"):
        trimmed = trim(model, read_counts(counts), settings, out.progress)
    write_old_ids(out.folder, trimmed.old_ids)
    Config.read(base.folder).write(out.folder)
    line = save_model(trimmed, settings, [base, counts], out)
    return f"{line}, of the base's {model.size:,}; {OLD_IDS} has their old ids"
