"""Conversations as ids, with a mask over what the assistant says.

Special tokens that a message spells are swapped for placeholders while the template renders. What
special tokens the result holds are therefore the template's own; they get their hidden names, the
placeholders turn back into text, and the library encodes the whole in one piece.
"""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.errors import first_line
from tokmill.core.records import allow_depth
from tokmill.encode.encoder import Encoder
from tokmill.encode.hidden import SECRET, hidden_name
from tokmill.models.chat_template import compile_template

OPEN, CLOSE = f"({SECRET}(", f"){SECRET})"


class ConversationError(Exception):
    """The template cannot render a conversation, or cannot show which part is the assistant's."""


class Chat(NamedTuple):
    """All that shapes a rendered conversation, but for the model."""

    template: str
    roles: dict[str, str]  # the tokens that the template can name, such as `eos_token`


class ChatEncoder:
    def __init__(self, encoder: Encoder, chat: Chat) -> None:
        allow_depth()
        self.template = compile_template(chat.template, OPEN, CLOSE)
        self.has_marks = bool(re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", chat.template))
        self.roles = chat.roles
        self.library = encoder.plain.library()
        self.ids = encoder.model.specials
        self.texts = {index: text for text, index in self.ids.items()}
        longest_first = sorted(self.ids, key=len, reverse=True)
        self.special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def encode(self, messages: str, tools: str) -> tuple[list[int], Array]:
        turns = [
            self._disarm(turn) | ({"role": turn["role"]} if turn["role"].isalpha() else {})
            for turn in json.loads(messages)
        ]
        parts = self._parts(turns, self._disarm(json.loads(tools)) if tools else None)
        parts = [self._rearm(part) for part in parts]
        encoding = self.library.encode("".join(parts), add_special_tokens=False)
        learned = np.repeat(np.arange(len(parts)) % 2, [*map(len, parts)])
        before = np.append(0, np.cumsum(learned))
        starts, ends = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
        return encoding.ids, (before[ends] > before[starts]).astype(np.uint8)

    def _disarm(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.special.sub(lambda found: f"_{SECRET}_{self.ids[found[0]]}_", value)
        if isinstance(value, dict):
            keys = (key if key.isidentifier() else self._disarm(key) for key in value)
            return dict(zip(keys, map(self._disarm, value.values()), strict=True))
        return [*map(self._disarm, value)] if isinstance(value, list) else value

    def _rearm(self, text: str) -> str:
        pieces = re.split(rf"_{SECRET}_(\d+)_", text)
        pieces[::2] = [
            self.special.sub(lambda found: hidden_name(self.ids[found[0]]), each)
            for each in pieces[::2]
        ]
        pieces[1::2] = [self.texts[int(each)] for each in pieces[1::2]]
        return "".join(pieces)

    def _render(self, turns: list[Any], tools: Any, prompt: bool = False) -> str:
        try:
            return self.template.render(
                messages=turns, tools=tools, add_generation_prompt=prompt, **self.roles
            )
        except Exception as error:  # a template can raise anything
            raise ConversationError(f"the chat template failed ({first_line(error)})") from None

    def _parts(self, turns: list[Any], tools: Any) -> list[str]:
        """The rendered text in pieces: every second one is the assistant's."""
        whole = self._render(turns, tools)
        if self.has_marks:
            return re.split(f"{re.escape(OPEN)}|{re.escape(CLOSE)}", whole)
        # Without {% generation %}, an answer is what it adds to the prompt that asks for it.
        cuts = [0]
        for index, turn in enumerate(turns):
            if turn["role"] == "assistant":
                prompt = self._render(turns[:index], tools, prompt=True)
                through = self._render(turns[: index + 1], tools)
                if not (whole.startswith(through) and through.startswith(prompt)):
                    raise ConversationError(
                        "the chat template rewrites earlier turns, so the assistant's text cannot "
                        "be found; mark it with {% generation %} in a copy of the template"
                    )
                ends = [found.end() for found in self.special.finditer(through, len(prompt))]
                cuts += [
                    len(prompt),
                    ends[-1] if ends and not through[ends[-1] :].strip() else len(through),
                ]
        return [whole[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
