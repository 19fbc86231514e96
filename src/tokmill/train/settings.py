"""The settings that the ways of training share."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural
from tokmill.core.settings import Settings, VocabSize
from tokmill.models.model import AddedToken
from tokmill.models.special_tokens import SpecialTokens


class Training(Settings):
    """What every use of the merge loop has."""

    vocab_size: VocabSize
    """The number of tokens, special ones included."""
    min_frequency: Annotated[int, Field(ge=0)] = 0
    """Stop when no pair occurs this often."""


class FreshTraining(Training):
    """For a model that starts from nothing."""

    special_tokens: SpecialTokens = []
    """The first ids, in order: each a text, or `{token: TEXT, special: false}`."""
    reserve_to: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Add `<|reserved_0|>` and so on, until there are this many special tokens."""
    allow_plain_words: bool = False
    """Allow a special token such as `user`, although it cuts up `username` in ordinary text."""

    @property
    def added(self) -> tuple[AddedToken, ...]:
        tokens = [(each.token, each.special) for each in self.special_tokens]
        tokens += [(f"<|reserved_{n}|>", True) for n in range(self.reserve_to - len(tokens))]
        return tuple(
            AddedToken(index, text, special=special) for index, (text, special) in enumerate(tokens)
        )

    def check_room(self, alphabet: int) -> None:
        if self.vocab_size < (least := len(self.added) + alphabet):
            raise SettingError(
                "vocab_size",
                f"{self.vocab_size:,} cannot hold {plural(len(self.added), 'special token')} and "
                f"an alphabet of {alphabet:,}; use at least {least:,}",
            )

    @model_validator(mode="after")
    def _sound_tokens(self) -> Self:
        seen = set()
        for each in self.added:
            if each.content in seen:
                raise ValueError(f"special_tokens has {each.content} twice; keep one")
            seen.add(each.content)
            plain = all(c.isalnum() or c.isspace() for c in each.content)
            if plain and each.special and not self.allow_plain_words:
                raise ValueError(
                    f"the special token {each.content!r} is a plain word, and would cut up "
                    f"ordinary text; write it as <|{each.content}|>, or set "
                    "allow_plain_words: true"
                )
        if 0 < self.reserve_to < len(self.special_tokens):
            raise ValueError("there are more special_tokens than reserve_to; raise it")
        return self
