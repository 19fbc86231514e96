"""Writing systems: which text is in one, and a split that keeps its words whole."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError
from tokmill.core.records import Json
from tokmill.core.unicode import END, members
from tokmill.words.presets import isolate, spelled_out
from tokmill.words.rules import WordRules, sequence

SCRIPTS = (
    "Latin", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Bengali", "Tamil", "Telugu",
    "Kannada", "Malayalam", "Thai", "Khmer", "Myanmar", "Georgian", "Armenian", "Ethiopic",
    "Hangul", "Han", "Hiragana", "Katakana", "Gujarati", "Gurmukhi", "Oriya", "Sinhala", "Lao",
    "Tibetan",
)  # fmt: skip
# As a rule these are written with no combining marks, so a split by letters leaves words whole.
UNMARKED = {
    "Latin", "Cyrillic", "Greek", "Georgian", "Armenian", "Ethiopic", "Hangul", "Han", "Hiragana",
    "Katakana",
}  # fmt: skip


def class_of(scripts: Sequence[str]) -> str:
    return "[" + "".join(rf"\p{{{name}}}" for name in scripts) + "]"


def points_of(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def main_script(text: str) -> str | None:
    """The one that has the most of a text's characters."""
    points = points_of(text)
    counts = [np.count_nonzero(members(class_of([name]))[points]) for name in SCRIPTS]
    return SCRIPTS[counts.index(max(counts))] if any(counts) else None


def cuts_words(rules: WordRules, scripts: Sequence[str]) -> bool:
    """Whether a split cuts the words of these scripts at their vowel signs."""
    if not scripts or not rules.is_byte_level:
        return False
    split = rules.library().pre_tokenizer.pre_tokenize_str
    for name in set(scripts) - UNMARKED:
        letter, sign = (members(class_of([name])) & members(each) for each in (r"\p{Lo}", r"\p{M}"))
        if (
            sign.any()
            and len(split(chr(letter.argmax()) + chr(sign.argmax()) + chr(letter.argmax()))) > 1
        ):
            return True
    return False


def with_whole_words(rules: WordRules, scripts: Sequence[str]) -> WordRules:
    """The same split, but that it first sets the scripts' words apart, and then leaves them."""
    if not cuts_words(rules, scripts):
        return rules
    letter = rf"[{class_of(scripts)}&&[\p{{L}}\p{{M}}]]"
    word = rf" ?{letter}[{letter}\p{{M}}\x{{200C}}\x{{200D}}]*"

    def sparing(step: Json) -> Json:
        if step.get("behavior") == "Isolated" and "Regex" in step["pattern"]:
            return isolate(f"{word}|{step['pattern']['Regex']}")
        return step

    last = rules.splits[-1]
    steps = [isolate(word), *map(sparing, spelled_out(rules))]
    if last.get("add_prefix_space"):  # it would go before every word, and not only the first
        problem = "the base puts a space before each text, so its split cannot keep words whole"
        raise SettingError("scripts", f"{problem}; set split: o200k too, which changes other ids")
    return rules._replace(
        pre_tokenizer=sequence([*steps, last | {"use_regex": False}], "pretokenizers")
    )


@cache
def _starts(pattern: str) -> frozenset[bytes]:
    """The characters of a class in UTF-8, and the first bytes that are all but its own.

    A longer character can only be built through its first bytes. Those count if most characters
    that start so are in the class; a single byte, only if all are.
    """
    inside, assigned = members(pattern), ~members(r"\p{Cn}")
    found = {chr(point).encode() for point in np.flatnonzero(inside).tolist()}
    for start in {each[:length] for each in found for length in range(1, len(each))}:
        left = (2 if start[0] < 0xE0 else 3 if start[0] < 0xF0 else 4) - len(start)
        low = start[0] & 0xFF >> len(start) + left + 1
        for byte in start[1:]:
            low = low << 6 | byte & 0x3F
        block = slice(low << 6 * left, min(END, low + 1 << 6 * left))
        ours, every = np.count_nonzero(inside[block]), np.count_nonzero(assigned[block])
        if ours == every or (len(start) > 1 and 2 * ours > every):
            found.add(start)
    return frozenset(found)


def holds(token: bytes, scripts: Sequence[str]) -> bool:
    """Whether a token has a character of the scripts, or ends with the first bytes of one.

    >>> letter = "क".encode()
    >>> [holds(each, ["Devanagari"]) for each in (letter + b"!", letter[:2], letter[1:], b"the")]
    [True, True, False, False]
    """
    starts = _starts(class_of(scripts))
    if any(token[-length:] in starts for length in (1, 2, 3)):
        return True
    return any(each.encode() in starts for each in token.decode(errors="ignore"))
