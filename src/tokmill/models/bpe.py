"""BPE: a word starts as its characters or bytes, and a list of merges joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tokmill.models.lookup import LookupModel
from tokmill.words.byte_symbols import BYTE_SYMBOLS, unspell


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
class ByteBpe(Bpe):
    """BPE over bytes, as GPT-2 has it: a token is a stretch of the text, with no mark on it."""

    def token_bytes(self, token: str) -> bytes:
        return unspell(token)

    @property
    def missing_bytes(self) -> list[int]:
        return [byte for byte, symbol in enumerate(BYTE_SYMBOLS) if symbol not in self.vocab]

    def token_widths(self) -> list[int]:
        if any(step.get("add_prefix_space") for step in self.rules.splits):
            return []
        widths = [0] * self.size
        for text, index in self.vocab.items():
            widths[index] = len(text)
        for each in self.added:
            widths[each.id] = len(each.content.encode())
        return widths
