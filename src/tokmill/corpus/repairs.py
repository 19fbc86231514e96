"""The repairs of clean, which change a document's text before the filters see it."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from tokmill.core.records import allow_depth
from tokmill.core.settings import Settings
from tokmill.corpus.documents import Document

Steps = dict[str, Callable[[str], str]]  # in order, by the names under which they are counted

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class Repairs(Settings):
    fix_mojibake: bool = False
    """Repair text that was decoded with the wrong encoding, with ftfy."""
    strip_control: bool = False
    """Remove control characters, but for tab, line feed and carriage return."""
    normalize: Literal["nfc", "nfd", "nfkc", "nfkd"] | None = None
    """A Unicode normal form for the stored text."""


def repair_steps(settings: Repairs) -> Steps:
    """The repairs that are turned on."""
    allow_depth()  # for conversations
    steps: Steps = {}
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


def repair(document: Document, steps: Steps) -> tuple[Document, list[str]]:
    """The document after the repairs, and the names of those that changed it."""
    turns = json.loads(document.messages) if document.messages else [{"content": document.text}]
    applied = []
    for name, step in steps.items():
        contents = [step(turn["content"]) for turn in turns]
        if contents != [turn["content"] for turn in turns]:
            applied.append(name)
            turns = [turn | {"content": new} for turn, new in zip(turns, contents, strict=True)]
    if not applied:
        return document, []
    text = "\n".join(turn["content"] for turn in turns)
    messages = json.dumps(turns, ensure_ascii=False) if document.messages else ""
    return Document(document.batch, document.row, text.encode(), messages), applied
