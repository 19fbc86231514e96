"""count: how often each word occurs in a corpus's training documents."""

from pathlib import Path

from tokmill.core.errors import TokmillError, suggest
from tokmill.core.manifest import open_artifact
from tokmill.core.phrases import plural, size
from tokmill.corpus.shards import CleanFigures, shards_of
from tokmill.models.families import read_model
from tokmill.pipeline.console import say_if_slow
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.stages import sections_of
from tokmill.train.base import extensible
from tokmill.words.corpus_counts import count_shards
from tokmill.words.counting import WORDS_FILE, count_shard
from tokmill.words.presets import for_counting, preset_of
from tokmill.words.rules import WordRules
from tokmill.words.settings import BERT, BYTE_LEVEL, SENTENCEPIECE, CountEntry, Words
from tokmill.words.splitter import why_slow

__all__ = ["SECTIONS", "CountEntry", "Params", "count", "default_rules", "output", "run_stage"]

SECTIONS = sections_of("counts")
DEFAULTS = {"bpe": BYTE_LEVEL, "wordpiece": BERT, "unigram": SENTENCEPIECE}  # others have a base


def default_rules(section: str, name: str, base: Path) -> WordRules:
    """What an entry's `words` falls back on."""
    if section in DEFAULTS:
        return DEFAULTS[section]
    model = read_model(open_artifact(base).folder)
    with in_params(f"{section}.{name}"):
        return for_counting((extensible(model, base.name) if section == "extend" else model).rules)


def count(corpus_folder: Path, words: Words, default: WordRules, out: Output) -> str:
    corpus = open_artifact(corpus_folder, CleanFigures)
    with in_params(f"{out.name}.words"):
        rules = words.rules(default)
    for name in sorted(words.weights.keys() - corpus.figures.by_source.keys()):
        hint = suggest(name, corpus.figures.by_source)
        raise TokmillError(f"{out.label}: weights: {corpus.label} has no source {name}; {hint}")
    say_if_slow(out.label, reason := why_slow(rules))
    files, figures = count_shards(shards_of(corpus, "train"), words, rules, bool(reason), out.work)
    for index, saved in enumerate(files):
        out.place(saved, WORDS_FILE, f"words-{index:05d}.parquet")
    if not figures.distinct:
        raise TokmillError(f"{out.label}: {words.nothing_left()}")
    named = {"split": [preset]} if (preset := preset_of(rules)) else {}  # even the default one
    out.describe(named | words.plain(), figures, [corpus])
    rare = f"; left out {figures.rare_distinct:,} rare ones" if figures.rare_distinct else ""
    return (
        f"{out.label}: {plural(figures.words, 'word')} in {size(figures.bytes)}, "
        f"{figures.distinct:,} distinct{rare}{out.reuse(count_shard)}"
    )
