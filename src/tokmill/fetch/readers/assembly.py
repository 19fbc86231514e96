"""How a record's fields make a conversation.

Every shape becomes one list of messages. In a preference pair, the messages of the two answers
follow the prompt's, each with `"preference": "chosen"` or `"rejected"`.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.documents.messages import (
    KNOWN_ROLES,
    MARKS,
    PREFERENCE,
    REASONING,
    SIDES,
    normal_message,
    written_text,
)
from tokmill.fetch.readers.content_blocks import are_blocks, flattened, normal_tool
from tokmill.fetch.readers.conversations import are_messages, from_text, media_notes, parsed
from tokmill.fetch.readers.lookup import MISSING, dump, is_empty, kind_of, lookup
from tokmill.fetch.readers.marks import RecordMarks, unfollowed_marks, without_learning
from tokmill.fetch.readers.records import Row
from tokmill.fetch.readers.settings import Turns

KNOWN_KEYS = {
    "role",
    "content",
    "name",
    "tool_calls",
    "tool_call_id",
    "is_error",
    *MARKS,
    PREFERENCE,
    *REASONING,
}
_TRANSCRIPT = re.compile(r"\n\n(Human|Assistant): ?")  # as in Anthropic's hh-rlhf
_REQUEST = re.compile(r"""\s*\{\s*["'](messages|tools|parallel_tool_calls)["']""")


class _Assembler:
    def __init__(self, record: Json, shape: Turns, roles: Mapping[str, str]) -> None:
        self.record, self.shape, self.roles = record, shape, roles
        self.absent: list[str] = []
        self.written: list[str] = []  # the text of each message, as the record has it
        self.notes: list[str] = []
        self.request_tools: Any = None

    def values(self, names: list[str]) -> list[Any]:
        """Those that are there, and not empty."""
        values = [lookup(self.record, name) for name in names]
        self.absent += [name for name, each in zip(names, values, strict=True) if each is MISSING]
        return [each for each in values if each is not MISSING and each not in (None, "", [])]

    def unwrapped(self, value: Any) -> Any:
        """The prompt of OpenAI's preference pairs is a request: messages, with their tools."""
        request = from_text(value) if isinstance(value, str) and _REQUEST.match(value) else value
        if not (isinstance(request, dict) and are_messages(request.get("messages"))):
            return value
        self.request_tools = request.get("tools")
        return request["messages"]

    def turns(self, values: list[Any], role: str) -> list[Json]:
        """Texts make one message with `role`; lists of messages are taken as they are."""
        items: list[Any] = []
        texts = []
        for value in map(parsed, values):
            if isinstance(value, str) or type(value) in (int, float):
                texts.append(str(value))
            elif are_blocks(value):
                items.append({"role": role, "content": value})
            elif isinstance(value, dict) or are_messages(value):
                items += [value] if isinstance(value, dict) else value
            elif isinstance(value, list) and all(_is_exchange(each) for each in value):
                for question, answer in value:
                    items += [
                        {"role": "user", "content": question},
                        {"role": "assistant", "content": answer},
                    ]
            else:
                names = (each for each in self.shape.names if lookup(self.record, each) == value)
                raise ValueError(
                    f"{next(names, 'a field')} holds {kind_of(value)}, not one text or messages; "
                    "mend it, or name the right fields under conversation"
                )
        if texts:
            items.append({"role": role, "content": "\n\n".join(texts)})
        items = flattened(items, self.notes)
        self.written += map(written_text, items)
        turns = [normal_message(item, self.roles) for item in items]
        for item, turn in zip(items, turns, strict=True):
            if len(item) > 2:
                self.notes += unfollowed_marks(item, turn["role"])
        return _in_order_of_calls(turns) if len(turns) > 2 else turns

    def pair(self, prompt: list[Json]) -> list[Json]:
        sides = [self.values(names) for names in (self.shape.chosen, self.shape.rejected)]
        if not prompt:
            sides = [[_transcript(each) for each in side] for side in sides]
        chosen, rejected = (self.turns(side, "assistant") for side in sides)
        if not (chosen and rejected):
            raise ValueError("a preference pair lacks its chosen or its rejected answer; mend it")
        asked = [index for index, turn in enumerate(chosen) if turn["role"] == "user"]
        if asked and not prompt and all(turn["role"] != "user" for turn in rejected):
            # Only the chosen side has the prompt.
            rejected = chosen[: -1 if len(rejected) == 1 else asked[-1] + 1] + rejected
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
        if [*map(_trimmed, chosen)] == [*map(_trimmed, rejected)]:
            self.notes.append(
                "the two sides of a preference pair are equal, so it teaches nothing; remove it"
            )
        return prompt + [
            turn | {PREFERENCE: side}
            for side, turns in zip(SIDES, (chosen, rejected), strict=True)
            for turn in turns[shared:]
        ]

    def system(self, names: list[str]) -> list[Json]:
        """Anthropic's may be a list of blocks, which a cell holds as text."""
        values = []
        for value in self.values(names):
            blocks = from_text(value) if isinstance(value, str) and value[:2] == "[{" else value
            if are_blocks(blocks):
                values.append([x for block in blocks for x in ({"text": "\n\n"}, block)][1:])
            else:
                values.append(value)
        return self.turns(values, "system")

    def tools(self, names: list[str]) -> str:
        tools = next(iter(self.values(names)), self.request_tools)
        try:
            if isinstance(tools, str):  # JSON, or as pandas writes a list
                tools = (tools[:3] == "[{'" and from_text(tools)) or json.loads(tools)
            if isinstance(tools, list):
                tools = [
                    json.loads(each) if isinstance(each, str) and each[:1] == "{" else each
                    for each in tools
                ]
        except ValueError:
            raise ValueError("tools holds text that is not JSON; mend it") from None
        if tools and names and names[0].lower() == "functions":  # OpenAI's older form
            tools = [{"type": "function", "function": each} for each in tools]
        elif isinstance(tools, list):
            tools = [*map(normal_tool, tools)]
        return dump(tools) if tools else ""


def _in_order_of_calls(turns: list[Json]) -> list[Json]:
    """Most templates write no ids, so only its place says which call a result answers."""
    found: list[Json] = []
    for are_results, run in groupby(turns, lambda turn: turn["role"] == "tool"):
        own = [*run]
        if are_results and found:
            ids = [str(call.get("id")) for call in found[-1].get("tool_calls", ())]
            places = {each: place for place, each in enumerate(ids)}
            if all(str(turn.get("tool_call_id")) in places for turn in own):
                own.sort(key=lambda turn: places[str(turn.get("tool_call_id"))])
        found += own
    return found


def _trimmed(turn: Json) -> Json:
    """Without what many templates leave out."""
    return turn | {"content": turn["content"].strip()}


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
    parts = _Assembler(record, shape, roles)
    notes = parts.notes
    listed = [parsed(each) for each in parts.values(shape.messages)[:1]]
    if by_default and listed and not (shape.user or are_messages(listed[0])):
        return _plain(listed[0])
    marked = RecordMarks(record, shape, notes)
    turns = parts.turns([*map(marked.applied, listed)], "user")
    asked = parts.values(shape.user)
    turns += without_learning(
        parts.turns([*map(parts.unwrapped, asked)] if shape.chosen else asked, "user")
    )
    has_pair = any(
        lookup(record, name) not in (MISSING, None, "", [])
        for name in shape.chosen + shape.rejected
    )
    if has_pair and turns and turns[-1]["role"] == "assistant" and not shape.user:
        (chosen, *_), (rejected, *_) = shape.chosen, shape.rejected
        unused = f"{rejected} is" if chosen in shape.messages else f"{chosen} and {rejected} are"
        notes.append(
            f"{shape.messages[0]} is read as a conversation, and {unused} left out; "
            f"for preference pairs set conversation: {{chosen: {chosen}, rejected: {rejected}}}"
        )
        turns = without_learning(turns) if marked.unlearned(by_default) else turns
    elif has_pair or (shape.chosen and not shape.messages):
        turns = parts.pair(turns)
        marked.pass_over()
    elif shape.assistant:
        if not (answer := parts.turns(parts.values(shape.assistant), "assistant")) and turns:
            if (name := shape.assistant[0]) in parts.absent:
                raise ValueError(f"there is no {name}; correct conversation, or mend the record")
            raise ValueError(f"the answer, {name}, is empty; mend it")
        unlearned = marked.unlearned(by_default)
        turns = without_learning(turns) if unlearned == "all" else turns
        turns += without_learning(answer) if unlearned else answer
    elif marked.unlearned(by_default):
        turns = without_learning(turns)
    if not turns:
        return ""
    text = "\n".join(parts.written)  # without the system field, as holding out has always drawn it
    if system := parts.system(shape.system):
        if turns[0]["role"] != "system":
            turns = system + turns
        elif turns[0]["content"] != system[0]["content"]:
            notes.append(
                f"{shape.system[0]} is left out where the messages have a system prompt too"
            )
    notes += _oddities(turns, roles)
    if by_default:
        notes += media_notes([name for name, value in record.items() if value])
    tools = parts.tools(shape.tools)
    return Row(text, dump(turns), tools, absent=tuple(parts.absent), notes=(*dict.fromkeys(notes),))


def _oddities(turns: list[Json], roles: Mapping[str, str]) -> Iterator[str]:
    unknown = set[str]()
    for turn in turns:
        if (role := turn["role"]) not in KNOWN_ROLES and role not in roles.values():
            yield (
                f"the role {role[:40]} is unknown, and passed to the template as it is; "
                "if it is another name for user or assistant, say so under roles"
            )
        if len(turn) > 2:
            if turn.get("is_error"):
                yield (
                    "a tool's result has is_error, which most chat templates leave out; "
                    "if the model should see that the call failed, say so in the result's text"
                )
            unknown.update(key for key in turn.keys() - KNOWN_KEYS if not is_empty(turn[key]))
        elif role == "assistant" and not turn["content"]:
            yield "an answer is empty, and teaches the model to say nothing"
    if unknown:
        yield (
            f"a message has unknown keys ({some((key[:40] for key in sorted(unknown)), 20)}), "
            "which only a chat template can use; if one marks an answer as not to be learned, "
            "give that answer weight: 0"
        )


def _plain(value: Any) -> str:
    """A field with the name of a conversation may hold just text."""
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str | None) for line in lines):
        raise ValueError(f"the field holds {kind_of(value)}, not text or messages; correct field")
    return "\n".join(line or "" for line in lines)
