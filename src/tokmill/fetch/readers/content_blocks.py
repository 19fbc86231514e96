"""Typed blocks, as in Anthropic's Messages API and OpenAI's Responses API, as plain messages.

Anthropic puts calls, results and reasoning into a message's content; OpenAI lists them between the
messages, as items with no role. Chat templates want `tool_calls` and `reasoning_content` in the
assistant's message, and a message with the role `tool` for each result.

Neighbouring texts are joined with nothing between. A blank line parts the blocks of a system
prompt, and the texts around a call or reasoning. Of `reasoning`, the content is taken, or else the
summary; encrypted or redacted reasoning is left out, with a warning.
"""

import json
from itertools import groupby
from typing import Any

from tokmill.core.records import Json
from tokmill.documents.messages import CONTENT_KEYS, MARKS, REASONING, ROLE_KEYS, first_key, marks
from tokmill.fetch.readers.lookup import is_empty

TEXTS = ("text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text")
THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call")
RESULTS = ("tool_result", "mcp_tool_result", "function_call_output", "custom_tool_call_output")
MEDIA = ("image", "image_url", "input_image", "input_audio", "file", "input_file")
ITEMS = ("reasoning", *CALLS[-2:], *RESULTS[-2:])
# What an API keeps for itself, and no model sees
BOOKKEEPING = {"type", "id", "status", "signature", "cache_control", "logprobs", "index", "caller"}


def is_message(item: Json) -> bool:
    return not item.keys().isdisjoint(ROLE_KEYS) or item.get("type") in ITEMS


def are_blocks(value: Any) -> bool:
    """Whether a list is one message's content, and not a list of messages."""
    return (
        isinstance(value, list)
        and all(isinstance(each, dict) and not first_key(each, ROLE_KEYS) for each in value)
        and any(each.get("type") in (*TEXTS, *THOUGHTS[:2], CALLS[0], *MEDIA) for each in value)
    )


def normal_tool(tool: Any) -> Any:
    """Both APIs describe a tool without the `function` in which templates look for it.

    >>> normal_tool({"name": "tide", "input_schema": {}})
    {'type': 'function', 'function': {'name': 'tide', 'parameters': {}}}
    """
    if not isinstance(tool, dict) or not tool.get("name") or tool.get("function"):
        return tool
    if "input_schema" not in tool and tool.get("type") != "function":
        return tool
    function = {
        "parameters" if key == "input_schema" else key: value
        for key, value in tool.items()
        if key not in BOOKKEEPING and value is not None
    }
    return {"type": "function", "function": function}


def flattened(items: list[Json], notes: list[str]) -> list[Json]:
    """Messages whose content is no list. `notes` gets what is left out.

    >>> flattened([{"role": "user", "content": [{"type": "tool_result", "content": "4"}]}], [])
    [{'role': 'tool', 'content': '4'}]
    """
    if all(type(item.get("content")) is str and "type" not in item for item in items):
        return items
    groups: list[list[Json]] = []  # the parts of each message
    reasoned = False  # whether the last one is only reasoning, whose answer is still to come
    for item in items:
        kind = None if first_key(item, ROLE_KEYS) else item.get("type")
        if kind in (*THOUGHTS, *CALLS, *RESULTS):
            first, *others = _from_blocks({"role": "assistant"}, [item], notes)
        elif kind and not first_key(item, CONTENT_KEYS):
            raise _unreadable(item)
        else:
            first, *others = _from_message(item, notes)
        follows = groups and (reasoned or kind in CALLS)
        if follows and groups[-1][0].get("role") == first.get("role") == "assistant":
            groups[-1].append(first)
        else:
            groups.append([first])
        groups += ([each] for each in others)
        reasoned = kind in THOUGHTS
    return [*map(_joined, groups)]


def _joined(parts: list[Json]) -> Json:
    if len(parts) == 1:
        return parts[0]
    message = {key: value for part in parts for key, value in part.items() if value is not None}
    runs = groupby(parts, lambda part: "content" in part)  # a call or a thought ends a run of text
    for key, texts in (
        ("content", ["".join(str(part.get("content") or "") for part in run) for _, run in runs]),
        ("reasoning_content", [part.get("reasoning_content") for part in parts]),
    ):
        if any(texts):
            message[key] = "\n\n".join(map(str, filter(None, texts)))
    if calls := [part["tool_calls"] for part in parts if part.get("tool_calls")]:
        message["tool_calls"] = [
            call for each in calls for call in (each if isinstance(each, list) else [each])
        ]
    return message if all(all(marks(part).values()) for part in parts) else message | {"weight": 0}


