"""extend_bpe: a BPE model trained further, from its word counts."""

from dataclasses import replace
from pathlib import Path

from tokmill.core.phrases import plural
from tokmill.core.work.manifest import open_artifact
from tokmill.documents.figures import CleanFigures
from tokmill.documents.sampling import draw
from tokmill.documents.shards import shards_of
from tokmill.models.bpe import Bpe
from tokmill.models.families import read_model
from tokmill.models.new_tokens import write_new_tokens
from tokmill.models.tokenizer import Config
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import DATA
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.training import FromWords, save_model
from tokmill.train.base import extensible
from tokmill.train.extend import Extended, Extension, extend
from tokmill.train.harm import harm
from tokmill.train.joining import content_of
from tokmill.words.counts import CountFigures, read_counts
from tokmill.words.scripts import holds, main_script

__all__ = ["ExtendEntry", "Params", "extend_bpe", "output", "run_stage"]

SAMPLE_BYTES = 20_000_000  # of the corpus, to see whose ids change


class ExtendEntry(Extension, FromWords):
    """A byte-level or byte-fallback BPE model, trained further."""

    base: str
    """An entry of `bpe`, `pretrained`, `extend` or `trim`."""


def extend_bpe(base_folder: Path, counts_folder: Path, settings: ExtendEntry, out: Output) -> str:
    base, counts = open_artifact(base_folder), open_artifact(counts_folder, CountFigures)
    base.verify()
    with in_params(f"extend.{out.name}"):
        model = extensible(read_model(base.folder), settings.base)
        scripts = settings.words.scripts or []
        extended = extend(model, read_counts(counts), settings, scripts, out.progress)
    write_new_tokens(out.folder, extended.new_tokens)
    Config.read(base.folder).write(out.folder)
    extended, others = _with_harm(model, extended, settings, out)
    line = save_model(extended, settings, [base, counts], out)
    across = f", {extended.across_spaces:,} across spaces" if extended.across_spaces else ""
    new = f"{extended.figures.kept:,} kept and {len(extended.new_tokens):,} new{across}"
    return f"{line}: {new}; {others}"


def _with_harm(
    base: Bpe, extended: Extended, settings: ExtendEntry, out: Output
) -> tuple[Extended, str]:
    """Without `words.scripts`, the extension is taken to be for the script of most new tokens."""
    main = main_script([each.text for each in extended.new_tokens])
    words = settings.words
    scripts = words.scripts or [*filter(None, [main])]
    corpus = open_artifact(DATA / "clean" / words.corpus, CleanFigures)
    sample = (texts for _, texts in draw(shards_of(corpus, "train"), SAMPLE_BYTES))
    found = harm(base, extended.model, sample, scripts)
    figures = replace(
        extended.figures, other_documents=found.others, changed_documents=found.changed
    )
    named = " or ".join(scripts) or "known script"
    sampled = "sampled " if found.documents < corpus.figures.train.documents else ""
    line = f"every {sampled}document has {named}, so none shows how other scripts fare"
    if found.others:
        documents = plural(found.others, f"{sampled}document")
        line = f"{found.changed:,} of {documents} with no {named} change their ids"
    if words.scripts and found.changed:
        out.warn(f"{line}; keep, split, normalize and add_missing_bytes can each do that")
    elif not (words.scripts or settings.balance) and main not in (None, "Latin"):
        stray = sum(
            not holds(content_of(each.token, base), scripts) for each in extended.new_tokens
        )
        if stray:
            out.warn(
                f"{stray:,} new tokens hold no {main}, so text in other scripts changes its ids; "
                f"if they are all meant for {main}, set words.scripts: [{main}]"
            )
    return replace(extended, figures=figures), line
