"""Gopher's rules against repetition (arXiv 2112.11446, table A1).

An n-gram's hash comes from that of the n-gram one word shorter. It can repeat only if that one
does, so each round looks at fewer places.
"""

import numpy as np

from tokmill.clean.quality.rules import REPEATS, Part, Rule, RuleSet, ratio
from tokmill.clean.quality.words import (
    BEFORE,
    CHARS,
    CHARS_AT,
    FACTOR,
    HASH,
    LINE,
    LINES_AT,
    WORD,
    WORDS_AT,
    Cut,
    find_firsts,
    room_for_firsts,
)
from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, mix, wide
from tokmill.core.settings import Settings


class GopherRepetition(Settings):
    """The limits of `gopher_repetition`, all of them shares. `null` turns one off."""

    max_repeated_paragraphs: Part = 0.3
    """Paragraphs that equal an earlier one of the document."""
    max_repeated_paragraph_chars: Part = 0.2
    """Characters in those."""
    max_repeated_lines: Part = 0.3
    """Lines that equal an earlier one. Empty lines do not count."""
    max_repeated_line_chars: Part = 0.2
    """Characters in those."""
    max_top_2gram: Part = 0.2
    """Characters in the commonest two words in a row, each time that they occur."""
    max_top_3gram: Part = 0.18
    """The same for three words."""
    max_top_4gram: Part = 0.16
    """For four."""
    max_repeated_5grams: Part = 0.15
    """Characters in five words in a row that have occurred before."""
    max_repeated_6grams: Part = 0.14
    """The same for six words."""
    max_repeated_7grams: Part = 0.13
    """For seven."""
    max_repeated_8grams: Part = 0.12
    """For eight."""
    max_repeated_9grams: Part = 0.11
    """For nine."""
    max_repeated_10grams: Part = 0.1
    """For ten."""


TOP, LONGEST = 4, 10  # words in the n-grams of the two kinds of rule
# What is counted: of paragraphs and of lines, all, the repeated ones and the characters in those;
# then characters for each n from 2 on; and all characters.
PARAGRAPHS, LINES, NGRAMS = 0, 3, 6
ALL_CHARS = NGRAMS + LONGEST - 1


@helper
def _count_lines(
    lines: Array, start: int, stop: int, column: int, counts: Array,
    keys: Array, slots: Array, firsts: Array, sizes: Array,
) -> None:  # fmt: skip
    """For PARAGRAPHS, lines count as one up to an empty line."""
    count, goes_on = wide(0), False
    for row in range(start * LINE, stop * LINE, LINE):
        key, chars = at(lines, row + HASH), at(lines, row + CHARS)
        if chars and goes_on:
            keys[count - 1] = mix(at(keys, count - 1)) * FACTOR + key
            sizes[count - 1] += 1 + chars
        elif chars:
            keys[count], sizes[count], count = key, chars, count + 1
        goes_on = chars > 0 and column == PARAGRAPHS
    find_firsts(keys, count, slots, firsts)
    counts[column] = count
    for place in range(count):
        if at(firsts, place) != place:
            counts[column + 1] += 1
            counts[column + 2] += at(sizes, place)


@helper
def _chars(words: Array, word: int, n: int) -> int:
    return at(words, (word + n) * WORD + BEFORE) - at(words, word * WORD + BEFORE)


@helper
def _count_ngrams(
    words: Array, start: int, stop: int, counts: Array,
    keys: Array, slots: Array, firsts: Array, places: Array, times: Array,
) -> None:  # fmt: skip
    count = stop - start
    for each in range(count):
        keys[each], places[each] = at(words, (start + each) * WORD + HASH), start + each
        firsts[each], times[each] = each, 2
    for n in range(2, min(LONGEST, stop - start) + 1):
        kept = wide(0)
        for each in range(count):
            word = at(places, each)
            if word + n <= stop:
                last = at(words, (word + n - 1) * WORD + HASH)
                keys[np.uint64(kept)] = mix(at(keys, each)) * FACTOR + last
                places[np.uint64(kept)] = word
                kept += at(times, at(firsts, each)) > 1
        count = kept
        find_firsts(keys, count, slots, firsts)
        for each in range(count):
            times[each] = slots[each] = 0  # from here on, a slot says whether an n-gram was seen
            times[np.uint64(at(firsts, each))] += 1
        if n <= TOP:
            most, word = wide(1), start
            for each in range(count):
                if at(times, each) > most:
                    most, word = at(times, each), at(places, each)
            counts[NGRAMS + n - 2] = most * (_chars(words, word, n) + n - 1)
            continue
        free = start  # a word is counted once at most
        for each in range(count):
            word = at(places, each)
            if word >= free:
                if at(slots, at(firsts, each)):
                    counts[NGRAMS + n - 2] += _chars(words, word, n)
                    free = word + n
                slots[at(firsts, each)] = 1


@kernel
def _count(
    words: Array, lines: Array, texts: Array, counts: Array,
    keys: Array, slots: Array, firsts: Array, places: Array, times: Array,
) -> None:  # fmt: skip
    for text in range(len(counts)):
        start, stop, own = texts[text, LINES_AT], texts[text + 1, LINES_AT], counts[text]
        for column in (PARAGRAPHS, LINES):
            _count_lines(lines, start, stop, column, own, keys, slots, firsts, places)
        start, stop = texts[text, WORDS_AT], texts[text + 1, WORDS_AT]
        _count_ngrams(words, start, stop, own, keys, slots, firsts, places, times)


def count(texts: Cut, limits: GopherRepetition) -> Array:
    counts = np.zeros((texts.size, ALL_CHARS + 1), np.int64)
    keys, slots, firsts = room_for_firsts(texts)
    _count(*texts[1:], counts, keys, slots, firsts, np.empty_like(firsts), np.empty_like(firsts))
    counts[:, ALL_CHARS] = texts.each(CHARS_AT)
    return counts


def values(counts: Array) -> list[Array]:
    of, found = counts.T, []
    for column in (PARAGRAPHS, LINES):
        found += [ratio(of[column + 1], of[column]), ratio(of[column + 2], of[ALL_CHARS])]
    return [*found, *ratio(of[NGRAMS:ALL_CHARS], of[ALL_CHARS])]


_MEASURES = (
    "paragraphs that are repeats",
    "characters in repeated paragraphs",
    "lines that are repeats",
    "characters in repeated lines",
    *(f"characters in the commonest {n}-gram" for n in range(2, TOP + 1)),
    *(f"characters in repeated {n}-grams" for n in range(TOP + 1, LONGEST + 1)),
)
RULES = {
    name: Rule(f"share of {measure}", REPEATS)
    for name, measure in zip(GopherRepetition.model_fields, _MEASURES, strict=True)
}
RULE_SET = RuleSet(GopherRepetition, RULES, values, count)