def _from_message(item: Json, notes: list[str]) -> list[Json]:
    if item.get("type") == "message":
        item = {name: value for name, value in item.items() if name not in BOOKKEEPING}
    key = first_key(item, CONTENT_KEYS)
    if not (key and isinstance(content := item[key], list) and first_key(item, ROLE_KEYS)):
        return [item]
    rest = {name: value for name, value in item.items() if name != key and value is not None}
    if item.get("role") in ("tool", "function") and not any(map(_is_result, content)):
        return [rest | {"content": _result_text(content, notes)}]
    return _from_blocks(rest, content, notes)


def _from_blocks(message: Json, blocks: list[Any], notes: list[str]) -> list[Json]:
    """A result ends a message, and what follows it starts another."""
    found: list[Json] = []
    message = message | {"content": ""}
    dicts = (each if isinstance(each, dict) else {"text": each} for each in blocks)
    for are_results, run in groupby(dicts, _is_result):
        if are_results:
            found += (_result(block, notes) for block in run)
            continue
        parts = [_part(block, notes) for block in run]
        if len({"weight" in part for part in parts}) > 1:
            notes.append("a block is marked as not to be learned, so none of its message is")
        found.append(_joined([message, *parts]))
    return found or [message]


def _part(block: Json, notes: list[str]) -> Json:
    """What a block adds to its message."""
    part: Json = {} if all(marks(block).values()) else {"weight": 0}
    if block.get("type") in CALLS:
        return part | {"tool_calls": [_call(block, notes)]}
    if block.get("type") in THOUGHTS:
        return part | {"reasoning_content": _thought(block, notes) or None}
    return part | {"content": _text(block, notes)}


def _note_others(block: Json, notes: list[str], *used: str) -> None:
    for key in block:
        if not (key in used or key in BOOKKEEPING or key in MARKS or is_empty(block[key])):
            notes.append(f"the key {key[:40]} of a content block is left out")


def _is_media(block: Json) -> bool:
    return block.get("type") in MEDIA or (
        isinstance(block.get("source"), dict) and block.get("type") == "document"
    )


def _unreadable(block: Json) -> ValueError:
    is_text = block.get("type") in (None, *TEXTS)
    kind = "with no text" if is_text else f"of type {str(block['type'])[:40]}"
    return ValueError(
        f"a message holds a block {kind}, and only text, reasoning, tool calls and their results "
        "can be read; remove it, or set on_error: skip to leave such records out"
    )


def _text(block: Json, notes: list[str]) -> str:
    text = block.get("refusal") or block.get("text")
    if (
        _is_media(block)
        or not isinstance(text, str)
        or not (text or block.get("type") in (None, *TEXTS))
    ):
        raise _unreadable(block)
    _note_others(block, notes, "text", "refusal")
    return text


def _thought(block: Json, notes: list[str]) -> str:
    """OpenAI gives the reasoning itself as `content`, or else only a summary."""
    key = next(filter(block.get, (*REASONING, "text", "content", "summary")), "")
    _note_others(block, notes, key, "data", "encrypted_content")
    if not key:
        notes.append("redacted or encrypted reasoning is left out")
        return ""
    parts = block[key] if isinstance(block[key], list) else [block[key]]
    return "\n\n".join(_text(x if isinstance(x, dict) else {"text": x}, notes) for x in parts)


def _call(block: Json, notes: list[str]) -> Json:
    _note_others(block, notes, "input", "arguments", "name", "call_id")
    arguments = block.get("arguments") or block.get("input")
    if block["type"] == "custom_tool_call":  # which takes any text
        arguments = {"input": arguments}
    function = {"name": block.get("name"), "arguments": arguments}
    named = {"id": key} if (key := block.get("call_id") or block.get("id")) else {}
    return named | {"type": "function", "function": function}


def _is_result(block: Any) -> bool:
    kind = block.get("type") if isinstance(block, dict) else None
    return kind in RESULTS or str(kind).endswith("_tool_result")


def _result(block: Json, notes: list[str]) -> Json:
    _note_others(block, notes, "content", "output", "tool_use_id", "call_id", "is_error", "name")
    content = block[key] if (key := first_key(block, ("content", "output"))) else ""
    more = {
        "tool_call_id": block.get("tool_use_id") or block.get("call_id"),
        **{key: block.get(key) for key in ("name", "is_error")},
    }
    content = _result_text(content, notes) if isinstance(content, list) else content
    return {"role": "tool", "content": content} | {k: v for k, v in more.items() if v}


def _result_text(parts: list[Any], notes: list[str]) -> str:
    """A tool may also return a list that is just data."""
    blocks = [each if isinstance(each, dict) else {"text": each} for each in parts]
    for block in filter(_is_media, blocks):
        raise _unreadable(block)
    if all(
        isinstance(each.get("text"), str) and (len(each) == 1 or each.get("type") in TEXTS)
        for each in blocks
    ):
        return "".join(_text(each, notes) for each in blocks)
    return json.dumps(parts, ensure_ascii=False, default=str)
