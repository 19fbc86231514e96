"""Unigram: each token has a score, and a word is cut so that the scores add up highest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from tokmill.models.byte_level import ByteLevel
from tokmill.models.model import Model, numbered

NEVER = -10_000.0  # the score of a token that text should not become, such as `<0x41>`


@dataclass(frozen=True, kw_only=True, repr=False)
class Unigram(Model):
    family = "Unigram"

    unk_id: int | None = None
    vocab: Sequence[tuple[str, float]]  # in order of id
    byte_fallback: bool = False

    @cached_property
    def own_ids(self) -> Mapping[str, int]:
        return numbered(text for text, _ in self.vocab)

    @property
    def unknown_id(self) -> int | None:
        return self.unk_id

    @cached_property
    def adds_up_exactly(self) -> bool:
        """Whether its scores do. Else rounding decides between two cuts that are equally good."""
        return all(abs(score) < 2**14 and score * 256 % 1 == 0 for _, score in self.vocab)

    def _renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, vocab=[(names.get(text, text), score) for text, score in self.vocab])

    def _only(self, ids: Mapping[str, int]) -> Self:
        scores = dict(self.vocab)
        unk_id = None if self.unk_id is None else ids[self.vocab[self.unk_id][0]]
        vocab = [(text, scores[text]) for text in ids if text in scores]
        return replace(self, vocab=vocab, unk_id=unk_id)


@dataclass(frozen=True, kw_only=True, repr=False)
class ByteUnigram(Unigram, ByteLevel):
    """Unigram over bytes."""
