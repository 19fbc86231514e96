"""trim: the tokens of a model that serve a corpus best, from its word counts."""

from pathlib import Path

from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures, read_counts
from tokmill.models.tokenizer import OLD_IDS, Tokenizer
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, outdated, save_model
from tokmill.split.scripts import whole_scripts
from tokmill.train.trim.choose import Trimming, trim

__all__ = ["Params", "TrimEntry", "output", "run_stage", "trim_model"]


class TrimEntry(Trimming, FromWords):
    """The tokens of a model that serve a corpus best. They get new ids."""

    base: str
    """Any model's entry."""


def trim_model(base_folder: Path, counts_folder: Path, settings: TrimEntry, out: Output) -> str:
    base, counts = open_artifact(base_folder), open_artifact(counts_folder, CountFigures)
    base.verify()
    old = Tokenizer.read(base.folder)
    with in_params(f"trim.{out.name}"):
        words, scripts = read_counts(counts), settings.words.scripts or []
        if scripts and whole_scripts(words.rules) not in ([], whole_scripts(old.model.rules)):
            raise outdated("words.scripts")
        trimmed = trim(old.model, words, settings, scripts, out.progress)
    line = save_model(trimmed, settings, [base, counts], out, old)
    return f"{line}, of the base's {old.model.size:,}; {OLD_IDS} has their old ids"
