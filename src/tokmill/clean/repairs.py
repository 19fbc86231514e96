"""The repairs of clean, which change a document's text before the filters see it."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from tokmill.clean.addresses import replace_emails, replace_ips
from tokmill.clean.filters.regex import seconds_for, valid_regex
from tokmill.core.errors import SettingError, suggest
from tokmill.core.files import digest
from tokmill.core.records import Json
from tokmill.core.settings import Settings, one_or_many
from tokmill.core.work.process import within_seconds
from tokmill.documents.documents import Document
from tokmill.documents.messages import REASONING

PRESETS = {"email": replace_emails, "ip": replace_ips}
WITHHELD = "<withheld>"


def regex_hash(regex: str) -> str:
    """Stands for it in all that clean writes: a regex may spell the very text that it removes."""
    return digest(regex)[:8]


class Pattern(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    regex: Annotated[str, AfterValidator(valid_regex)]
    """A Python regex."""
    marker: Annotated[str, Field(alias="with")]
    r"""What takes the place of each match; `\1` stands for its first group."""


def _known(value: object) -> object:
    if isinstance(value, str) and value not in PRESETS:
        raise ValueError(
            f"unknown preset {value!r}; {suggest(value, PRESETS)}, or {{regex: R, with: TEXT}}"
        )
    if not isinstance(value, str):
        if not isinstance(value, dict) or value.keys() != {"regex", "with"}:
            raise ValueError(f"expected a preset or {{regex: R, with: TEXT}}, not {value!r}")
        pattern = re.compile(valid_regex(str(value["regex"])))
        if pattern.search("") or not isinstance(value["with"], str):
            raise ValueError("regex must match some text, and with must be a text; correct them")
        try:
            pattern.sub(value["with"], "")
        except (re.error, IndexError) as error:
            raise ValueError(f"with has {error}; write a plain backslash twice") from None
    return value


Replacement = Annotated[Literal["email", "ip"] | Pattern, BeforeValidator(_known)]


def replacement_step(setting: str | Pattern) -> tuple[str, Callable[[str], str]]:
    """The name under which it is counted, and what it does. A pattern may raise TimeoutError."""
    if isinstance(setting, str):
        return setting, PRESETS[setting]
    pattern = re.compile(setting.regex)
    return f"regex {regex_hash(setting.regex)}", lambda text: within_seconds(
        seconds_for(text), pattern.sub, setting.marker, text
    )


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

    @property
    def has_pattern(self) -> bool:
        """Of the user's own, which may hang."""
        return any(not isinstance(each, str) for each in self.replace or ())


def repair_steps(settings: Repairs) -> Steps:
    """The repairs that are turned on."""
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


def withheld(text: str, settings: Repairs) -> str:
    """For an example: without the matches that have a word which their regex spells out."""
    for each in settings.replace or ():
        if isinstance(each, Pattern):
            literal = re.sub(r"\\.|\[.*?\]|\{.*?\}|\(\?\w+", " ", each.regex.casefold())
            if words := re.findall(r"\w\w+", literal):
                hide = partial(re.sub, each.regex, partial(_hidden, words))
                try:
                    text = within_seconds(seconds_for(text), hide, text)
                except TimeoutError:
                    return WITHHELD
    return text


def _hidden(words: list[str], found: re.Match[str]) -> str:
    return WITHHELD if any(word in found[0].casefold() for word in words) else found[0]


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


def repair(document: Document, steps: Steps) -> tuple[Document, dict[str, Document]]:
    """The document after the repairs; and after each one that changed it, by its name."""
    turns = json.loads(document.messages) if document.messages else [{"content": document.text}]
    text, applied = document.text, dict[str, Document]()
    for name, step in steps.items():
        try:
            changed = [_repaired(turn, step, name.startswith(REPLACED)) for turn in turns]
            if changed == turns:
                continue
            # A conversation's text need not be all of its turns.
            turns, text = changed, step(text) if document.messages else changed[0]["content"]
        except TimeoutError:
            entry = [each for each in steps if each.startswith(REPLACED)].index(name) + 1
            problem = f"the regex of entry {entry} is stuck on {document.origin}; simplify it"
            raise SettingError("replace", problem) from None
        messages = json.dumps(turns, ensure_ascii=False) if document.messages else ""
        applied[name] = document = Document(document.batch, document.row, text.encode(), messages)
    return document, applied
