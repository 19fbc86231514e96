"""The text on which tokenizers are compared: the same for all of them."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tokmill.core.manifest import Artifact
from tokmill.core.spans import Texts
from tokmill.corpus.drawing import draw
from tokmill.corpus.shards import CleanFigures, first_origin, shards_of
from tokmill.words.pattern import parse
from tokmill.words.scan import scan
from tokmill.words.scripts import SCRIPTS
from tokmill.words.splitter import Where
from tokmill.words.transducer import compile_automaton

LETTERS = {name: rf"\p{{{name}}}" for name in SCRIPTS[: SCRIPTS.index("Han")]} | {
    "Han and kana": r"\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}"
}
MIN_SCRIPT_BYTES = 200  # less says nothing


class Sample(NamedTuple):
    by_source: dict[str, list[Texts]]
    by_script: dict[str, list[Texts]]  # stretches of words in one writing system
    words: int  # as spaces part them
    training: list[Texts]
    where: Where

    @property
    def batches(self) -> list[Texts]:
        return [batch for batches in self.by_source.values() for batch in batches]


def size_of(batches: list[Texts]) -> int:
    return sum(batch.length for batch in batches)


def _matches(regex: str, batches: list[Texts]) -> list[Texts]:
    automaton = compile_automaton(parse(regex), keep_gaps=False)
    found = (scan(automaton, batch).spans for batch in batches)
    return [Texts(each.data, np.array(each.starts), np.array(each.ends)) for each in found]


def draw_sample(corpus: Artifact[CleanFigures], limit: int) -> Sample:
    background = ThreadPoolExecutor(1)  # reading needs no GIL, and the scanner's start-up does
    training = background.submit(
        lambda: [each for _, each in draw(shards_of(corpus, "train"), 5 * limit)]
    )
    background.shutdown(wait=False)
    by_source: dict[str, list[Texts]] = {}
    for source, batch in draw(shards_of(corpus, "heldout"), limit, spread=False):
        by_source.setdefault(source, []).append(batch)
    batches = [batch for each in by_source.values() for batch in each]
    stretches = {
        name: _matches(rf"(?: ?[{each}][{each}\p{{M}}]*)+", batches)
        for name, each in LETTERS.items()
    }
    largest_first = sorted(stretches, key=lambda name: -size_of(stretches[name]))
    return Sample(
        by_source,
        {
            name: stretches[name]
            for name in largest_first
            if size_of(stretches[name]) >= MIN_SCRIPT_BYTES
        },
        sum(each.size for each in _matches(r"\S+", batches)),
        training.result(),
        lambda text: first_origin(shards_of(corpus, "heldout"), text),
    )
