"""Learn what a chat template does with a conversation, by rendering it with probes in it.

A probe is a run of digits with a number in it, which survives `upper`, `trim` and `tojson`. It goes
only into trial renderings, never into the one that is encoded.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tokmill.core.records import Json
from tokmill.documents.messages import REASONING

Render = Callable[[list[Json], bool], str]  # from messages, and whether to add a generation prompt

_EDGE = "90817263544536271809"
PROBE = re.compile(rf"{_EDGE}(\d+?){_EDGE}")


class ConversationError(Exception):
    """The template cannot render a conversation whole, or cannot show what the assistant says."""


def probe(number: int) -> str:
    return f"{_EDGE}{number}{_EDGE}"


EXCHANGE = [{"role": "user", "content": probe(0)}, {"role": "assistant", "content": probe(1)}]


def _ending(text: str, mark: str) -> str:
    """Before any spaces at the end, which a template may trim."""
    kept = text.rstrip()
    return kept + mark + text[len(kept) :]


def _changed_call(call: Json, **changes: Any) -> Json:
    if "function" in call:
        return call | {"function": call["function"] | changes}
    return call | changes


def with_text_arguments(turn: Json) -> Json:
    if "tool_calls" not in turn:
        return turn
    texts = (
        json.dumps(each.get("function", each)["arguments"], ensure_ascii=False)
        for each in turn["tool_calls"]
    )
    calls = zip(turn["tool_calls"], texts, strict=True)
    return turn | {"tool_calls": [_changed_call(call, arguments=text) for call, text in calls]}


def with_probe(turn: Json, mark: str) -> Json:
    """At the end of what a message says: in its last tool call's name, or else in its content."""
    if not (calls := turn.get("tool_calls")):
        return turn | {"content": _ending(turn["content"], mark)}
    name = calls[-1].get("function", calls[-1])["name"]
    return turn | {"tool_calls": [*calls[:-1], _changed_call(calls[-1], name=name + mark)]}


class Losses(NamedTuple):
    """What a template leaves out of a conversation."""

    first: str  # the first message or tool call, in words; empty if there is none
    reasoning: bool


def find_losses(turns: list[Json], render: Render) -> Losses:
    parts: list[str] = []  # what each probe stands for

    def marked(text: str, what: str) -> str:
        parts.append(what)
        return _ending(text, probe(len(parts) - 1))

    probed = []
    for number, turn in enumerate(turns, 1):
        turn = dict(turn)
        if turn["content"].strip():
            turn["content"] = marked(turn["content"], f"the {turn['role']}'s message {number}")
        if isinstance(thought := turn.get("reasoning_content"), str) and thought.strip():
            turn |= dict.fromkeys(turn.keys() & REASONING, marked(thought, ""))
        if calls := turn.get("tool_calls"):
            what = f"a tool call in message {number}"
            names = (marked(call.get("function", call)["name"], what) for call in calls)
            turn["tool_calls"] = [
                _changed_call(c, name=n) for c, n in zip(calls, names, strict=True)
            ]
        probed.append(turn)
    seen = {int(each) for each in PROBE.findall(render(probed, False))}
    lost = [what for index, what in enumerate(parts) if index not in seen]
    return Losses(next(filter(None, lost), ""), "" in lost)
