"""BPE: a word starts as its characters or bytes, and a list of merges joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tokmill.models.byte_level import ByteLevel
from tokmill.models.lookup import LookupModel


@dataclass(frozen=True, kw_only=True, repr=False)
class Bpe(LookupModel):
    family = "BPE"

    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    vocab: Mapping[str, int]
    merges: Sequence[Sequence[str]]  # pairs, the first to apply first

    @property
    def is_marked(self) -> bool:
        """Whether its tokens say where in a word they stand."""
        return bool(self.continuing_subword_prefix or self.end_of_word_suffix)

    def merged(self, left: str, right: str) -> str:
        """The token that a merge makes: `a` and `##b` give `ab`."""
        return left + right[len(self.continuing_subword_prefix or "") :]

    def _renamed(self, names: Mapping[str, str]) -> Self:
        """No merge leads to or from a renamed token."""
        marked = len(self.continuing_subword_prefix or "")
        merges = [
            pair
            for pair in self.merges
            if not (pair[0] in names or pair[1] in names or pair[0] + pair[1][marked:] in names)
        ]
        return replace(super()._renamed(names), merges=merges)

    def _only(self, ids: Mapping[str, int]) -> Self:
        merges = [pair for pair in self.merges if {*pair, self.merged(*pair)} <= ids.keys()]
        return replace(super()._only(ids), merges=merges)

    def cut(self, size: int) -> Self:
        smaller = self._first_tokens(size, self.continuing_subword_prefix or "")
        merges = [
            pair for pair in self.merges if {*pair, self.merged(*pair)} <= smaller.vocab.keys()
        ]
        # Training stops at the last new token, before a later merge can spell an added one.
        added = {each.content for each in self.added}
        while size < self.size and merges and self.merged(*merges[-1]) in added:
            merges.pop()
        return replace(smaller, merges=merges)


@dataclass(frozen=True, kw_only=True, repr=False)
class ByteBpe(Bpe, ByteLevel):
    """BPE over bytes, as GPT-2 has it."""
