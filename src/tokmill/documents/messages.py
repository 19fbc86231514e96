"""One message as chat templates take it: `{role, content}`, and all else that it has."""

import json
from collections.abc import Mapping
from typing import Any

from tokmill.core.records import Json

REASONING = ("reasoning_content", "thinking", "reasoning")  # the keys for it in a message


ROLE_KEYS = ("role", "from", "speaker", "author")
CONTENT_KEYS = ("content", "value", "text", "refusal")
CALL_KEYS = ("tool_calls", "function_call")
KNOWN_ROLES = ("system", "developer", "user", "assistant", "tool")
OTHER_NAMES = {
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "model", "bot", "ai", "bing", "bard"), "assistant"),
    **dict.fromkeys(
        ("observation", "function", "function_response", "tool_response", "ipython"), "tool"
    ),
    **{role: role for role in KNOWN_ROLES},
}
CALLING_ROLES = ("function_call", "tool_call")  # ShareGPT's: the content is the call, as JSON
# The keys with which trainers mark a message, and the value that says to learn it.
MARKS = {
    **dict.fromkeys(("weight", "loss", "loss_weight", "loss_scale", "label", "learn"), True),
    **dict.fromkeys(("train", "training", "trainable", "loss_mask", "step_loss_mask"), True),
    "masked": False,
}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def first_key(item: Json, keys: tuple[str, ...]) -> str | None:
    """The first that has a value; a table's struct has all keys, some with nulls."""
    for key in keys:
        if item.get(key) is not None:
            return key
    return None


def written_text(item: Json) -> str:
    """Of a message whose content is no list of blocks."""
    content = item[key] if (key := first_key(item, CONTENT_KEYS)) else ""
    if isinstance(content, str):
        return content
    if item.get("role") in ("tool", "function"):
        return json.dumps(content, ensure_ascii=False)  # a tool's result
    raise ValueError("a message's content is neither text nor a list of blocks; mend it")


def truth(value: Any) -> bool | None:
    """True or false, however a table spells it; None for any other value.

    >>> [truth(each) for each in (False, " FALSE", 0.0, "1", "yes", 0.5, None)]
    [False, False, False, True, True, None, None]
    """
    return _TRUTHS.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None


def marks(item: Json) -> dict[str, bool]:
    """The keys that say whether a message is to be learned, with what each says."""
    return {
        key: said == MARKS[key]
        for key, value in item.items()
        if key in MARKS and (said := truth(value)) is not None
    }


def normal_message(item: Json, roles: Mapping[str, str]) -> Json:
    """Raises ValueError for what is no message.

    >>> normal_message({"from": "GPT", "value": "Hi", "weight": 1.0}, {})
    {'role': 'assistant', 'content': 'Hi'}
    """
    role_key, content_key = first_key(item, ROLE_KEYS), first_key(item, CONTENT_KEYS)
    if not role_key or item.keys().isdisjoint(CONTENT_KEYS + CALL_KEYS):
        raise ValueError(f"a message needs role and content, but has {', '.join(item)}; mend it")
    name, content = str(item[role_key]), written_text(item)
    role = roles.get(name) or OTHER_NAMES.get(name.lower(), name)
    if len(item) == 2 and content_key and role not in CALLING_ROLES:
        return {"role": role, "content": content}
    marked = marks(item)
    taken = (role_key, content_key, "weight", *marked)
    rest = {key: value for key, value in item.items() if value is not None and key not in taken}
    if role in CALLING_ROLES:
        role, content, rest["tool_calls"] = (
            "assistant",
            "",
            _wrapped(_json(content, "a function call")),
        )
    elif "function_call" in rest and not rest.get("tool_calls"):
        rest["tool_calls"] = _wrapped(_json(rest.pop("function_call"), "function_call"))
    if calls := rest.pop("tool_calls", None):
        calls = _json(calls, "tool_calls")
        rest["tool_calls"] = [*map(_call, calls if isinstance(calls, list) else [calls])]
    if not all(marked.values()):
        rest["weight"] = 0
    return {"role": role, "content": content, **dict(sorted(rest.items()))}


def _json(value: Any, what: str) -> Any:
    try:
        return json.loads(value, strict=False) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{what} is not valid JSON; mend it") from None


def _wrapped(calls: Any) -> list[Any]:
    calls = calls if isinstance(calls, list) else [calls]
    return [{"type": "function", "function": each} for each in calls]


def _call(call: Any) -> Json:
    """OpenAI's files hold arguments as a JSON string, and templates want an object."""
    call = _json(call, "a tool call")
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError("a tool call has no name; mend it")
    arguments = _json(function.get("arguments") or {}, "the text of a tool call's arguments")
    function = function | {"arguments": arguments}
    return call | {"function": function} if "function" in call else function


PREFERENCE = "preference"
SIDES = ("chosen", "rejected")


def is_pair(messages: str) -> bool:
    """Of a conversation as it is stored."""
    return messages.endswith(f'"{PREFERENCE}": "rejected"}}]')


CHOSEN, REJECTED = 1, 2  # in the mask of a preference pair, whose prompt has 0
