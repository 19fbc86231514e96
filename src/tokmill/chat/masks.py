"""Rendered conversations as ids, with a mask over the tokens that touch an answer."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tokmill.chat.answers import Span
from tokmill.chat.rendering import Rendered
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Texts
from tokmill.encode.encoder import Encoder, hidden_name
from tokmill.split.splitter import check_texts


class Labelled(NamedTuple):
    ids: Array
    mask: Array


def _touching(starts: Array, ends: Array, spans: list[Span]) -> Array:
    """For each token, whether it overlaps one of some spans, which are in order."""
    edges = np.array([*spans, (np.iinfo(np.int64).max,) * 2], np.int64)
    following = np.searchsorted(edges[:, 1], starts, "right")
    touching: Array = edges[following, 0] < ends
    return touching.astype(np.uint8)


class MaskEncoder:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, model = encoder, encoder.model
        self.ids, self.widths = model.specials, np.array(model.token_widths(), np.int64)
        looks_around = any(
            each.lstrip
            or each.rstrip
            or each.single_word
            or (each.normalized and model.rules.normalizers)
            for each in model.added
        )
        self.is_fast = not (encoder.why_slow or looks_around) and len(self.widths) > 0

    @cached_property
    def _library(self) -> Any:
        return self.encoder.plain.library()

    def __call__(self, batch: list[Rendered]) -> list[Labelled]:
        if not (self.is_fast and batch):
            return [*map(self._with_library, batch)]
        # The library, too, encodes the text between two special tokens on its own.
        texts = Texts.from_strings(text for each in batch for text in each.pieces[::2])
        ids, offsets = self.encoder.encode(texts).documents
        first_text = offsets_of([len(each.pieces) // 2 + 1 for each in batch])
        specials = [self.ids[token] for each in batch for token in each.pieces[1::2]]
        ids = np.insert(ids, np.delete(offsets, first_text), specials)
        edges = (offsets[first_text] + first_text - np.arange(len(first_text))).tolist()
        places = offsets_of(self.widths[ids])
        spans, exact = [], []
        for each, (start, stop) in zip(batch, pairwise(places[edges].tolist()), strict=True):
            whole = "".join(each.pieces)
            exact.append(len(whole.encode()) == stop - start)  # else a normaliser has changed it
            if exact[-1]:
                spans += [
                    (start + _bytes(whole, a), start + _bytes(whole, b)) for a, b in each.learned
                ]
        mask = _touching(places[:-1], places[1:], spans)
        return [
            Labelled(ids[start:stop], mask[start:stop]) if is_exact else self._with_library(each)
            for each, is_exact, (start, stop) in zip(batch, exact, pairwise(edges), strict=True)
        ]

    def _with_library(self, rendered: Rendered) -> Labelled:
        """The special tokens get their hidden names, which no text spells."""
        pieces = list(rendered.pieces)
        pieces[1::2] = [hidden_name(self.ids[token]) for token in pieces[1::2]]
        before, after = (offsets_of([*map(len, each)]) for each in (rendered.pieces, pieces))
        check_texts(Texts.from_strings([whole := "".join(pieces)]))
        encoding = self._library.encode(whole, add_special_tokens=False)
        spans = np.interp(np.array(rendered.learned).ravel(), before, after).round().astype(int)
        starts, ends = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
        mask = _touching(starts, np.maximum(ends, starts + 1), spans.reshape(-1, 2).tolist())
        return Labelled(np.array(encoding.ids, np.int32), mask)


def _bytes(text: str, characters: int) -> int:
    return characters if text.isascii() else len(text[:characters].encode())
