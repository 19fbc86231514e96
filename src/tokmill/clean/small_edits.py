"""Whether two texts say the same but for small edits. When in doubt, they do not.

An edit is small if it removes and adds four words at most; has no number, sign or decisive word in
it or next to it; and is not among the first or last twelve words, or the twelve before a question
mark. Plain words may be added at the very start or end. All edits together may change a tenth of
the words. So `a + b` and `a - b` differ, as do two questions about one passage.
"""

import re
import unicodedata

Words = list[str]  # with the numbers and signs between them

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"  # each character is a word
WORD = re.compile(rf"[^\W\d{UNSPACED}]+|\d+|\S")
PUNCTUATION = re.compile(
    r"""[.,;:!](?=[\s.,;:!"'\u201d]|$)|["'\u2018-\u201f«»…、。\uff01\uff0c\uff1a\uff1b]"""
    r"|[-._](?<=[^\W\d]{2}.)(?=[^\W\d]{2})"  # as in well-known
)
QUESTION_MARKS = {"?", "\uff1f", "\u061f"}
DECISIVE = {"true", "false", "yes", "no", "not", "never", "cannot", "t"}  # t, as in isn't
LONGEST = 4  # words that one edit removes and adds, in all
ANCHOR = 4  # equal words that end an edit
EDGE = 12  # words at a text's ends and before a question mark, where questions and verdicts stand
WORDS_PER_CHANGE = 10
STEPS = [(out, size - out) for size in range(1, LONGEST + 1) for out in range(size + 1)]


def words_of(text: str) -> Words:
    """Without case, spacing and the punctuation of prose.

    >>> words_of('So, is "X" != -1?')
    ['so', 'is', 'x', '!', '=', '-', '1', '?']
    """
    return WORD.findall(PUNCTUATION.sub(" ", unicodedata.normalize("NFC", text).casefold()))


def _are_plain(words: Words) -> bool:
    return all(unicodedata.category(each[0])[0] in "LM" and each not in DECISIVE for each in words)


def _is_small(words: Words, start: int, stop: int, is_addition: bool) -> bool:
    if is_addition and (start == 0 or stop == len(words)):  # such as a greeting
        return _are_plain(words[start:stop])
    return (
        start >= EDGE
        and stop + EDGE <= len(words)
        and QUESTION_MARKS.isdisjoint(words[stop : stop + EDGE])
        and _are_plain(words[start - 1 : stop + 1])
    )


def are_near(one: Words, other: Words) -> bool:
    """In one pass: at each difference, the shortest edit after which the two agree again."""
    if one == other:
        return True
    here = there = changed = 0
    while here < len(one) or there < len(other):
        if one[here : here + 1] == other[there : there + 1]:
            here, there = here + 1, there + 1
            continue
        for out, new in STEPS:
            stop, end = here + out, there + new
            if one[stop : stop + ANCHOR] == other[end : end + ANCHOR]:
                break
        else:
            return False
        adds = not (out and new)
        if not (_is_small(one, here, stop, adds) and _is_small(other, there, end, adds)):
            return False
        here, there, changed = stop, end, changed + max(out, new)
    return changed * WORDS_PER_CHANGE <= min(len(one), len(other))
