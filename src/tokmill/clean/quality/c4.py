"""C4's rules (arXiv 1910.10683), which remove lines and then judge what is left.

A line is judged as it will be stored, without its citations. So a second pass changes nothing.
"""

from functools import cache
from typing import Annotated

import numpy as np
from pydantic import Field

from tokmill.clean.quality.rules import CODE, SHORT, Number, Rule, RuleSet
from tokmill.clean.quality.words import BREAK, CLOSES, CR, DOT, LF, SPACE, STOP, classes
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.jit.kernel import at, character, helper, kernel, wide
from tokmill.core.settings import Settings
from tokmill.core.spans import Texts


class C4(Settings):
    """The limits of `c4`. The first three judge what is left; `null` turns one of them off."""

    max_lorem_ipsum: Number = 0
    """Lines with "lorem ipsum"."""
    max_curly_brackets: Number = 0
    """How many `{` it has."""
    min_sentences: Number = 5
    """Each line that stays is one at least."""
    min_line_words: Annotated[int, Field(ge=0, lt=2**31)] = 3
    """Remove lines with fewer words, counted between spaces."""
    max_word_length: Annotated[int, Field(ge=1, lt=2**31)] | None = 1000
    """Remove lines with a longer word, in characters."""
    line_phrases: list[Annotated[str, Field(min_length=3)]] = [
        *("javascript", "terms of use", "privacy policy", "cookie policy"),
        *("uses cookies", "use of cookies", "use cookies"),
    ]
    """Remove lines with one of these. A to Z match in either case."""
    line_punctuation: bool = False
    """Remove lines that end in none of `.?!"'`, or in `...`, as C4 did and FineWeb did not."""
    remove_citations: bool = True
    """Remove `[1]`, `[]`, `[edit]` and `[citation needed]`."""


LOREM, CURLY, SENTENCES, CHANGED = range(4)  # what is counted
# The places of some fixed texts among the phrases. Those of `line_phrases` follow.
EDIT, NEEDED, ELLIPSIS, LOREM_IPSUM, REMOVING = range(5)
FIXED = ("[edit", "[citation needed", "...", "lorem ipsum")
ENDINGS = tuple(b".?!\"'")
OPENING, CLOSING, BRACE, ZERO, NINE, CAPITAL_A, CAPITAL_Z = b"[]{09AZ"
TAILS = 1 << 15  # five bits of each of a phrase's last three bytes, which are alike in either case


@helper
def _ends_with(out: Array, start: int, end: int, phrases: Array, edges: Array, phrase: int) -> bool:
    first, size = at(edges, phrase), at(edges, phrase + 1) - at(edges, phrase)
    if end - start < size:
        return False
    for offset in range(size):
        byte = at(out, end - size + offset)
        if phrase >= LOREM_IPSUM and CAPITAL_A <= byte <= CAPITAL_Z:
            byte |= 32
        if byte != at(phrases, first + offset):
            return False
    return True


@helper
def _citation(out: Array, start: int, end: int, phrases: Array, edges: Array) -> int:
    """Where the citation starts that a `]` at the end would close; or -1."""
    for phrase in (EDIT, NEEDED):
        if _ends_with(out, start, end, phrases, edges, phrase):
            return end - at(edges, phrase + 1) + at(edges, phrase)
    while end > start and ZERO <= at(out, end - 1) <= NINE:
        end -= 1
    return end - 1 if end > start and at(out, end - 1) == OPENING else -1


@helper
def _phrases_in(
    out: Array, start: int, end: int, phrases: Array, edges: Array, tails: Array
) -> tuple[bool, bool]:
    """Whether a line has one that removes it, and "lorem ipsum"."""
    tail, has_lorem = wide(0), False
    for index in range(start, end):
        tail = (tail << 5 | at(out, index) & 31) & TAILS - 1
        if at(tails, tail):
            for phrase in range(LOREM_IPSUM, len(edges) - 1):
                if _ends_with(out, start, index + 1, phrases, edges, phrase):
                    if phrase >= REMOVING:
                        return True, has_lorem
                    has_lorem = True
    return False, has_lorem


