"""The settings of clean, and what they do to one document."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from tokmill.core.settings import Settings, Share, one_or_many
from tokmill.core.unicode import members

# A row gets the first reason that applies to it. Code 0 is a row that stays.
REASONS = ("", "empty", "too_short", "too_long", "regex", "few_letters", "duplicate")

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regex {pattern!r}: {error}") from None
    return pattern


class Clean(Settings):
    """Repairs come first, then the filters, then duplicate removal."""

    dedup: bool = True
    """Drop exact duplicates across the corpus. The first one stays."""
    min_chars: Annotated[int, Field(ge=0)] = 1
    """Drop shorter documents; 0 keeps the empty ones too."""
    max_chars: Annotated[int, Field(ge=1)] | None = None
    """Drop longer documents."""
    holdout: Annotated[Share, Field(lt=1)] = 0.01
    """The share of documents kept out of training, drawn by content hash."""
    fix_mojibake: bool = False
    """Repair text that was decoded with the wrong encoding, with ftfy."""
    strip_control: bool = False
    """Remove control characters, but for tab, line feed and carriage return."""
    normalize: Literal["nfc", "nfd", "nfkc", "nfkd"] | None = None
    """A Unicode normal form for the stored text."""
    drop_regex: Annotated[list[Annotated[str, AfterValidator(_regex)]], one_or_many(str)] = []
    """Drop documents in which one of these Python regexes is found."""
    min_letter_ratio: Share | None = None
    """Drop documents in which letters and marks are a smaller share of all but the spaces."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max_chars is not None and self.max_chars < self.min_chars:
            raise ValueError("max_chars is below min_chars, so nothing would stay")
        return self


class CleanEntry(Settings):
    """A corpus, as far as clean reads it."""

    sources: Any
    clean: Clean = Field(default_factory=Clean)


def repairs(settings: Clean) -> dict[str, Callable[[str], str]]:
    """The repairs that are turned on, in order, by the names under which they are counted."""
    steps: dict[str, Callable[[str], str]] = {}
    if settings.fix_mojibake:
        import ftfy

        steps["mojibake"] = ftfy.fix_encoding
    if settings.strip_control:
        steps["control_characters"] = partial(_CONTROL.sub, "")
    if settings.normalize:
        from tokenizers import normalizers  # Python's own tables differ from version to version

        normalize = getattr(normalizers, settings.normalize.upper())().normalize_str
        steps["normalized"] = lambda text: text if text.isascii() else normalize(text)
    return steps


def repair(
    text: str, messages: str, steps: dict[str, Callable[[str], str]]
) -> tuple[str, str, list[str]]:
    """A document's text and messages after the repairs, and the repairs that changed it."""
    turns = json.loads(messages) if messages else [{"content": text}]
    applied = []
    for name, step in steps.items():
        contents = [step(turn["content"]) for turn in turns]
        if contents != [turn["content"] for turn in turns]:
            applied.append(name)
            turns = [turn | {"content": new} for turn, new in zip(turns, contents, strict=True)]
    if applied:
        text = "\n".join(turn["content"] for turn in turns)
        messages = messages and json.dumps(turns, ensure_ascii=False)
    return text, messages, applied


def reason_to_drop(text: str, settings: Clean) -> int:
    """An index into REASONS."""
    if len(text) < settings.min_chars:
        return REASONS.index("too_short" if text else "empty")
    if settings.max_chars is not None and len(text) > settings.max_chars:
        return REASONS.index("too_long")
    if any(re.search(pattern, text) for pattern in settings.drop_regex):
        return REASONS.index("regex")
    if settings.min_letter_ratio and _letter_ratio(text) < settings.min_letter_ratio:
        return REASONS.index("few_letters")
    return 0


def _letter_ratio(text: str) -> float:
    """Marks count as letters: they are the vowels of Hindi and Thai."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    visible = len(points) - int(np.count_nonzero(members(r"\s")[points]))
    return float(np.count_nonzero(members(r"[\p{L}\p{M}]")[points]) / max(1, visible))
