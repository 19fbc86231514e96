"""The text on which tokenizers are compared: the same for all of them."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, batches, offsets_of
from tokmill.core.spans import BATCH_BYTES, Texts
from tokmill.core.work.manifest import Artifact
from tokmill.core.work.tasks import in_background
from tokmill.documents.figures import CleanFigures
from tokmill.documents.sampling import draw, seeded_hashes
from tokmill.documents.shards import first_origin, read_parallel, shards_of
from tokmill.split.pattern import parse
from tokmill.split.scan import scan
from tokmill.split.scripts import SCRIPTS
from tokmill.split.splitter import Where
from tokmill.split.transducer import Automaton, compile_automaton

LETTERS = {name: rf"\p{{{name}}}" for name in SCRIPTS[: SCRIPTS.index("Han")]} | {
    "Han and kana": r"\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}"
}
SAMPLE_BYTES = 5_000_000  # by default, without a project: a second or two for each tokenizer
MIN_SCRIPT_BYTES = 200  # less says nothing
SOURCE_BYTES = 50_000  # of each source, if it has them, however small its share of the sample


class Stretches(NamedTuple):
    """Parts of the sample's documents."""

    batches: list[Texts]
    owners: Array  # each one's document, by its number in the whole sample

    def by_document(self, values: Array) -> Array:
        """The sum of some values for each document that has a stretch."""
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.add.reduceat(values.astype(np.int64), firsts)


class Sample(NamedTuple):
    by_source: dict[str, list[Texts]]
    by_script: dict[str, Stretches]  # of words in one writing system
    words: int  # as spaces part them
    training: list[Texts]
    parallel: dict[str, Texts]  # the half that training never sees
    where: Where
    whole: dict[str, int] | None = None  # the bytes of each source, if it is part of a given text

    @property
    def batches(self) -> list[Texts]:
        return [batch for batches in self.by_source.values() for batch in batches]

    @property
    def documents(self) -> int:
        return sum(batch.size for batch in self.batches)


def size_of(batches: list[Texts]) -> int:
    return sum(batch.length for batch in batches)


def lengths_of(batches: list[Texts]) -> Array:
    return np.concatenate([batch.ends - batch.starts for batch in batches]).astype(np.int64)


@cache
def stretches_of(script: str) -> Automaton:
    """It finds the stretches of words in one of LETTERS."""
    letters = LETTERS[script]
    return compile_automaton(parse(rf"(?: ?[{letters}][{letters}\p{{M}}]*)+"), keep_gaps=False)


def _matches(automaton: Automaton, batches: list[Texts]) -> Stretches:
    found, owners = [], []
    for batch, start in zip(batches, offsets_of([each.size for each in batches]), strict=False):
        spans, first = scan(automaton, batch)
        found.append(Texts(spans.data, np.array(spans.starts), np.array(spans.ends)))
        owners.append(np.repeat(np.arange(batch.size) + start, np.diff(first)))
    return Stretches(found, np.concatenate([np.empty(0, np.int64), *owners]))


def _sample(by_source: dict[str, list[Texts]]) -> Sample:
    batches = [batch for each in by_source.values() for batch in each]
    stretches = {name: _matches(stretches_of(name), batches) for name in LETTERS}
    sizes = {name: size_of(each.batches) for name, each in stretches.items()}
    largest_first = sorted(sizes, key=lambda name: -sizes[name])
    return Sample(
        by_source,
        {name: stretches[name] for name in largest_first if sizes[name] >= MIN_SCRIPT_BYTES},
        len(_matches(compile_automaton(parse(r"\S+"), keep_gaps=False), batches).owners),
        training=[],
        parallel={},
        where=lambda text: "a document",
    )


def _least(limit: int, sources: int) -> int:
    return min(SOURCE_BYTES, limit // (2 * sources))


def draw_sample(corpus: Artifact[CleanFigures], limit: int) -> Sample:
    """From a corpus's held-out documents."""
    training = in_background(  # reading needs no GIL, and the scanner's start-up does
        lambda: [each for _, each in draw(shards_of(corpus, "train"), 5 * limit)]
    )
    by_source: dict[str, list[Texts]] = {}
    least = _least(limit, len(corpus.figures.by_source))
    for source, batch in draw(shards_of(corpus, "heldout"), limit, spread=False, least=least):
        by_source.setdefault(source, []).append(batch)
    return _sample(by_source)._replace(
        training=training.result(),
        parallel=read_parallel(corpus, "report"),
        where=lambda text: first_origin(shards_of(corpus, "heldout"), text),
    )


class _Held(NamedTuple):
    number: int
    label: str
    text: bytes


def _thinned(held: list[_Held], limit: int, least: int) -> list[_Held]:
    """The first by a hash of their numbers, until they fill `limit`, and `least` of each source."""
    hashes = seeded_hashes(np.array([each.number for each in held], np.int64), 0)
    kept, total, own = [], 0, Counter[str]()
    for at in hashes.argsort().tolist():
        _, label, text = held[at]
        if total < limit or own[label] <= least:
            kept.append(at)
        total += len(text)
        own[label] += len(text)
    return [held[at] for at in sorted(kept)]


def sample_texts(documents: Iterable[tuple[str, bytes]], limit: int) -> Sample:
    """About `limit` bytes from all over some documents, each a label and valid UTF-8.

    They are read once, and their number need not be known. Empty ones do not count.
    """
    held, whole, room = list[_Held](), Counter[str](), 2 * limit
    for number, (label, text) in enumerate(each for each in documents if each[1]):
        held.append(_Held(number, label, text))
        whole[label] += len(text)
        if (room := room - len(text)) < 0:
            held, room = _thinned(held, limit, _least(limit, len(whole))), 2 * limit
    if whole.total() > limit:
        held = _thinned(held, limit, _least(limit, len(whole)))
    texts: dict[str, list[bytes]] = {label: [] for label in whole}
    for each in held:
        texts[each.label].append(each.text)
    sample = _sample({label: _batched(own) for label, own in texts.items()})
    return sample._replace(whole=dict(whole) if size_of(sample.batches) < whole.total() else None)


def _batched(texts: list[bytes]) -> list[Texts]:
    edges = batches(offsets_of([*map(len, texts)]), BATCH_BYTES)
    return [Texts.from_bytes(texts[start:stop]) for start, stop in edges]
