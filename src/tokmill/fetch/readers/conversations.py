"""The shapes in which conversations are published, and how a record's fields make one.

All become one list of messages. In a preference pair, the messages of the two answers follow the
prompt's, each with `"preference": "chosen"` or `"rejected"`.
"""

import ast
import json
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from tokmill.core.records import Json
from tokmill.documents.messages import (
    KNOWN_ROLES,
    PREFERENCE,
    ROLE_KEYS,
    SIDES,
    normal_message,
    written_text,
)
from tokmill.fetch.readers.lookup import MISSING, dump, kind_of, lookup, match_name
from tokmill.fetch.readers.records import Row
from tokmill.fetch.readers.settings import Turns

LISTS = ("messages", "conversations", "conversation")
ANCHORS = (*LISTS, "chosen", "instruction", "prompt")
_QUESTIONS = (("instruction", "input", "context"), ("prompt",), ("question",), ("input",))
_ANSWERS = ("output", "completion", "response")
_TRANSCRIPT = re.compile(r"\n\n(Human|Assistant): ?")  # as in Anthropic's hh-rlhf


def usual_shape(names: Collection[str]) -> Turns | None:
    """The conversation that a record with these fields holds, if any."""
    return _usual_shape(tuple(names), None)


def around(field: str, names: Collection[str]) -> Turns:
    """The messages in one field, with the fields beside it that belong to them."""
    return _usual_shape(tuple(names), field) or Turns(messages=[field])


@lru_cache(256)
def _usual_shape(names: tuple[str, ...], field: str | None) -> Turns | None:
    def present(*wanted: str) -> list[str]:
        return [found for each in wanted if (found := match_name(each, names))]

    beside = {
        "system": present("system", "system_prompt")[:1],
        "tools": present("tools", "functions")[:1],
    }
    pair = {side: present(side) for side in SIDES} if len(present(*SIDES)) == 2 else {}
    if field:
        return Turns(messages=[field], **beside, **({} if field.lower() in SIDES else pair))
    if lists := present(*LISTS):
        return Turns(messages=lists, **beside, **pair)
    user = next((present(*each) for each in _QUESTIONS if present(each[0])), [])
    earlier = {"messages": present("history")} if present("instruction") else {}
    if pair:
        return Turns(user=user, **earlier, **beside, **pair)
    if present("instruction", "prompt") and (answers := present(*_ANSWERS)):
        return Turns(user=user, assistant=answers[:1], **earlier, **beside)
    return None


def parsed(value: Any) -> Any:
    """Messages that a cell holds as JSON, or as pandas writes a list, or else the value."""
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        inner: Any = [_from_text(each) if each.startswith("{") else None for each in value]
    elif isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
        inner = _from_text(value)
    else:
        return value
    return inner if are_messages(inner) and any(key in inner[0] for key in ROLE_KEYS) else value


def _from_text(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError):
            pass
    return None


def are_messages(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(each, dict) for each in value)


class _Assembler:
    def __init__(self, record: Json, roles: Mapping[str, str]) -> None:
        self.record, self.roles = record, roles
        self.absent: list[str] = []
        self.written: list[str] = []  # the text of each message, as the record has it

    def values(self, names: list[str]) -> list[Any]:
        """Those that are there, and not empty."""
        values = [lookup(self.record, name) for name in names]
        self.absent += [name for name, each in zip(names, values, strict=True) if each is MISSING]
        return [each for each in values if each is not MISSING and each not in (None, "", [])]

    def turns(self, values: list[Any], role: str) -> list[Json]:
        """Texts make one message with `role`; lists of messages are taken as they are."""
        items: list[Any] = []
        texts = []
        for value in map(parsed, values):
            if isinstance(value, str) or type(value) in (int, float):
                texts.append(str(value))
            elif isinstance(value, dict) or are_messages(value):
                items += [value] if isinstance(value, dict) else value
            elif isinstance(value, list) and all(_is_exchange(each) for each in value):
                for question, answer in value:
                    items += [
                        {"role": "user", "content": question},
                        {"role": "assistant", "content": answer},
                    ]
            else:
                raise ValueError(f"expected text or messages, not {kind_of(value)}; correct field")
        if texts:
            items.append({"role": role, "content": "\n\n".join(texts)})
        self.written += map(written_text, items)
        return [normal_message(item, self.roles) for item in items]

    def pair(self, prompt: list[Json], shape: Turns) -> list[Json]:
        sides = [self.values(names) for names in (shape.chosen, shape.rejected)]
        if not prompt:
            sides = [[_transcript(each) for each in side] for side in sides]
        chosen, rejected = (self.turns(side, "assistant") for side in sides)
        if not (chosen and rejected):
            raise ValueError("a preference pair lacks its chosen or its rejected answer; mend it")
        shared = 0  # many sets repeat the prompt before each answer
        while shared < min(len(chosen), len(rejected)) - 1 and chosen[shared] == rejected[shared]:
            shared += 1
        if any(each["role"] == "user" for each in chosen[:shared]):
            prompt = chosen[:shared]
        else:
            prompt = prompt + chosen[:shared]
        if not prompt:
            raise ValueError("a preference pair has no prompt; name its field under conversation")
        if chosen[-1]["role"] != "assistant" or rejected[-1]["role"] != "assistant":
            raise ValueError("a side of a preference pair does not end with an answer; mend it")
        return prompt + [
            turn | {PREFERENCE: side}
            for side, turns in zip(SIDES, (chosen, rejected), strict=True)
            for turn in turns[shared:]
        ]

    def tools(self, names: list[str]) -> str:
        tools = next(iter(self.values(names)), None)
        try:
            tools = json.loads(tools) if isinstance(tools, str) else tools
            if isinstance(tools, list):
                tools = [
                    json.loads(each) if isinstance(each, str) and each[:1] == "{" else each
                    for each in tools
                ]
        except ValueError:
            raise ValueError("tools holds text that is not JSON; mend it") from None
        if tools and names[0].lower() == "functions":  # OpenAI's older form
            tools = [{"type": "function", "function": each} for each in tools]
        return dump(tools) if tools else ""


