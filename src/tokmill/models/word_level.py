"""WordLevel: a word is one token, or unknown."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokmill.models.lookup import LookupModel


@dataclass(frozen=True, kw_only=True, repr=False)
class WordLevel(LookupModel):
    family = "WordLevel"

    vocab: Mapping[str, int]
    unk_token: str
