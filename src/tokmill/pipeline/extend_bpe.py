"""extend_bpe: a BPE model trained further, from its word counts."""

from dataclasses import replace
from pathlib import Path

from tokmill.core.work.manifest import open_artifact
from tokmill.count.counts import CountFigures, read_counts
from tokmill.documents.figures import CleanFigures
from tokmill.documents.sampling import draw
from tokmill.documents.shards import shards_of
from tokmill.models.families import Bpe
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import DATA
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, save_model
from tokmill.split.scripts import main_script
from tokmill.train.base import Trained, extensible
from tokmill.train.merge.extend import HARM_CAUSES, SAMPLE_BYTES, Extension, extend, harm

__all__ = ["ExtendEntry", "Params", "extend_bpe", "output", "run_stage"]


class ExtendEntry(Extension, FromWords):
    """A byte-level or byte-fallback BPE model, trained further."""

    base: str
    """An entry of `bpe`, `pretrained`, `extend` or `trim`."""


def extend_bpe(base_folder: Path, counts_folder: Path, settings: ExtendEntry, out: Output) -> str:
    base, counts = open_artifact(base_folder), open_artifact(counts_folder, CountFigures)
    base.verify()
    old = Tokenizer.read(base.folder)
    with in_params(f"extend.{out.name}"):
        model, scripts = extensible(old.model, settings.base), settings.words.scripts or []
        extended = extend(model, read_counts(counts), settings, scripts, out.progress)
    extended, others = _with_harm(model, extended, settings, out)
    line, new = save_model(extended, settings, [base, counts], out, old), extended.new_tokens or []
    spaced = sum(" " in each.text.strip(" ") for each in new)
    across = f", {spaced:,} across spaces" if spaced else ""
    return f"{line}: {extended.figures.kept:,} kept and {len(new):,} new{across}; {others}"


def _with_harm(
    base: Bpe, extended: Trained, settings: ExtendEntry, out: Output
) -> tuple[Trained, str]:
    """Without `words.scripts`, the extension is taken to be for the script of most new tokens."""
    main, words = main_script([each.text for each in extended.new_tokens or ()]), settings.words
    scripts = words.scripts or [*filter(None, [main])]
    corpus = open_artifact(DATA / "clean" / words.corpus, CleanFigures)
    sample = (texts for _, texts in draw(shards_of(corpus, "train"), SAMPLE_BYTES))
    found = harm(base, extended.model, sample, scripts)
    figures = replace(
        extended.figures, other_documents=found.others, changed_documents=found.changed
    )
    is_sample = found.documents < corpus.figures.train.documents
    line = found.told(scripts, "sampled document" if is_sample else "document")
    if words.scripts and found.changed:
        out.warn(f"{line}; {HARM_CAUSES}")
    return replace(extended, figures=figures), line
