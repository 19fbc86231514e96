"""Train a Unigram model from word counts, after SentencePiece (Kudo, 2018).

It starts from many more tokens than are wanted. Each round estimates their probabilities twice,
and drops the quarter whose loss would add the fewest tokens. Scores end as multiples of 1/256,
which add up exactly in every reader. Ids go to the special tokens, the bytes, and the rest by
score.

Two things differ from SentencePiece, and both make text need fewer tokens: that choice of what to
drop, and a score that is the log of a tenth of the probability.
"""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.progress import Progress, silent
from tokmill.core.spans import Spans, Texts
from tokmill.count.counter import WordCounter
from tokmill.count.counts import Counts, WordGroup
from tokmill.encode.trie import make_trie
from tokmill.encode.unigram import Viterbi
from tokmill.models.families import BYTE_TOKENS, NEVER, Unigram, fallback_decoder
from tokmill.split.pattern import Repeat, one_of
from tokmill.split.presets import for_model
from tokmill.split.rules import MARK
from tokmill.split.scan import scan
from tokmill.split.table import WordTable
from tokmill.split.transducer import compile_automaton
from tokmill.train.base import Trained
from tokmill.train.batches import check_memory, in_batches
from tokmill.train.characters import alphabet, character_counts, losses
from tokmill.train.portable import exp_digamma, highest, log
from tokmill.train.settings import UnigramTraining
from tokmill.train.unigram.expectation import MAX_CHARS, expected_counts
from tokmill.train.unigram.seeds import Seeds, find_seeds

SEEDS_PER_TOKEN, LEAST_SEEDS = 5, 50_000  # a million took thrice the time, and compressed less
SHRINK = 0.75
# A factor on every token's probability, which favours cuts with fewer: held-out text needs 2% fewer
TOKEN_PENALTY = 0.1
RARE = 0.5  # a token that is expected less often than this goes at once
BYTES_PER_SYMBOL = 0.4  # for check_memory: the search for seeds needs more than the merge loop


def _sum(counts: Array) -> float:
    """In whole numbers, since NumPy adds floats up in an order that depends on the processor."""
    return max(1.0, float(counts.round().astype(np.int64).sum()))


class _Pool(NamedTuple):
    """The tokens that are still in the running. The first are the characters, which stay."""

    tokens: Spans
    counts: Array
    characters: int

    def best(self, values: Array, size: int) -> "_Pool":
        others = highest(values[self.characters :], size - self.characters) + self.characters
        kept = np.append(np.arange(self.characters), others)
        return self._replace(tokens=self.tokens.select(kept), counts=self.counts[kept])

    def trie(self) -> Array:
        return make_trie(self.tokens, np.arange(self.tokens.size))

    def probabilities(self) -> Array:
        probabilities: Array = (
            TOKEN_PENALTY * exp_digamma(self.counts.clip(RARE)) / _sum(self.counts)
        )
        return probabilities


def _known_parts(counts: Counts, characters: list[str]) -> WordGroup:
    """The words, cut at each character that is no token, and where they are too long."""
    parts = Repeat(one_of(map(ord, characters)), 1, MAX_CHARS)
    automaton, counter = compile_automaton(parts, keep_gaps=False), WordCounter()
    for words, times in counts:
        found, first = scan(automaton, words)
        counter.add(found, np.repeat(times, np.diff(first)))
    # Only whole occurrences are known here. A word that a weight takes below one stays one.
    return WordGroup(
        counter.words(), ((counter.counts() + counts.scale // 2) // counts.scale).clip(1)
    )


def _first_pool(characters: list[str], totals: Array, seeds: Seeds, names: list[str]) -> _Pool:
    """The characters, then the seeds that spell none of the `names`."""
    table = WordTable()
    table.number(Texts.from_strings([*names, *characters]))
    is_new = table.number(seeds.tokens) >= len(names)
    counts = np.append(totals[[*map(ord, characters)]].clip(1), seeds.weights[is_new])
    return _Pool(table.words(len(names)), counts.astype(float), len(characters))


def _cost_of_losing(pool: _Pool) -> Array:
    """How many more tokens the text needs if each gives way to its next best cut."""
    cut = Viterbi.of_tokens(pool.tokens, log(pool.probabilities()))
    cost: Array = pool.counts * (np.diff(cut(pool.tokens, parts_only=True).offsets) - 1)
    return cost


def _shrunk(pool: _Pool, words: list[WordGroup], size: int, progress: Progress) -> _Pool:
    with progress("prune", max(0, pool.tokens.size - size)) as advance:
        while True:
            before = pool.tokens.size
            pool = pool._replace(counts=expected_counts(words, pool.trie(), pool.probabilities()))
            common = pool.characters + np.count_nonzero(pool.counts[pool.characters :] >= RARE)
            pool = pool.best(pool.counts, max(size, int(common)))
            pool = pool._replace(counts=expected_counts(words, pool.trie(), pool.probabilities()))
            if pool.tokens.size <= size:
                return pool
            pool = pool.best(_cost_of_losing(pool), max(size, int(pool.tokens.size * SHRINK)))
            advance(before - pool.tokens.size)


def learn_unigram(
    counts: Counts, settings: UnigramTraining, progress: Progress = silent
) -> Trained:
    check_memory(counts.figures, settings.vocab_size, BYTES_PER_SYMBOL)
    names = [each.content for each in settings.added]
    names += BYTE_TOKENS if settings.byte_fallback else []
    # With a token for each of their characters, text that spells one of these stays text.
    needed = sorted({*"".join(names), *(MARK if counts.rules.marks_spaces else "")} - {"\0"})
    settings.check_room(len(names) - len(settings.added) + len(needed))
    totals, size = character_counts(counts), settings.vocab_size - len(names)
    characters = alphabet(totals, settings.character_coverage, size, needed)

    words = _known_parts(counts, characters)
    seeds = find_seeds(words, settings.max_token_chars, max(LEAST_SEEDS, SEEDS_PER_TOKEN * size))
    pool = _first_pool(characters, totals // counts.scale, seeds, names)
    if words.words.size:
        pool = _shrunk(pool, [*in_batches([words])], size, progress)

    scores = (np.round(log(pool.probabilities()) * 256) / 256).tolist()
    scored = sorted(
        zip(pool.tokens.to_text(), scores, strict=True), key=lambda each: (-each[1], each)
    )
    model = Unigram(
        rules=for_model(counts.rules),
        added=settings.added,
        decoder=fallback_decoder(counts.rules),
        unk_id=names.index(settings.unk_token),
        vocab=[*((name, NEVER) for name in names), *scored],
        byte_fallback=settings.byte_fallback,
    )
    warnings = losses(counts, model.added)
    if not settings.byte_fallback:
        lost = int(totals.sum() - totals[[*map(ord, characters)]].sum()) // counts.scale
        warnings.append(
            f"without byte_fallback, {lost:,} characters of this text become {settings.unk_token}, "
            "as will any that it lacks; set byte_fallback: true to keep them"
        )
    if model.size < settings.vocab_size:
        warnings.append(
            f"only {model.size:,} of {settings.vocab_size:,} tokens: no more stretches of words "
            "occur twice; add text, or lower vocab_size"
        )
    return Trained(model, model.figures(), warnings)
