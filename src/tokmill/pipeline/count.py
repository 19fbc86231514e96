"""count: how often each word occurs in a corpus's training documents."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict

from tokmill.core.errors import TokmillError, suggest
from tokmill.core.phrases import plural, size, some
from tokmill.core.settings import Settings
from tokmill.core.work.manifest import Provenance, open_artifact
from tokmill.core.work.saved import Saved
from tokmill.count.corpus import count_shards
from tokmill.count.counting import (
    WORDS_FILE,
    count_shard,
    count_texts,
    words_file,
    write_counts,
)
from tokmill.count.counts import PARALLEL_FILE, Totals, label_folder
from tokmill.count.settings import BERT, BYTE_LEVEL, SENTENCEPIECE, Counting, Words
from tokmill.count.sketch import hashes_of
from tokmill.documents.figures import CleanFigures
from tokmill.documents.shards import read_parallel, shards_of
from tokmill.models.families import read_model
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.console import say_if_slow
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.stages import sections_of
from tokmill.split.presets import for_counting, preset_of
from tokmill.split.rules import WordRules
from tokmill.split.splitter import why_slow
from tokmill.train.base import extensible
from tokmill.train.outline import LIKE, check_family, outline_of


class CountEntry(Settings):
    """A model's settings, as far as counting reads them."""

    model_config = ConfigDict(extra="ignore")

    words: Words
    base: str = ""
    like: str | None = None


class Like(NamedTuple):
    outline: Tokenizer
    source: Provenance


__all__ = [
    "SECTIONS",
    "CountEntry",
    "Params",
    "count",
    "default_rules",
    "output",
    "read_like",
    "run_stage",
]

SECTIONS = sections_of("counts")
DEFAULTS = {"bpe": BYTE_LEVEL, "wordpiece": BERT, "unigram": SENTENCEPIECE}  # others have a base


def read_like(params: Params, section: str, name: str, like: str | None) -> Like | None:
    """DVC has no dependency that only some entries have, so this reads the tokenizer's own files.

    The entry's pin covers them, and the code that reads them. That code is imported out of sight
    of `code_hash`, so that a change to it reruns no other entry.
    """
    if not like:
        return None
    theirs, source = import_module("tokmill.pipeline.fetch_pretrained").read_named(like, params)
    with in_params(f"{section}.{name}"):
        check_family(theirs.model, section, "move this entry to {}")
    return Like(outline_of(theirs), source)


def default_rules(section: str, name: str, base: Path, like: Like | None = None) -> WordRules:
    """What an entry's `words` falls back on."""
    if like:
        return for_counting(like.outline.model.rules)
    if section in DEFAULTS:
        return DEFAULTS[section]
    model = read_model(open_artifact(base).folder)
    with in_params(f"{section}.{name}"):
        return for_counting((extensible(model, base.name) if section == "extend" else model).rules)


def _place(files: list[Saved[Totals]], folder: str, out: Output) -> None:
    for index, saved in enumerate(files):
        out.place(saved, WORDS_FILE, folder + words_file(index))


def count(
    corpus_folder: Path, words: Words, default: WordRules, out: Output,
    like: Like | None = None, section: str = "",
) -> str:  # fmt: skip
    corpus = open_artifact(corpus_folder, CleanFigures)
    with in_params(f"{out.name}.words"):
        # The scripts of a trim choose among tokens, and leave the split as it is.
        rules = Counting.rules(words, default) if section == "trim" else words.rules(default)
    for name in sorted(words.weights.keys() - corpus.figures.by_source.keys()):
        hint = suggest(name, corpus.figures.by_source)
        raise TokmillError(f"{out.label}: weights: {corpus.label} has no source {name}; {hint}")
    if idle := [k for k in words.weights if not corpus.figures.by_source[k].train.documents]:
        out.warn(f"weights: there is no training text for {some(idle, 8)}, so that does nothing")
    if words.temperature and sum(bool(x.kept) for x in corpus.figures.by_source.values()) < 2:
        out.warn("temperature weighs sources, and there is one; label them with source_field")
    say_if_slow(out.label, reason := why_slow(rules))
    parallel = read_parallel(corpus, "steering")
    with in_params(f"{out.name}.words"):
        shards = shards_of(corpus, "train")
        counted = count_shards(shards, words, rules, bool(reason), parallel, out.work)
    _place(counted.whole, "", out)
    counted.sketch.write(out.folder)
    for number, (label, texts) in enumerate(parallel.items()):
        (folder := out.folder / label_folder(number)).mkdir(parents=True)
        own = count_texts([texts], rules, 1, bool(reason), words.skip or ())
        write_counts(folder / PARALLEL_FILE, own)
        _place(counted.apart.get(label, []), f"{label_folder(number)}/", out)
    figures = counted.figures
    if parallel:
        hashes = np.concatenate([hashes_of(each).documents for each in parallel.values()])
        seen, checked = counted.sketch.overlap(hashes)
        share = round(seen / max(1, checked), 4)
        figures = replace(figures, parallel=[*parallel], parallel_counted=share)
    if not figures.distinct:
        raise TokmillError(f"{out.label}: {words.nothing_left()}")
    named = {"split": [preset]} if (preset := preset_of(rules)) else {}  # even the default one
    if like:
        like.outline.write(out.folder / LIKE)
    out.describe(named | words.plain(), figures, [corpus], [like.source] if like else [])
    rare = f"; left out {figures.rare_distinct:,} rare ones" if figures.rare_distinct else ""
    return (
        f"{out.label}: {plural(figures.words, 'word')} in {size(figures.bytes)}, "
        f"{figures.distinct:,} distinct{rare}{out.reuse(count_shard)}"
    )
