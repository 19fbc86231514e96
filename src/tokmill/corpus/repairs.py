"""The repairs of clean, which change a document's text before the filters see it."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from tokmill.core.errors import SettingError
from tokmill.core.records import REASONING, Json, allow_depth
from tokmill.core.settings import Settings, one_or_many
from tokmill.corpus.documents import Document
from tokmill.corpus.replacements import Replacement, replacement_step

Steps = dict[str, Callable[[str], str]]  # in order, by the names under which they are counted

REPLACED = "replaced "
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class Repairs(Settings):
    fix_mojibake: bool = False
    """Repair text that was decoded with the wrong encoding, with ftfy."""
    strip_control: bool = False
    """Remove control characters, but for tab, line feed and carriage return."""
    normalize: Literal["nfc", "nfd", "nfkc", "nfkd"] | None = None
    """A Unicode normal form for the stored text."""
    replace: Annotated[list[Replacement] | None, one_or_many(Replacement)] = None
    """Applied in turn: `email` gives `<email>`, `ip` gives `<ip>`, and `{regex: R, with: TEXT}`
    replaces a Python regex."""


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
    for name, step in map(replacement_step, settings.replace or ()):
        while REPLACED + name in steps:
            name += " again"
        steps[REPLACED + name] = step
    return steps


def _everywhere(value: Any, step: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _everywhere(each, step) for key, each in value.items()}
    if isinstance(value, list):
        return [_everywhere(each, step) for each in value]
    return step(value) if isinstance(value, str) else value


def _repaired(turn: Json, step: Callable[[str], str], wholly: bool) -> Json:
    """Its content; or, if `wholly`, its reasoning and its calls' arguments too."""
    new = turn | {"content": step(turn["content"])}
    if wholly:
        new |= {key: _everywhere(turn[key], step) for key in turn.keys() & REASONING}
        for key in turn.keys() & {"tool_calls"}:
            new[key] = [_with_arguments(call, step) for call in turn[key]]
    return new


def _with_arguments(call: Any, step: Callable[[str], str]) -> Any:
    if not isinstance(call, dict):
        return call
    return {
        key: _everywhere(each, step) if key == "arguments" else _with_arguments(each, step)
        for key, each in call.items()
    }


def repair(document: Document, steps: Steps) -> tuple[Document, list[str]]:
    """The document after the repairs, and the names of those that changed it."""
    turns = json.loads(document.messages) if document.messages else [{"content": document.text}]
    text, applied = document.text, list[str]()
    for name, step in steps.items():
        try:
            changed = [_repaired(turn, step, name.startswith(REPLACED)) for turn in turns]
            if changed != turns:  # a conversation's text need not be all of its turns
                text = step(text) if document.messages else changed[0]["content"]
                turns, applied = changed, [*applied, name]
        except TimeoutError:
            problem = f"{name.removeprefix(REPLACED)} is stuck on {document.origin}; simplify it"
            raise SettingError("replace", problem) from None
    if not applied:
        return document, []
    messages = json.dumps(turns, ensure_ascii=False) if document.messages else ""
    return Document(document.batch, document.row, text.encode(), messages), applied
