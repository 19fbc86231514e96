"""Whether a tokenizer was trained on the text that it is measured on.

A document was seen if the tokenizer's sketch holds all of it, or most of its parts: it may have
stood in a longer document, or have been cut into shorter ones. But a part or two can be a common
phrase. So few count only where most documents are like that; else the answer may be unknown.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Texts
from tokmill.count.sketch import MOST, MOST_PARTS, Sketch, hashes_of, look_up

MAX_TRAINED = 0.05  # the share of the text that a tokenizer may have been trained on, and still win
ENOUGH = 5  # matches that are no chance: parts of one document, or documents


class Trained(NamedTuple):
    """Which of some texts a tokenizer was trained on."""

    seen: int
    checked: int  # those of which its sketch can tell
    by_parts: bool = False  # whether it took their parts to find them
    is_sure: bool = True  # False if their parts leave room for more

    @property
    def is_in_doubt(self) -> bool:
        """Whether its share could be too large, and does not show it."""
        return self.share is None or (not self.is_sure and self.share <= MAX_TRAINED)

    @property
    def share(self) -> float | None:
        """None if it is not known. That no whole document matches is not enough to say 0."""
        return self.seen / self.checked if self.seen or (self.checked and self.is_sure) else None


class Leaks(NamedTuple):
    total: Trained
    by_label: dict[str, Trained]


class _Matches(NamedTuple):
    """Each has a value for each document."""

    is_held: Array  # as a whole
    is_told: Array
    held: Array  # of its parts
    told: Array

    @property
    def is_alike(self) -> Array:
        found: Array = 2 * self.held > self.told
        return found

    @property
    def are_most_alike(self) -> bool:
        alike = np.count_nonzero(self.is_alike)
        return bool(alike >= ENOUGH and 2 * alike > np.count_nonzero(self.told))


def _matches(sketch: Sketch, batch: Texts, common: Array) -> _Matches:
    hashes = hashes_of(batch)
    parts = look_up(
        hashes.parts[:0] if sketch.parts is None else sketch.parts, MOST_PARTS, hashes.parts
    )
    counts = ~np.isin(hashes.parts, common) & (sketch.parts is not None)
    held, told = (np.diff(offsets_of(each & counts)[hashes.offsets]) for each in parts)
    return _Matches(*look_up(sketch.hashes, MOST, hashes.documents), held, told)


def _joined(matches: list[_Matches]) -> _Matches:
    return _Matches(*map(np.concatenate, zip(*matches, strict=True)))


def _trained(found: _Matches, is_seen: Array) -> Trained:
    """`is_seen` is what their parts say of the documents."""
    has_parts = found.told > 0
    checked, seen = int(has_parts.sum()), int((has_parts & (is_seen | found.is_held)).sum())
    doubtful = np.count_nonzero(found.is_alike & ~is_seen & ~found.is_held)
    is_sure = bool(found.told.sum() >= ENOUGH and doubtful <= MAX_TRAINED * checked)
    whole = Trained(int(found.is_held.sum()), int(found.is_told.sum()), False, is_sure)
    if (is_seen & ~found.is_held).any() and seen * whole.checked >= whole.seen * checked:
        return Trained(seen, checked, True, is_sure)
    return whole


def _leaks(sketch: Sketch, texts: Mapping[str, list[Texts]], common: Array) -> Leaks:
    found = {k: _joined([_matches(sketch, x, common) for x in each]) for k, each in texts.items()}
    every = _joined([*found.values()])
    alike = every.are_most_alike
    seen = {
        label: each.is_alike & ((each.held >= ENOUGH) | (alike or each.are_most_alike))
        for label, each in found.items()
    }
    by_label = {label: _trained(each, seen[label]) for label, each in found.items()}
    total = _trained(every, np.concatenate([*seen.values()]))
    # A few long documents must not speak for many short ones from elsewhere.
    sure = sum(len(seen[label]) for label, each in by_label.items() if each.is_sure)
    return Leaks(total._replace(is_sure=total.is_sure and 2 * sure > len(every.told)), by_label)


def in_documents(sketch: Sketch, texts: Mapping[str, list[Texts]], training: list[Texts]) -> Leaks:
    """`training` is from the same corpus. Parts that it has too are boilerplate, and say nothing.

    Nor do parts count against the corpus's own tokenizers: its cleaning says what is a copy.
    """
    if sketch.is_own:
        hashes = {k: np.concatenate([hashes_of(x).documents for x in texts[k]]) for k in texts}
        total = Trained(*sketch.overlap(np.concatenate([*hashes.values()])))
        return Leaks(total, {k: Trained(*sketch.overlap(each)) for k, each in hashes.items()})
    common = [np.empty(0, np.int64)]
    if sketch.parts is not None:
        every = (hashes_of(batch).parts for batch in training)
        common += [each[look_up(sketch.parts, MOST_PARTS, each)[0]] for each in every]
    return _leaks(sketch, texts, np.unique(np.concatenate(common)))


def in_parallel(sketch: Sketch, texts: Mapping[str, Texts]) -> Leaks:
    """Cleaning drops only exact copies of these, so their parts count for every tokenizer."""
    return _leaks(sketch, {label: [each] for label, each in texts.items()}, np.empty(0, np.int64))
