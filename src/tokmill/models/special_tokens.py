"""How settings list added tokens."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tokmill.core.settings import Settings


class SpecialToken(Settings):
    token: Annotated[str, Field(min_length=1)]
    """The token's text."""
    special: bool = True
    """`false` makes it ordinary text with an id of its own: it survives decoding."""


def is_plain_word(token: str) -> bool:
    """As a special token, it would cut up ordinary text."""
    return all(each.isalnum() or each.isspace() for each in token)


def _special_token(value: object) -> object:
    return value if isinstance(value, dict) else {"token": value}


SpecialTokens = list[
    Annotated[
        SpecialToken, BeforeValidator(_special_token, json_schema_input_type=str | SpecialToken)
    ]
]
