"""WordPiece: a word is cut by taking its longest known start, again and again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tokmill.models.lookup import LookupModel


@dataclass(frozen=True, kw_only=True, repr=False)
class WordPiece(LookupModel):
    family = "WordPiece"

    unk_token: str
    continuing_subword_prefix: str
    max_input_chars_per_word: int
    vocab: Mapping[str, int]

    def cut(self, size: int) -> Self:
        return self._first_tokens(size, self.continuing_subword_prefix)
