"""The shapes in which conversations are published, known by the names of a record's fields."""

import ast
import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from tokmill.core.records import Json
from tokmill.documents.messages import MARKS, truth
from tokmill.fetch.readers.content_blocks import is_message
from tokmill.fetch.readers.lookup import is_empty, match_name
from tokmill.fetch.readers.settings import Turns

LISTS = ("messages", "conversations", "conversation")
_NOUNS = ("response", "messages", "completion", "answer", "output")
_CHOSEN = (
    "chosen",
    *(f"chosen_{noun}" for noun in _NOUNS),
    *("response_chosen", "preferred_output", "preferred_response"),
)
_REJECTED = (
    "rejected",
    *(f"rejected_{noun}" for noun in _NOUNS),
    *("response_rejected", "non_preferred_output", "non_preferred_response"),
)
ANCHORS = (*LISTS, "chosen", "instruction", "prompt", *_CHOSEN[1:], *_REJECTED[1:])
_QUESTIONS = (
    ("instruction", "input", "context"),
    *((name,) for name in ("prompt", "question", "input", "query")),
)
_ANSWERS = ("output", "completion", "response")
VERDICTS = ("label", "kto_tag")  # of unpaired preferences: whether the answer is a good one
_MARKS = tuple(dict.fromkeys((*VERDICTS, *MARKS)))
_MEDIA = ("image", "images", "video", "videos", "audio", "audios")
# OpenAI's Responses API has messages in either; many other records have a text there
ITEMS, OUTPUT = "input", "output"
# All else that may belong to a conversation
COMPANIONS = (
    *(name for names in _QUESTIONS for name in names),
    *(*_ANSWERS, *_REJECTED, *VERDICTS),
    *("system", "system_prompt", "instructions", "history", "tools", "functions"),
)


@lru_cache(1024)
def _present(names: tuple[str, ...], *wanted: str) -> list[str]:
    return [found for each in wanted if (found := match_name(each, names))]


def verdict_fields(shape: Turns, names: Collection[str]) -> list[str]:
    return [name for name in _present(tuple(names), *_MARKS) if name not in shape.names]


def media_notes(names: Collection[str]) -> list[str]:
    return [
        f"the field {name} is left out, since only text is read; "
        "name the other fields under conversation to say that this is meant"
        for name in _present(tuple(names), *_MEDIA)
    ]


def usual_shape(names: Collection[str], has_items: bool = False) -> Turns | None:
    """The conversation that a record with these fields holds, if any.

    `has_items` says that its field `input` or `output` may hold messages.
    """
    return _usual_shape(tuple(names), None, has_items)


def around(field: str, names: Collection[str]) -> Turns:
    """The messages in one field, with the fields beside it that belong to them."""
    return _usual_shape(tuple(names), field, False) or Turns(messages=[field])


def shape_of(record: Json, field: str | None = None) -> Turns | None:
    """As those two, where the values have a say."""
    shape = _usual_shape(tuple(record), field, holds_messages(record, ITEMS, OUTPUT))
    if shape and shape.chosen and shape.chosen[0].strip().lower() not in _CHOSEN:
        rejected = record[name := shape.rejected[0]]
        if is_empty(rejected) or (truth(rejected) is not None and name.lower() == "rejected"):
            return shape_of({k: v for k, v in record.items() if k != name}, field) or shape
    return shape


def holds_messages(record: Json, *fields: str) -> bool:
    """In one of `fields`, or else in any usual one; whether or not they can be read."""
    usual = (*LISTS, ITEMS, OUTPUT) if ITEMS in record else LISTS
    values = (parsed(record.get(name)) for name in fields or usual)
    return any(are_messages(each) and is_message(each[0]) for each in values)


def has_list(shape: Turns) -> bool:
    """Whether one of its fields is named as a list of messages."""
    return bool(shape.messages) or any(name.strip().lower() in LISTS for name in shape.chosen)


@lru_cache(256)
def _usual_shape(names: tuple[str, ...], field: str | None, has_items: bool) -> Turns | None:
    def present(*wanted: str) -> list[str]:
        return _present(names, *wanted)

    beside = {
        "system": present("system", "system_prompt")[:1],
        "tools": present("tools", "functions")[:1],
    }
    chosen, rejected = present(*_CHOSEN)[:1], present(*_REJECTED)[:1]

    def pair(answer: list[str]) -> dict[str, list[str]]:
        """ms-swift names only the rejected answer, and has the chosen one where an answer is."""
        return {"chosen": chosen or answer, "rejected": rejected} if rejected and answer else {}

    if field:
        is_side = field.lower() in _CHOSEN + _REJECTED
        return Turns(messages=[field], **beside, **({} if is_side else pair([field])))
    if lists := present(*LISTS):
        return Turns(messages=[] if rejected and not chosen else lists, **beside, **pair(lists[:1]))
    user = next((present(*each) for each in _QUESTIONS if present(each[0])), [])
    earlier = {"messages": present("history")} if present("instruction", "query") else {}
    answer = present(*_ANSWERS)[:1]
    if sides := pair(chosen or (answer if user else [])):
        return Turns(user=user, **earlier, **beside, **sides)
    if present("instruction", "prompt") and answer:
        return Turns(user=user, assistant=answer, **earlier, **beside)
    if has_items and present(ITEMS):
        beside["system"] = beside["system"] or present("instructions")
        if answer:
            return Turns(user=present(ITEMS), assistant=answer, **beside)
        return Turns(messages=present(ITEMS), **beside)
    return None


def parsed(value: Any) -> Any:
    """Messages that a cell holds as JSON, or as pandas writes a list, or else the value."""
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        inner: Any = [from_text(each) if each.startswith("{") else None for each in value]
    elif isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
        inner = from_text(value)
    else:
        return value
    return inner if are_messages(inner) and is_message(inner[0]) else value


def from_text(text: str) -> Any:
    """None if it is neither JSON nor a Python literal."""
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError):
            pass
    return None


def are_messages(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(each, dict) for each in value)
