"""Drop documents in which a pattern is found."""

import re
from typing import Annotated

from pydantic import AfterValidator

from tokmill.clean.filters.filter import Check, Drop, Filter
from tokmill.core.errors import SettingError
from tokmill.core.settings import Settings, one_or_many
from tokmill.core.work.process import within_seconds
from tokmill.documents.documents import Document

# How long one search may take
SECONDS = 3
CHARS_PER_SECOND = 100_000


def seconds_for(text: str) -> float:
    return SECONDS + len(text) / CHARS_PER_SECOND


def valid_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regex {pattern!r}: {error}") from None
    return pattern


class DropRegex(Settings):
    drop_regex: Annotated[list[Annotated[str, AfterValidator(valid_regex)]], one_or_many(str)] = []
    """Drop documents in which one of these Python regexes is found."""


def _make(settings: DropRegex) -> Check | None:
    patterns = [re.compile(each) for each in settings.drop_regex]

    def check(document: Document) -> Drop | None:
        text = document.text
        seconds = seconds_for(text)
        for pattern in patterns:
            try:
                if within_seconds(seconds, pattern.search, text):
                    return Drop("regex", f"matches {pattern.pattern}")
            except TimeoutError:
                raise SettingError(
                    "drop_regex",
                    f"{pattern.pattern} is stuck on {document.origin}, after {seconds:.0f} s; "
                    "simplify it: the usual cause is a repeat inside a repeat, or a leading .*",
                ) from None
        return None

    return check if patterns else None


FILTER = Filter(
    DropRegex, {"regex": "It matches a pattern that the settings drop."}, _make, may_hang=True
)
