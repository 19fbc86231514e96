"""The table of words does what a dict does, and the cache what encoding each word would."""

import random
from collections import Counter

import numpy as np
import pytest

from tokmill.core.spans import Ids, Spans
from tokmill.count.counter import WordCounter
from tokmill.encode.word_cache import WordCache
from tokmill.split.table import WordTable


def batches(seed):
    """Words of every length near the slot's, which differ in one byte or in trailing zeros."""
    rng = random.Random(seed)
    lengths = [*range(1, 20), 23, 24, 25, 300]
    known = [bytes(rng.choices(b"\0a\xfe", [8, 1, 1], k=rng.choice(lengths))) for _ in range(9000)]
    return [rng.choices(known, k=count) for count in (1, 0, 7000, 3, 20_000)]


def test_words_are_numbered_in_the_order_in_which_they_first_appear():
    table, expected = WordTable(), {}
    for words in batches(0):
        numbers = [expected.setdefault(word, len(expected)) for word in words]
        assert table.number(Spans.from_bytes(words)).tolist() == numbers
    assert table.words().to_bytes() == [*expected]


def test_counts_are_those_of_a_counter():
    counter, expected = WordCounter(), Counter()
    for words in batches(1):
        counter.add(Spans.from_bytes(words))
        counter.add(Spans.from_bytes(words), np.full(len(words), 2**33))
        for word in words:
            expected[word] += 2**33 + 1
    assert [*zip(counter.words().to_bytes(), counter.counts().tolist(), strict=True)] == [
        *expected.items()
    ]


@pytest.mark.parametrize("size", [65_536, 65_537, 2**24])
def test_the_cache_encodes_each_word_once_and_gives_its_ids_every_time(size):
    asked = []

    def ids_of(word):
        return [size - 1 - byte - index for index, byte in enumerate(word) if byte or index % 2]

    def model(words):
        asked.extend(words.to_bytes())
        return Ids.from_lists([*map(ids_of, words.to_bytes())])

    cache = WordCache(model, size)
    for words in batches(2):
        found = cache.encode(Spans.from_bytes(words), np.arange(len(words) + 1))
        assert found.to_lists() == [*map(ids_of, words)]
    assert len(asked) == len(set(asked))
