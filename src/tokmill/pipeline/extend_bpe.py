"""extend_bpe: a BPE model trained further, from its word counts."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.models.families import read_model
from tokmill.models.new_tokens import write_new_tokens
from tokmill.models.tokenizer import Config
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, save_model
from tokmill.train.base import extensible
from tokmill.train.extend import Extension, extend
from tokmill.words.counts import CountFigures, read_counts

__all__ = ["ExtendEntry", "Params", "extend_bpe", "output", "run_stage"]


class ExtendEntry(Extension, FromWords):
    """A byte-level BPE model, trained further."""

    base: str
    """An entry of `bpe`, `pretrained` or `extend`."""


def extend_bpe(base_folder: Path, counts_folder: Path, settings: ExtendEntry, out: Output) -> str:
    base, counts = open_artifact(base_folder), open_artifact(counts_folder, CountFigures)
    base.verify()
    with in_params(f"extend.{out.name}"):
        model = extensible(read_model(base.folder), settings.base)
        extended = extend(model, read_counts(counts), settings, out.progress)
    write_new_tokens(out.folder, extended.new_tokens)
    Config.read(base.folder).write(out.folder)
    line = save_model(extended, settings, [base, counts], out)
    across = f", {extended.across_spaces:,} across spaces" if extended.across_spaces else ""
    return f"{line}: {extended.figures.kept:,} kept and {len(extended.new_tokens):,} new{across}"
