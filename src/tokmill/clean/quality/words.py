"""Cut texts into lines and words, in one pass that the rule sets share.

The limits were tuned on spaCy's words, so these are much like them. Text is cut at spaces. Marks at
both ends of each part are words of their own, and so is a hyphen or the like before a letter:

    (don't re-run os.path...)    ( don 't re - run os.path ... )
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, helper, kernel, load8, mix, wide
from tokmill.core.spans import Texts
from tokmill.core.unicode import END, class_edges

SPACE, BREAK, LETTER, ALNUM, OPENS, CLOSES, JOINS, ICON, APOSTROPHE, STOP = (
    1 << bit for bit in range(10)
)
_MARK = r"[[\p{P}\p{So}\p{Sc}<>`´]&&[^\-/\\@.]]"
CLASSES = {
    SPACE: r"[\s\x1c-\x1f]",
    BREAK: r"[\n-\r\x1c-\x1e\x{85}\x{2028}\x{2029}]",  # as for str.splitlines
    LETTER: r"[\p{L}\p{M}]",
    ALNUM: r"[\p{L}\p{M}\p{N}]",
    OPENS: f"[{_MARK}=+]",
    CLOSES: f"[{_MARK}.]",
    JOINS: r"[\-–—~,:<>=/]",
    ICON: r"\p{So}",
    APOSTROPHE: "['’]",
    STOP: r"\p{Sentence_Terminal}",
}
DOT, COLON, SLASH, CR, LF = b".:/\r\n"
FACTOR = 0x1E3779B97F4A7C15

# Of a word: its hash, the characters in all words before it, and the classes of its own
HASH, BEFORE, KINDS, WORD = 0, 1, 2, 3
# Of a line, after HASH: its characters; where it ends; and its start and end without spaces
CHARS, EDGE, FIRST, LAST, LINE = 1, 2, 3, 4, 5
# Of a text: its first word and line, and the characters and line ends in all texts before it
WORDS_AT, LINES_AT, CHARS_AT, BREAKS_AT = range(4)


class Cut(NamedTuple):
    data: Array
    words: Array  # WORD numbers for each, and for one more
    lines: Array  # LINE numbers for each
    firsts: Array  # a row for each text, and for one more

    @property
    def size(self) -> int:
        return len(self.firsts) - 1

    def each(self, column: int) -> Array:
        """How many words, lines, characters or line ends each text has. CR LF is one character."""
        return np.diff(self.firsts[:, column])


@cache
def classes() -> Array:
    """By code point."""
    table = np.zeros(END, np.uint16)
    for bit, pattern in CLASSES.items():
        for start, stop in class_edges(pattern).reshape(-1, 2).tolist():
            table[start:stop] |= bit
    return table


def word_hash(word: str) -> int:
    value = 0
    for each in word:
        value = (value + ord(each)) * FACTOR
    return (value + 2**63) % 2**64 - 2**63


@helper
def _add_word(words: Array, count: int, value: int, chars: int, kinds: int) -> int:
    row = np.uint64(count * WORD)
    words[row + np.uint64(HASH)], words[row + np.uint64(KINDS)] = value, kinds
    words[row + np.uint64(WORD + BEFORE)] = at(words, count * WORD + BEFORE) + chars
    return count + 1


@helper
def _add_words(
    data: Array, index: int, tail: int, end: int, table: Array, words: Array, count: int
) -> int:
    """Those of some text without spaces, which has only closing marks from `tail` on."""
    value = chars = kinds = last = last_kind = wide(0)
    leads, joins, was_alone = True, JOINS, False
    point, after = character(data, index)
    kind = at(table, point)
    while index < end:
        coming, further = character(data, after) if after < end else (wide(0), after)
        next_kind, dots = at(table, coming), point == DOT and (last == DOT or coming == DOT)
        leads = leads and (dots or kind & OPENS != 0)
        if point == COLON and coming == SLASH and not leads:  # a URL is one word
            joins = 0
        inside = last_kind & ALNUM != 0 and next_kind & LETTER != 0
        alone = leads or dots or index >= tail or kind & ICON != 0 or (inside and kind & joins != 0)
        is_new = alone or was_alone or (inside and kind & APOSTROPHE != 0)
        if chars and is_new and not (dots and last == DOT):
            count = _add_word(words, count, value, chars, kinds)
            value = chars = kinds = wide(0)
        value, chars, kinds = (value + point) * FACTOR, chars + 1, kinds | kind
        last, last_kind, was_alone = point, kind, alone
        point, kind, index, after = coming, next_kind, after, further
    return _add_word(words, count, value, chars, kinds)


@helper
def _hash(data: Array, start: int, end: int) -> int:
    value = end - start
    while start + 8 <= end:
        value, start = mix(value * FACTOR + load8(data, start)), start + 8
    for index in range(start, end):
        value = value * FACTOR + at(data, index)
    return mix(value)


@kernel
def _cut(
    data: Array, starts: Array, ends: Array, table: Array, words: Array, lines: Array, firsts: Array
) -> None:
    count = line = total = breaks = words[BEFORE] = wide(0)
    for text in range(len(starts)):
        index, end = at(starts, text), at(ends, text)
        while index < end:
            start = first = last = after = index
            chars = point = wide(0)
            while index < end:
                point, after = character(data, index)
                kind = at(table, point)
                if kind & SPACE:
                    if kind & BREAK:
                        break
                    index, chars = after, chars + 1
                    continue
                begin = tail = index
                value = size = kinds = wide(0)
                while not kind & SPACE:
                    value, size, kinds = (value + point) * FACTOR, size + 1, kinds | kind
                    index, tail = after, tail if kind & CLOSES else after
                    if index == end:
                        break
                    point, after = character(data, index)
                    kind = at(table, point)
                if kinds & (OPENS | CLOSES | JOINS):
                    count = _add_words(data, begin, tail, index, table, words, count)
                else:
                    count = _add_word(words, count, value, size, kinds)
                first, last, chars = begin if last == start else first, index, chars + size
            row = line * LINE
            lines[row + HASH], lines[row + CHARS] = _hash(data, start, index), chars
            lines[row + EDGE], lines[row + FIRST], lines[row + LAST] = index, first, last
            line, total = line + 1, total + chars
            if index < end:
                index = after + (point == CR and after < end and at(data, after) == LF)
                total, breaks = total + 1, breaks + 1
        firsts[text + 1, WORDS_AT], firsts[text + 1, LINES_AT] = count, line
        firsts[text + 1, CHARS_AT], firsts[text + 1, BREAKS_AT] = total, breaks


def cut(texts: Texts) -> Cut:
    words, lines = (np.empty((texts.length + 1) * width, np.int64) for width in (WORD, LINE))
    firsts = np.zeros((texts.size + 1, 4), np.int64)
    _cut(*texts, classes(), words, lines, firsts)
    return Cut(texts.data, words, lines, firsts)


@helper
def last_character(data: Array, end: int) -> int:
    """The code point that ends there."""
    end -= 1
    while at(data, end) & 0xC0 == 0x80:
        end -= 1
    return character(data, end)[0]


@helper
def find_firsts(keys: Array, count: int, slots: Array, firsts: Array) -> None:
    """For each of so many hashes, the place of the first that equals it.

    There are four `slots` for each, and four more.
    """
    size = 4
    while size < 2 * count:
        size *= 2
    for slot in range(size):
        slots[slot] = -1
    for place in range(count):
        key = at(keys, place)
        slot = mix(key) & size - 1
        while at(slots, slot) >= 0 and at(keys, at(slots, slot)) != key:
            slot = slot + 1 & size - 1
        first = at(slots, slot)
        slots[np.uint64(slot)] = firsts[place] = place if first < 0 else first


def room_for_firsts(texts: Cut) -> tuple[Array, Array, Array]:
    """`keys`, `slots` and `firsts`, for the words or the lines of any one text."""
    most = 1 + max(texts.each(kind).max(initial=0) for kind in (WORDS_AT, LINES_AT))
    return np.empty(most, np.int64), np.empty(4 * most, np.int32), np.empty(most, np.int32)
