"""Drop documents by their number of characters."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tokmill.clean.filters.filter import Check, Drop, Filter, beyond
from tokmill.core.settings import Settings
from tokmill.documents.documents import Document

_EMPTY = Drop("empty", "")


class Length(Settings):
    min_chars: Annotated[int, Field(ge=0)] = 1
    """Drop shorter documents; 0 keeps the empty ones too."""
    max_chars: Annotated[int, Field(ge=1)] | None = None
    """Drop longer documents."""

    @model_validator(mode="after")
    def _lengths_in_order(self) -> Self:
        if self.max_chars is not None and self.max_chars < self.min_chars:
            raise ValueError("max_chars is below min_chars, so nothing would stay")
        return self


def check_of(settings: Length) -> Check:
    least, most = settings.min_chars, settings.max_chars

    def check(document: Document) -> Drop | None:
        size = len(document.content)  # a character has 1 to 4 bytes, which settles most documents
        if size < 4 * least and (chars := len(document.text)) < least:
            if not size and '"tool_calls"' in document.messages and least == 1:
                return None  # it has no text, but is not empty
            return Drop("too_short", beyond("characters", chars, least)) if size else _EMPTY
        if most is not None and size > most and (chars := len(document.text)) > most:
            return Drop("too_long", beyond("characters", chars, most))
        return None

    return check


FILTER = Filter(
    Length,
    {
        "empty": "It has no text.",
        "too_short": "It is shorter than min_chars.",
        "too_long": "It is longer than max_chars.",
    },
    check_of,
    quick=True,
)
