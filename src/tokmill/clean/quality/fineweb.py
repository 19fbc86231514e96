"""FineWeb's rules against lists and boilerplate (arXiv 2406.17557)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from tokmill.clean.quality.rules import CODE, LISTS, Part, Ratio, Rule, RuleSet, ratio
from tokmill.clean.quality.words import (
    BREAKS_AT,
    CHARS,
    CHARS_AT,
    EDGE,
    FIRST,
    HASH,
    LAST,
    LINE,
    LINES_AT,
    STOP,
    WORDS_AT,
    Cut,
    classes,
    find_firsts,
    last_character,
    room_for_firsts,
)
from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel, wide
from tokmill.core.settings import Settings


class FineWeb(Settings):
    """The limits of `fineweb`. `null` turns one off. Blank lines do not count as lines."""

    min_line_punctuation: Part = 0.12
    """The share of lines that end as a sentence does, in any script."""
    max_short_lines: Part = 0.67
    """The share of lines that are short."""
    short_line_chars: Annotated[int, Field(ge=1, lt=2**31)] = 30
    """A line of up to so many characters is short."""
    max_repeated_line_chars: Part = 0.01
    """The share of characters in lines that equal an earlier one of the document."""
    max_line_ends: Ratio = 0.3
    """Line ends for each word or mark."""


LINES, PUNCTUATED, SHORT, REPEATED, ALL_CHARS, BREAKS, WORDS = range(7)  # what is counted


@kernel
def _count(
    data: Array, lines: Array, texts: Array, table: Array, short: int, counts: Array,
    keys: Array, slots: Array, firsts: Array, sizes: Array,
) -> None:  # fmt: skip
    for text in range(len(counts)):
        count = wide(0)
        for row in range(texts[text, LINES_AT] * LINE, texts[text + 1, LINES_AT] * LINE, LINE):
            if at(lines, row + FIRST) < at(lines, row + LAST):
                last, chars = last_character(data, at(lines, row + EDGE)), at(lines, row + CHARS)
                counts[text, PUNCTUATED] += at(table, last) & STOP != 0
                counts[text, SHORT] += chars <= short
                keys[count], sizes[count], count = at(lines, row + HASH), chars, count + 1
        find_firsts(keys, count, slots, firsts)
        counts[text, LINES] = count
        for place in range(count):
            counts[text, REPEATED] += at(sizes, place) * (at(firsts, place) != place)


def count(texts: Cut, limits: FineWeb) -> Array:
    counts, room = np.zeros((texts.size, WORDS + 1), np.int64), room_for_firsts(texts)
    short, sizes = limits.short_line_chars, np.empty_like(room[-1])
    _count(texts.data, texts.lines, texts.firsts, classes(), short, counts, *room, sizes)
    for column, source in ((ALL_CHARS, CHARS_AT), (BREAKS, BREAKS_AT), (WORDS, WORDS_AT)):
        counts[:, column] = texts.each(source)
    return counts


def values(counts: Array) -> list[Array]:
    of = counts.T
    return [
        *ratio(of[[PUNCTUATED, SHORT]], of[LINES]),
        ratio(of[REPEATED], of[ALL_CHARS] - of[BREAKS]),
        ratio(of[BREAKS], of[WORDS]),
    ]


RULES = {
    "min_line_punctuation": Rule(
        "share of lines that end in punctuation",
        "its lines are wrapped, it is code, or its language ends sentences without a mark",
    ),
    "max_short_lines": Rule("share of lines that are short", LISTS),
    "max_repeated_line_chars": Rule("share of characters in repeated lines", CODE),
    "max_line_ends": Rule("line ends for each word", f"its script has no spaces, or {LISTS}"),
}
RULE_SET = RuleSet(FineWeb, RULES, values, count)
