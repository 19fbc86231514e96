"""Compile kernels on spare cores, before the stages of the first `make` on a machine need them.

No list names the kernels or their types. A rehearsal does a stage's job on a few words, and so
compiles whatever that job calls. The loader sees to it that only one process compiles each.
"""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.work.process import Worker

WORDS = [f"{letter * 2}{number}" for letter in "abc" for number in range(1000)]  # so tables grow


def _count() -> None:
    from tokmill.api.counts import count_words

    count_words([" ".join(WORDS), *WORDS], split="whitespace", progress=False)


def _train(family: str) -> None:
    """From counts that no kernel made, or it would wait for those of `_count`."""
    import numpy as np

    from tokmill.api import training
    from tokmill.api.counts import Counts
    from tokmill.core.spans import Texts
    from tokmill.count import counts as stored
    from tokmill.count.counts import Totals
    from tokmill.split.presets import PRESETS
    from tokmill.split.rules import WordRules

    words, times = Texts.from_strings(WORDS), np.full(len(WORDS), 2)
    totals = Totals.of(times, words.ends - words.starts, 1, 1)
    figures = totals.figures(WordRules(None, *PRESETS["whitespace"]), {}, 1)
    counts = Counts(stored.Counts(figures, [stored.WordGroup(words, times)]))
    getattr(training, f"train_{family}")(counts, 600, progress=False)


def _encode() -> None:
    from tokmill.encode.encoder import Encoder
    from tokmill.models.families import parse_model
    from tokmill.models.model import numbered
    from tokmill.split.rules import BYTE_SYMBOLS, byte_level

    model = {"type": "BPE", "vocab": numbered([*BYTE_SYMBOLS, "aa"]), "merges": [["a", "a"]]}
    Encoder(parse_model({"pre_tokenizer": byte_level(), "model": model})).encode_texts(WORDS)


# With the sections that call for each. Counting is last, since its own stage is soon there.
JOBS: dict[str, tuple[Callable[[], None], set[str]]] = {
    "bpe": (partial(_train, "bpe"), {"bpe", "extend"}),
    "wordpiece": (partial(_train, "wordpiece"), {"wordpiece"}),
    "unigram": (partial(_train, "unigram"), {"unigram"}),
    "encode": (_encode, {"evaluate", "chunks"}),
    "count": (_count, {"bpe", "wordpiece", "unigram", "extend", "trim"}),
}


def _key(job: str) -> object:
    from tokmill.core.jit.loader import key_of
    from tokmill.core.work.code import code_hash

    return key_of("rehearsed", job, code_hash(Path(__file__)))


def due(sections: list[str]) -> list[list[str]]:
    """For each core that a stage can spare: jobs that this code has not yet rehearsed here."""
    from tokmill.core import machine
    from tokmill.core.jit.loader import is_stored

    with suppress(TokmillError):  # the stage meets it again, and says it
        spare = 0 if machine.library_only() else machine.workers() - 1
        wanted = [job for job, (_, users) in JOBS.items() if spare and users & {*sections}]
        jobs = [job for job in wanted if not is_stored(_key(job))]
        return [jobs[index::spare] for index in range(min(spare, len(jobs)))]
    return []


def rehearse(jobs: list[str]) -> None:
    from tokmill.core.cache import remembered
    from tokmill.core.jit.loader import KERNELS

    for job in jobs:
        key = _key(job)
        with warnings.catch_warnings(action="ignore"):
            JOBS[job][0]()
        remembered(KERNELS, key, bytes)


def _rehearse_and_end(jobs: list[str]) -> None:
    from tokmill.pipeline.script import exit_now, tune

    try:
        tune()
        os.environ["TOKMILL_WORKERS"] = "1"
        rehearse(jobs)
    finally:  # a failure costs only time, and Numba's memory is better freed
        exit_now(0)


def start(shares: list[list[str]]) -> list[Worker]:
    """Nothing waits for these. Each ends when it is done, or with this process."""
    helpers = [Worker() for _ in shares]
    for helper, jobs in zip(helpers, shares, strict=True):
        helper.start(_rehearse_and_end, jobs)
    return helpers
