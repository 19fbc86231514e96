"""How much text is in which script, so that a warning can say why the rules do not suit it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, kernel, load8
from tokmill.core.spans import Texts
from tokmill.core.unicode import END, class_edges

ALL = "all"  # in place of a script: the whole text
SPACELESS = {
    "Chinese or Japanese": r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}]",
    "Thai, Lao, Khmer or Burmese": r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
}
NAMED = ("Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Hangul")
SCRIPTS = {  # of two, the later one holds
    "non-Latin": r"[\p{L}\p{M}&&[^\p{Latin}\p{Common}\p{Inherited}]]",
    **{name: rf"\p{{{name}}}" for name in NAMED},
    **SPACELESS,
}
NOT_ASCII = -0x7F7F7F7F7F7F7F80  # the high bit of each of eight bytes


@cache
def _columns() -> Array:
    table = np.zeros(END, np.uint8)
    for column, pattern in enumerate(SCRIPTS.values(), 1):
        for start, stop in class_edges(pattern).reshape(-1, 2).tolist():
            table[start:stop] = column
    return table


@kernel
def _count(data: Array, starts: Array, ends: Array, columns: Array, counts: Array) -> None:
    for text in range(len(starts)):
        index, end = at(starts, text), at(ends, text)
        while index < end:
            if index + 8 <= end and not load8(data, index) & NOT_ASCII:
                index += 8
            else:
                point, after = character(data, index)
                counts[text, at(columns, point)] += after - index
                index = after
        counts[text, 0] = end - at(starts, text)


def script_bytes(texts: Texts) -> Array:
    """For each text, the bytes of ALL and of each of SCRIPTS."""
    counts = np.zeros((texts.size, 1 + len(SCRIPTS)), np.int64)
    _count(*texts, _columns(), counts)
    return counts


@dataclass(frozen=True)
class Scripts:
    """The bytes of a label's text, by script."""

    judged: dict[str, int] = field(default_factory=dict)  # all that was put to the rules
    passed: dict[str, int] = field(default_factory=dict)  # of that, what they did not drop
    removed: dict[str, int] = field(default_factory=dict)  # from that, by c4


class ScriptCounts:
    def __init__(self) -> None:
        self._sums: dict[str, Array] = defaultdict(lambda: np.zeros((3, 1 + len(SCRIPTS)), int))

    def add(self, labels: Sequence[str], before: Texts, after: Texts | None, passed: Array) -> None:
        """`after` is None if no text has changed."""
        counts = script_bytes(before)
        removed = 0 * counts if after is None else counts - script_bytes(after)
        parts = np.stack([counts, counts * passed[:, None], removed * passed[:, None]], 1)
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        owners = np.array([*map(numbers.get, labels)])
        for label, number in numbers.items():
            self._sums[label] += parts[owners == number].sum(0)

    def by_label(self) -> dict[str, Scripts]:
        return {
            label: Scripts(*(dict(zip([ALL, *SCRIPTS], x, strict=True)) for x in sums.tolist()))
            for label, sums in self._sums.items()
        }