def _is_exchange(value: Any) -> bool:
    """An entry of Alpaca's `history`."""
    return isinstance(value, list) and [*map(type, value)] == [str, str]


def _transcript(value: Any) -> Any:
    if not (isinstance(value, str) and _TRANSCRIPT.match(value)):
        return value
    parts = _TRANSCRIPT.split(value)[1:]
    return [
        {"role": who, "content": said} for who, said in zip(parts[::2], parts[1::2], strict=True)
    ]


def assemble(
    record: Json, shape: Turns, roles: Mapping[str, str], by_default: bool = False
) -> str | Row:
    """Raises ValueError for a record that is no conversation."""
    parts, notes = _Assembler(record, roles), []
    listed = [parsed(each) for each in parts.values(shape.messages)[:1]]
    if by_default and listed and not (shape.user or are_messages(listed[0])):
        return _plain(listed[0])
    turns = parts.turns(listed, "user")
    asked = parts.turns(parts.values(shape.user), "user")
    turns += [turn | {"weight": 0} if turn["role"] == "assistant" else turn for turn in asked]
    has_pair = any(
        lookup(record, name) not in (MISSING, None, "", [])
        for name in shape.chosen + shape.rejected
    )
    if has_pair and turns and turns[-1]["role"] == "assistant" and not shape.user:
        notes.append(
            f"{shape.messages[0]} is read as a conversation, and chosen and rejected are left out; "
            "for preference pairs set conversation: {chosen: chosen, rejected: rejected}"
        )
    elif has_pair or (shape.chosen and not shape.messages):
        turns = parts.pair(turns, shape)
    elif shape.assistant:
        if not (answer := parts.turns(parts.values(shape.assistant), "assistant")) and turns:
            if (name := shape.assistant[0]) in parts.absent:
                raise ValueError(f"there is no {name}; correct conversation, or mend the record")
            raise ValueError(f"the answer, {name}, is empty; mend it")
        if record.get("label") is False:  # TRL's unpaired preferences
            answer = [turn | {"weight": 0} for turn in answer]
            notes.append("an answer with label: false is not learned")
        turns += answer
    if not turns:
        return ""
    text = "\n".join(parts.written)  # without the system field, as holding out has always drawn it
    if system := parts.turns(parts.values(shape.system), "system"):
        if turns[0]["role"] != "system":
            turns = system + turns
        elif turns[0]["content"] != system[0]["content"]:
            notes.append(
                f"{shape.system[0]} is left out where the messages have a system prompt too"
            )
    notes += [
        f"the role {role[:40]} is unknown, and passed to the template as it is; "
        "if it is another name for user or assistant, say so under roles"
        for role in dict.fromkeys(turn["role"] for turn in turns)
        if role not in KNOWN_ROLES and role not in roles.values()
    ]
    if any(
        turn["role"] == "assistant" and len(turn) == 2 and not turn["content"] for turn in turns
    ):
        notes.append("an answer is empty, and teaches the model to say nothing")
    tools = parts.tools(shape.tools)
    return Row(text, dump(turns), tools, absent=tuple(parts.absent), notes=tuple(notes))


def _plain(value: Any) -> str:
    """A field with the name of a conversation may hold just text."""
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str | None) for line in lines):
        raise ValueError(f"the field holds {kind_of(value)}, not text or messages; correct field")
    return "\n".join(line or "" for line in lines)
