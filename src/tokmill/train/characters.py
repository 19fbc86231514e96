"""The alphabet of a model over characters: the common ones, and bytes for the rest."""

from collections.abc import Iterable

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, kernel
from tokmill.core.unicode import END
from tokmill.count.counts import Counts
from tokmill.models.model import AddedToken
from tokmill.split.rules import MARK
from tokmill.split.splitter import LITERAL_MARKS


@kernel
def _count_characters(data: Array, starts: Array, ends: Array, times: Array, totals: Array) -> None:
    for word in range(len(starts)):
        index = at(starts, word)
        while index < at(ends, word):
            point, index = character(data, index)
            totals[point] += at(times, word)


DROPS_TEXT = "this split drops spaces or separators, so decoding cannot restore them"


def character_counts(counts: Counts) -> Array:
    """By code point. SentencePiece's files cannot hold a NUL, so that counts as unseen."""
    totals = np.zeros(END, np.int64)
    for words, times in counts:
        _count_characters(*words, times, totals)
    totals[0] = 0
    return totals


def common_characters(totals: Array, coverage: float, most: int) -> list[str]:
    """The commonest first: as few as cover a share of the text, but any that is ASCII."""
    points = np.flatnonzero(totals)
    points = points[np.argsort(-totals[points], kind="stable")]
    before = np.cumsum(totals[points]) - totals[points]
    chosen = points[(before < coverage * totals.sum()) | (points < 128)]
    return [*map(chr, chosen[:most].tolist())]


def alphabet(totals: Array, coverage: float, room: int, needed: Iterable[str]) -> list[str]:
    """With the `needed` characters. Others take at most half of the `room` that those leave."""
    needed = dict.fromkeys(needed)
    most = max(0, room - len(needed)) // 2
    common = common_characters(totals, coverage, most + len(needed))
    others = [each for each in common if each not in needed][:most]
    return sorted([*needed, *others], key=lambda each: (-totals[ord(each)], each))


def losses(counts: Counts, added: Iterable[AddedToken]) -> list[str]:
    """Warnings of the ways in which decoding will not give the text back."""
    warnings = []
    if counts.figures.space_marks:
        warnings.append(LITERAL_MARKS.format(counts.figures.space_marks))
    if counts.rules.drops_text:
        warnings.append(DROPS_TEXT)
    if counts.rules.marks_spaces and (tags := [each for each in added if not each.special]):
        warnings.append(
            f"the text after {tags[0].content} starts with {MARK}, like any text, and so decodes "
            "with a space there; make such tokens special, or use a byte-level model"
        )
    return warnings
