"""The first count of pairs is the same on any number of cores."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from tokmill.core.arrays import offsets_of
from tokmill.train.batches import Symbols
from tokmill.train.merge import pair_count
from tokmill.train.merge.kernels import WALL
from tokmill.train.merge.loop import learn

RNG = random.Random(0)
WORDS = [RNG.choices(range(9), range(1, 10), k=RNG.choice([2, 3, 9, 200])) for _ in range(300)]


@pytest.fixture(params=[1, 2, 7, 40])
def cores(request, monkeypatch):
    monkeypatch.setenv("TOKMILL_WORKERS", str(request.param))
    monkeypatch.setattr(pair_count, "CELLS_PER_CORE", 10)


def test_each_pair_has_its_count_and_its_places_in_order(cores):
    symbols = [WALL, *(each for word in WORDS for each in (*word, WALL))]
    cells = np.array([(each, 0) for each in symbols], np.int32)
    expected = {}
    for place, pair in enumerate(pairwise(symbols)):
        if WALL not in pair:
            expected.setdefault(pair, []).append(place)
    places, found, _ = pair_count.count_pairs(cells, np.array([3]), 12, floor=300, spare=0.5)
    assert {
        divmod(key - 1, 2**32): (count, places[first : first + size].tolist())
        for key, count, first, size in found.tolist()
    } == {pair: (3 * len(at), at) for pair, at in expected.items() if len(at) >= 100}


def test_the_merges_are_those_of_counting_afresh_each_time(cores):
    words, tokens, merges = [[*word] for word in WORDS], [*"abcdefghi"], []
    symbols = Symbols(np.concatenate(words), offsets_of([*map(len, words)]), np.ones(300, np.int64))
    learned = learn([symbols], 10**5, tokens, "({}{})".format, vocab_size=60, min_frequency=1)
    while len(tokens) < 60:
        counts = Counter(pair for word in words for pair in pairwise(word))
        left, right = min(counts, key=lambda pair: (-counts[pair], pair))
        for word in words:
            for at in range(len(word)):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = [len(tokens)]
        merges.append((tokens[left], tokens[right]))
        tokens.append("({}{})".format(*merges[-1]))
    assert learned.merges == merges
