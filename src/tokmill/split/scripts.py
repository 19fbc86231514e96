"""Writing systems: which text is in one, and a split that keeps its words whole."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError
from tokmill.core.records import Json
from tokmill.core.unicode import END, members
from tokmill.split.presets import GPT2, isolate, preset_of, spelled_out
from tokmill.split.rules import WordRules, sequence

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


def main_script(texts: Sequence[str]) -> str | None:
    """The one that some tokens are for. Every corpus has Latin, so a twentieth of another wins."""
    points = points_of("".join(texts))
    counts = {name: np.count_nonzero(members(class_of([name]))[points]) for name in SCRIPTS}
    counts["Latin"] = -(-counts["Latin"] // 20)
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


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


def _word(scripts: Sequence[str]) -> str:
    letter = rf"[{class_of(scripts)}&&[\p{{L}}\p{{M}}]]"
    return rf" ?{letter}[{letter}\p{{M}}\x{{200C}}\x{{200D}}]*"


def whole_scripts(rules: WordRules) -> list[str]:
    """Those that `with_whole_words` was given, if it made this split."""
    regex = next(iter(rules.splits), {}).get("pattern", {}).get("Regex", "")
    scripts = re.findall(r"\\p\{(\w+)\}", regex.partition("&&")[0])
    return scripts if regex == _word(scripts) else []


def split_name(rules: WordRules) -> str:
    """A preset's name; else the steps, each by its regex or its kind."""
    if scripts := whole_scripts(rules):
        return f"whole {' and '.join(scripts)} words, then the base's"
    steps = (
        next(iter(each.get("pattern", {}).values()), each["type"]) for each in spelled_out(rules)
    )
    shown = (each.replace(GPT2, "gpt2") for each in steps)
    return preset_of(rules) or ", then ".join(shown) or "none"


def with_whole_words(rules: WordRules, scripts: Sequence[str]) -> WordRules:
    """The same split, but that it first sets the scripts' words apart, and then leaves them."""
    if not cuts_words(rules, scripts):
        return rules
    word = _word(scripts)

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
def _starts(pattern: str) -> tuple[set[bytes], set[bytes]]:
    """The characters of a class in UTF-8, with the first bytes that only they have; and the first
    bytes that mostly they have. A longer character can only be built through its first bytes."""
    inside, assigned = members(pattern), ~members(r"\p{Cn}")
    found = {chr(point).encode() for point in np.flatnonzero(inside).tolist()}
    shared = set()
    for start in {each[:length] for each in found for length in range(1, len(each))}:
        left = (2 if start[0] < 0xE0 else 3 if start[0] < 0xF0 else 4) - len(start)
        low = start[0] & 0xFF >> len(start) + left + 1
        for byte in start[1:]:
            low = low << 6 | byte & 0x3F
        block = slice(low << 6 * left, min(END, low + 1 << 6 * left))
        ours, every = np.count_nonzero(inside[block]), np.count_nonzero(assigned[block])
        if ours == every:
            found.add(start)
        elif len(start) > 1 and 2 * ours > every:
            shared.add(start)
    return found, shared


def holds(token: bytes, scripts: Sequence[str]) -> bool:
    """Whether a token has a character of the scripts, or ends with the first bytes of one.

    >>> letter = "क".encode()
    >>> [holds(each, ["Devanagari"]) for each in (letter + b"!", letter[:2], letter[1:], b"the")]
    [True, True, False, False]
    """
    starts, shared = _starts(class_of(scripts))
    if token in shared or any(token[-length:] in starts for length in (1, 2, 3)):
        return True
    return any(each.encode() in starts for each in token.decode(errors="ignore"))
