"""All the text of a conversation. Its `text` column has only what its turns say."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from tokmill.core.records import Json
from tokmill.core.spans import Texts
from tokmill.documents.columns import MESSAGES, TEXT, TOOLS
from tokmill.documents.documents import Documents
from tokmill.documents.messages import REASONING

SYSTEM = ("system", "developer")
View = Callable[[list[Json], Any], str]  # of a conversation's turns and tools


def text_in(value: Any) -> str:
    """The values in JSON data, and then its keys. A string may be JSON too, as a tool's result is.

    >>> text_in({"to": ["Ann", 7], "said": '["Caf\\\\u00e9"]'}).split()
    ['Ann', '7', 'Café', 'to', 'said']
    """
    values, keys, stack = [], list[str](), [value]
    while stack:
        if isinstance(each := stack.pop(), dict):
            keys += each
            stack += reversed(each.values())
        elif isinstance(each, list):
            stack += reversed(each)
        elif each is not None:
            if isinstance(each, str) and "\\" in each and each.lstrip().startswith(("{", "[", '"')):
                with suppress(ValueError, RecursionError):
                    stack.append(json.loads(each, strict=False))
                    continue
            values.append(str(each))
    return "\n".join(values + keys).encode(errors="replace").decode()  # an escape may be a half


def parts_of(turn: Json) -> Iterator[str]:
    """What a turn says, its reasoning, and each call without its id."""
    calls = [each.get("function", each) for each in turn.get("tool_calls", ())]
    own = [turn["content"], *map(turn.get, REASONING)]
    return (text_in(each) for each in own + [[c["name"], c["arguments"]] for c in calls] if each)


def viewed(documents: Documents, view: View) -> Texts:
    """Each document's text; of a conversation, what `view` makes of it."""
    if not documents.lengths(MESSAGES).any():
        return documents.texts
    return Texts.from_strings(
        view(json.loads(messages), json.loads(tools or "null")) if messages else text
        for text, messages, tools in zip(
            *map(documents.values, (TEXT, MESSAGES, TOOLS)), strict=True
        )
    )
