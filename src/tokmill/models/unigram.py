"""Unigram: each token has a score, and a word is cut so that the scores add up highest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tokmill.models.model import Model, numbered


@dataclass(frozen=True, kw_only=True, repr=False)
class Unigram(Model):
    family = "Unigram"

    unk_id: int | None = None
    vocab: Sequence[tuple[str, float]]  # in order of id
    byte_fallback: bool = False

    @property
    def own_ids(self) -> Mapping[str, int]:
        return numbered(text for text, _ in self.vocab)

    @property
    def unknown_id(self) -> int | None:
        return self.unk_id

    def _renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, vocab=[(names.get(text, text), score) for text, score in self.vocab])
