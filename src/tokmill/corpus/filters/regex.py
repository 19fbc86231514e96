"""Drop documents in which a pattern is found."""

import re
from typing import Annotated

from pydantic import AfterValidator

from tokmill.core.settings import Settings, one_or_many
from tokmill.corpus.documents import Document
from tokmill.corpus.filters.filter import Check, Filter


def _valid(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regex {pattern!r}: {error}") from None
    return pattern


class DropRegex(Settings):
    drop_regex: Annotated[list[Annotated[str, AfterValidator(_valid)]], one_or_many(str)] = []
    """Drop documents in which one of these Python regexes is found."""


def _make(settings: DropRegex) -> Check | None:
    patterns = [re.compile(each) for each in settings.drop_regex]

    def check(document: Document) -> str | None:
        text = document.text
        return "regex" if any(pattern.search(text) for pattern in patterns) else None

    return check if patterns else None


FILTER = Filter(DropRegex, ("regex",), _make)
