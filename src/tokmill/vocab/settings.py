"""The settings that BPE and WordPiece share."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from tokmill.core.settings import Settings
from tokmill.words.pipeline import unspell
from tokmill.words.settings import Words

MAX_VOCAB = 2**24
VocabSize = Annotated[int, Field(ge=1, le=MAX_VOCAB)]


class AddedToken(Settings):
    token: Annotated[str, Field(min_length=1)]
    """The token's text."""
    special: bool = True
    """`false` makes it ordinary text with an id of its own: it survives decoding."""


def _added_token(value: object) -> object:
    return value if isinstance(value, dict) else {"token": value}


AddedTokens = list[
    Annotated[AddedToken, BeforeValidator(_added_token, json_schema_input_type=str | AddedToken)]
]


class Training(Settings):
    words: Words
    """Which text to count, and how it is cut into words."""
    vocab_size: VocabSize
    """The number of tokens, special ones included."""
    min_frequency: Annotated[int, Field(ge=0)] = 0
    """Stop when no pair occurs this often."""


class Model(Training):
    special_tokens: AddedTokens = []
    """The first ids, in order: each a text, or `{token: TEXT, special: false}`."""
    reserve_to: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Add `<|reserved_0|>` and so on, until there are this many special tokens."""
    allow_plain_words: bool = False
    """Allow a special token such as `user`, although it cuts up `username` in ordinary text."""

    @property
    def added(self) -> list[AddedToken]:
        missing = range(self.reserve_to - len(self.special_tokens))
        return [*self.special_tokens, *(AddedToken(token=f"<|reserved_{n}|>") for n in missing)]

    @model_validator(mode="after")
    def _sound_tokens(self) -> Self:
        seen = set()
        for each in self.added:
            if each.token in seen:
                raise ValueError(f"special_tokens has {each.token} twice; keep one")
            seen.add(each.token)
            plain = all(c.isalnum() or c.isspace() for c in each.token)
            if plain and each.special and not self.allow_plain_words:
                raise ValueError(
                    f"the special token {each.token!r} is a plain word, and would cut up ordinary "
                    f"text; write it as <|{each.token}|>, or set allow_plain_words: true"
                )
        if 0 < self.reserve_to < len(self.special_tokens):
            raise ValueError("there are more special_tokens than reserve_to; raise it")
        return self


def check_byte_level(token: str) -> None:
    """Refuse an added token that a byte-level model would mistake for other bytes."""
    if unspell(token) != token.encode():
        raise ValueError(f"the token {token!r} would decode to other text; use ASCII letters in it")
    if len(token.encode()) == 1:
        raise ValueError(f"the token {token!r} is one byte, which has an id already; remove it")