@helper
def _survey(out: Array, index: int, end: int, table: Array) -> tuple[int, int, int, int, int]:
    """A line's words, the longest's length, its sentences, its `{`, and its end without spaces."""
    words = longest = sentences = braces = size = last = wide(0)
    edge, stopped = index, True
    while index < end:
        point, index = character(out, index)
        kind = at(table, point)
        if kind & SPACE:
            size = last = wide(0)
            continue
        if not size:
            words, sentences, stopped = words + 1, sentences + stopped, False
        if kind & STOP:
            stopped = point != DOT or last != DOT
        elif not kind & CLOSES:
            stopped = False
        size, braces, last, edge = size + 1, braces + (point == BRACE), point, index
        longest = max(longest, size)
    return words, longest, sentences, braces, edge


@kernel
def _remove_lines(
    data: Array, starts: Array, ends: Array, table: Array, phrases: Array, edges: Array,
    tails: Array, min_words: int, max_length: int, punctuated: bool, citations: bool,
    out: Array, offsets: Array, counts: Array,
) -> None:  # fmt: skip
    for text in range(len(starts)):
        index, end = at(starts, text), at(ends, text)
        home = start = done = at(offsets, text)  # `done` is the end of the last line with words
        while index < end:
            stop = start
            while index < end:
                point, after = character(data, index)
                kind, opened = at(table, point), -1
                if kind & BREAK:
                    index = after + (point == CR and after < end and at(data, after) == LF)
                    break
                if citations and point == CLOSING:
                    opened = _citation(out, start, stop, phrases, edges)
                if opened >= 0:
                    stop = opened
                elif stop > start or not kind & SPACE:
                    out[np.uint64(stop)], stop = at(data, index), stop + 1
                    for rest in range(index + 1, after):
                        out[np.uint64(stop)], stop = at(data, rest), stop + 1
                index = after
            words, longest, sentences, braces, stop = _survey(out, start, stop, table)
            if words < min_words or longest > max_length or stop == home:
                continue
            if punctuated and (
                not words
                or at(out, stop - 1) not in ENDINGS
                or _ends_with(out, start, stop, phrases, edges, ELLIPSIS)
            ):
                continue
            is_removed, has_lorem = _phrases_in(out, start, stop, phrases, edges, tails)
            if not is_removed:
                counts[text, LOREM] += has_lorem
                counts[text, CURLY] += braces
                counts[text, SENTENCES] += sentences
                out[stop], start, done = LF, stop + 1, stop if words else done
        offsets[text + 1], index = done, at(starts, text)
        same = done - home == end - index
        while same and index < end:
            same, index, home = at(data, index) == at(out, home), index + 1, home + 1
        counts[text, CHANGED] = not same


@cache
def _phrases(removing: tuple[str, ...]) -> tuple[Array, Array, Array]:
    every, tails = (
        [each.encode().lower() for each in (*FIXED, *removing)],
        np.zeros(TAILS, np.uint8),
    )
    for *_, one, two, three in every[LOREM_IPSUM:]:
        tails[(one & 31) << 10 | (two & 31) << 5 | three & 31] = 1
    return np.frombuffer(b"".join(every), np.uint8), offsets_of([*map(len, every)]), tails


def remove_lines(texts: Texts, limits: C4) -> tuple[Texts, Array]:
    """What is left of each text, and its counts."""
    out, offsets = np.empty(texts.length + 1, np.uint8), np.zeros(texts.size + 1, np.int64)
    counts = np.zeros((texts.size, CHANGED + 1), np.int64)
    _remove_lines(
        *texts, classes(), *_phrases(tuple(limits.line_phrases)), limits.min_line_words,
        limits.max_word_length or 2**31, limits.line_punctuation, limits.remove_citations,
        out, offsets, counts,
    )  # fmt: skip
    return Texts.of(out, offsets), counts


RULES = {
    "max_lorem_ipsum": Rule('lines with "lorem ipsum"', "it is templates with placeholder text"),
    "max_curly_brackets": Rule("curly brackets", CODE),
    "min_sentences": Rule("sentences", SHORT),
}
RULE_SET = RuleSet(C4, RULES, lambda counts: [*counts.T[:CHANGED]], None)
