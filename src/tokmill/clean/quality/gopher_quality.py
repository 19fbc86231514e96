"""Gopher's rules for what prose looks like (arXiv 2112.11446, appendix A)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from tokmill.clean.quality.rules import (
    CODE,
    LISTS,
    SHORT,
    Number,
    Part,
    Ratio,
    Rule,
    RuleSet,
    ratio,
)
from tokmill.clean.quality.words import (
    ALNUM,
    BEFORE,
    DOT,
    FIRST,
    HASH,
    KINDS,
    LAST,
    LETTER,
    LINE,
    LINES_AT,
    WORD,
    WORDS_AT,
    Cut,
    last_character,
    word_hash,
)
from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, kernel, wide
from tokmill.core.settings import Settings


class GopherQuality(Settings):
    """The limits of `gopher_quality`. `null` turns one off."""

    min_words: Number = 50
    """Words with a letter or a digit."""
    max_words: Number = 100_000
    """The same."""
    min_mean_word_length: Ratio = 3
    """Of those words, in characters."""
    max_mean_word_length: Ratio = 10
    """The same."""
    max_hashes: Ratio = 0.1
    """`#` for each word. From here on, a mark counts as a word too."""
    max_ellipses: Ratio = 0.1
    """`...` or `…` for each word."""
    max_bullet_lines: Part = 0.9
    """The share of lines that start with `•` or `-`."""
    max_ellipsis_lines: Part = 0.3
    """The share of lines that end in an ellipsis."""
    min_letter_words: Part = 0.8
    """The share of words that have a letter."""
    min_stop_words: Number = 2
    """How many of `stop_words` it has."""
    stop_words: list[Annotated[str, Field(pattern=r"^\S+$")]] = [
        *("the", "be", "to", "of", "and", "that", "have", "with")
    ]
    """Common words of the language. Case counts."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for name in ("words", "mean_word_length"):
            least, most = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if None not in (least, most) and most < least:
                raise ValueError(f"max_{name} is below min_{name}, so nothing would stay")
        if len(set(self.stop_words)) < (self.min_stop_words or 0):
            raise ValueError(
                "there are fewer stop_words than min_stop_words, so nothing would stay"
            )
        return self


# What is counted. From STOPS on, there is a column for each stop word.
ALL, WORDS, CHARS, LETTERED, HASHES, ELLIPSES, LINES, BULLETED, TRAILING, STOPS = range(10)
NUMBER_SIGN, HYPHEN, BULLET, ELLIPSIS = map(ord, "#-•…")
ELLIPSIS_END = "…".encode()[-1]


@kernel
def _count(
    data: Array, words: Array, lines: Array, firsts: Array, stops: Array, counts: Array
) -> None:
    for text in range(len(counts)):
        start, stop = firsts[text, WORDS_AT], firsts[text + 1, WORDS_AT]
        plain = chars = lettered = hashes = ellipses = wide(0)
        for row in range(start * WORD, stop * WORD, WORD):
            is_plain = at(words, row + KINDS) & ALNUM != 0
            plain, lettered = plain + is_plain, lettered + (at(words, row + KINDS) & LETTER != 0)
            chars += is_plain * (at(words, row + WORD + BEFORE) - at(words, row + BEFORE))
        for place in range(len(stops)):
            for row in range(start * WORD, stop * WORD, WORD):
                if at(words, row + HASH) == at(stops, place):
                    counts[text, STOPS + place] = 1
                    break
        for line in range(firsts[text, LINES_AT], firsts[text + 1, LINES_AT]):
            first, last = at(lines, line * LINE + FIRST), at(lines, line * LINE + LAST)
            counts[text, LINES] += 1
            if first == last:
                continue
            dots = suspects = wide(0)
            for index in range(first, last):  # many bytes at a time
                hashes += at(data, index) == NUMBER_SIGN
                suspects += (at(data, index) == DOT) + 3 * (at(data, index) == ELLIPSIS_END)
            index = first if suspects >= 3 else last
            while index < last:
                point, index = character(data, index)
                dots = dots + 1 if point == DOT else 0
                if point == ELLIPSIS or (dots and dots % 3 == 0):
                    ellipses += 1
            point = character(data, first)[0]
            counts[text, BULLETED] += point in (HYPHEN, BULLET)
            counts[text, TRAILING] += dots >= 3 or last_character(data, last) == ELLIPSIS
        counts[text, ALL], counts[text, WORDS], counts[text, CHARS] = stop - start, plain, chars
        counts[text, LETTERED], counts[text, HASHES] = lettered, hashes
        counts[text, ELLIPSES] = ellipses


def count(texts: Cut, limits: GopherQuality) -> Array:
    stops = np.array([*map(word_hash, dict.fromkeys(limits.stop_words))], np.int64)
    counts = np.zeros((texts.size, STOPS + len(stops)), np.int64)
    _count(*texts, stops, counts)
    return counts


def values(counts: Array) -> list[Array]:
    of = counts.T
    return [
        *[of[WORDS]] * 2,
        *[ratio(of[CHARS], of[WORDS])] * 2,
        *ratio(of[[HASHES, ELLIPSES]], of[ALL]),
        *ratio(of[[BULLETED, TRAILING]], of[LINES]),
        ratio(of[LETTERED], of[ALL]),
        np.count_nonzero(of[STOPS:], axis=0),
    ]


RULES = {
    "min_words": Rule("words", SHORT),
    "max_words": Rule("words", "its documents are whole books, or whole files of many texts"),
    "min_mean_word_length": Rule("mean word length", f"it is not English, or {CODE}"),
    "max_mean_word_length": Rule("mean word length", f"its script has no spaces, or {CODE}"),
    "max_hashes": Rule("# for each word", CODE),
    "max_ellipses": Rule("ellipses for each word", "it is tables of contents, or excerpts"),
    "max_bullet_lines": Rule("share of lines with a bullet", LISTS),
    "max_ellipsis_lines": Rule("share of lines that end in an ellipsis", "it is excerpts"),
    "min_letter_words": Rule("share of words with a letter", CODE),
    "min_stop_words": Rule("stop words", "it is not English"),
}
RULE_SET = RuleSet(GopherQuality, RULES, values, count)
