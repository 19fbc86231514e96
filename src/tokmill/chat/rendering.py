"""A conversation as text, with the stretches that the assistant says.

A special token that a message spells must stay text. So one of its characters is swapped for a
private one while the template renders, and swapped back once the template's own tokens are found.
"""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from tokmill.chat.answers import Outline, Span, find_answers, fitted, outline_of
from tokmill.chat.probes import ConversationError, Losses, Render, find_losses, with_text_arguments
from tokmill.chat.templates import compile_template
from tokmill.core.errors import first_line
from tokmill.core.records import Json
from tokmill.documents.messages import REASONING
from tokmill.encode.encoder import SECRET
from tokmill.models.model import Model
from tokmill.models.tokenizer import Config

OPEN, CLOSE = f"({SECRET}(", f"){SECRET})"
MAX_SHAPES = 2000  # that are remembered


class Rendering(NamedTuple):
    """All that shapes a rendered conversation, but for the model."""

    template: str
    variables: Json  # the tokens that the template can name, and the user's own variables
    tool_template: str | None = None  # takes the template's place if there are tools
    date: str | None = None

    @classmethod
    def of(cls, config: Config, variables: Json | None, date: str | None) -> "Rendering":
        """For a tokenizer that has a chat template."""
        template, for_tools = str(config.chat_template), config.named_templates.get("tool_use")
        return cls(template, config.named_tokens | (variables or {}), for_tools, date)


class Rendered(NamedTuple):
    pieces: list[str]  # text and the template's special tokens, in turn
    learned: list[Span]  # in characters of the whole
    ends_open: bool  # whether the text ends with an answer that no token ends
    lost_reasoning: bool
    lost_tools: bool


def answers_to_learn(turns: list[Json]) -> list[int]:
    """The indices of the assistant's messages, but for those with `weight: 0`."""
    return [
        i for i, turn in enumerate(turns) if turn["role"] == "assistant" and turn.get("weight") != 0
    ]


def _with_aliases(turn: Json) -> Json:
    """As transformers fills them in."""
    for name in REASONING if len(turn) > 2 else ():
        if (thought := turn.get(name)) is not None:
            return {"thinking": thought, **turn, "reasoning_content": thought}
    return turn


def _any_of(texts: Any) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class Renderer:
    def __init__(self, model: Model, chat: Rendering) -> None:
        self.chat, self.eos, self.specials = chat, chat.variables.get("eos_token"), model.specials
        sources = chat.template, chat.tool_template or chat.template
        self.templates = [compile_template(each, OPEN, CLOSE, chat.date) for each in sources]
        self.added = re.compile(f"({_any_of(each.content for each in model.added)})")
        self.special_next = re.compile(rf"\s*({_any_of(self.specials)})")
        self.spelled = re.compile(_any_of(self.specials), re.IGNORECASE)  # a template may `lower`
        self._names = {json.dumps(x, ensure_ascii=False)[1:-1].lower(): x for x in self.specials}
        self.in_json = re.compile(_any_of(self._names))
        # Any spelling starts with one of these, which are quicker to look for.
        firsts = {json.dumps(each[:2], ensure_ascii=False)[1:-1] for each in self.specials}
        self.starts = {each if each.lower() == each.upper() else "" for each in firsts}
        self.endings = tuple(self.specials)
        self._losses: dict[object, tuple[Losses, bool]] = {}
        self._outlines: dict[object, Outline | None] = {}

    def may_spell(self, stored: str) -> bool:
        """Whether messages or tools, as JSON, may hold a special token."""
        if not any(map(stored.__contains__, self.starts)):
            return False
        return self.in_json.search(stored.lower()) is not None

    def spelled_in(self, stored: str) -> set[str]:
        """Which ones."""
        return {self._names[each] for each in self.in_json.findall(stored.lower())}

    def __call__(self, turns: list[Json], tools: Any, may_spell: bool) -> Rendered:
        """Raises ConversationError if the template fails, or leaves out a message or a call."""
        swapped: dict[str, str] = {}
        if may_spell:
            turns, tools = self._disarmed([turns, tools], swapped)
        wanted = answers_to_learn(turns)
        turns, render = [*map(_with_aliases, turns)], partial(self._render, tools, swapped)
        try:
            whole, marked = self._unmarked(self._with_marks(tools, swapped, turns, False))
        except WantsTextError:  # DeepSeek's templates take a call's arguments only as JSON text
            turns = [*map(with_text_arguments, turns)]
            whole, marked = self._unmarked(self._with_marks(tools, swapped, turns, False))
        shape = self._shape(turns, tools)
        losses, lost_tools = self._check(turns, tools, whole, shape, render)
        if marked is None or len(wanted) < sum(turn["role"] == "assistant" for turn in turns):
            answers = self._answers(turns, whole, shape, render)
            spans = [answers[index] for index in wanted if index in answers]
            if marked is not None:
                spans = [
                    each for each in marked if any(a < each[1] and each[0] < b for a, b in spans)
                ]
        else:
            spans = marked
        spans = [(start, self._with_end_token(whole, start, end)) for start, end in spans]
        rest = whole[spans[-1][1] :] if spans else "."
        ends_open = not rest.strip() and not whole.rstrip().endswith(self.endings)
        return Rendered(
            self._pieces(whole, swapped), spans, ends_open, losses.reasoning, lost_tools
        )

    def _disarmed(self, value: Any, swapped: dict[str, str]) -> Any:
        """`swapped` gets each character's private stand-in."""
        used = (
            json.dumps(value, ensure_ascii=False)
            + self.chat.template
            + (self.chat.tool_template or "")
        )
        free = (each for each in map(chr, count(0xF0000)) if each not in used)

        def disarm(found: re.Match[str]) -> str:
            character = next((each for each in found[0] if not each.isalnum()), found[0][0])
            if character not in swapped:
                swapped[character] = next(free)
            return found[0].replace(character, swapped[character], 1)

        def walk(inner: Any, key: str = "") -> Any:
            if isinstance(inner, str):
                return (
                    inner if key == "role" and inner.isalpha() else self.spelled.sub(disarm, inner)
                )
            if isinstance(inner, dict):
                return {k if k.isidentifier() else walk(k): walk(v, k) for k, v in inner.items()}
            return [*map(walk, inner)] if isinstance(inner, list) else inner

        return walk(value)

    def _with_marks(
        self, tools: Any, swapped: dict[str, str], turns: list[Json], prompt: bool
    ) -> str:
        given = {
            "messages": turns,
            "tools": tools,
            "documents": None,
            "add_generation_prompt": prompt,
        }
        try:
            text = self.templates[bool(tools)].render(self.chat.variables | given)
        except Exception as error:  # a template can raise anything
            if "'strftime_now' is undefined" in str(error):
                raise NoDateError from None
            kind = WantsTextError if isinstance(error, TypeError) else ConversationError
            raise kind(f"the chat template failed ({first_line(error)})") from None
        for private in swapped.values():  # `tojson` may have spelled it out
            text = text.replace(json.dumps(private)[1:-1], private)
        return text

    def _render(self, tools: Any, swapped: dict[str, str], turns: list[Json], prompt: bool) -> str:
        return self._unmarked(self._with_marks(tools, swapped, turns, prompt))[0]

    @staticmethod
    def _unmarked(text: str) -> tuple[str, list[Span] | None]:
        """The text, and what `{% generation %}` marks in it, if anything."""
        if OPEN not in text:
            return text, None
        parts, spans, at = text.replace(CLOSE, OPEN).split(OPEN), [], 0
        for outside, inside in zip(parts[::2], parts[1::2], strict=False):
            spans.append((at + len(outside), at + len(outside) + len(inside)))
            at = spans[-1][1]
        return "".join(parts), spans

    @staticmethod
    def _shape(turns: list[Json], tools: Any) -> tuple[object, ...]:
        """All that usually decides what a template does."""

        def of_turn(turn: Json) -> tuple[object, ...]:
            reasons, calls = any(map(turn.get, REASONING)), len(turn.get("tool_calls", ()))
            return turn["role"], not turn["content"].strip(), reasons, calls, *turn

        return bool(tools), *map(of_turn, turns)

    def _check(
        self, turns: list[Json], tools: Any, whole: str, shape: object, render: Render
    ) -> tuple[Losses, bool]:
        """With whether the tools are left out. Probing is slow, so it is done once for a shape."""
        if shape not in self._losses:
            if len(self._losses) > MAX_SHAPES:
                self._losses.clear()
            ignored = False
            with suppress(ConversationError):
                ignored = bool(tools) and self._render(None, {}, turns, False) == whole
            self._losses[shape] = find_losses(_emptied(turns), render), ignored
        losses, ignored = self._losses[shape]
        changed = [turn["content"] for turn in turns if turn["content"].strip() not in whole]
        if changed or losses.first:
            losses = find_losses(turns, render)
        if losses.first:
            raise ConversationError(f"the chat template leaves out {losses.first}")
        thoughts = (re.match(r"(?s)\s*(?:<think>)?(.*?)</think>", each) for each in changed)
        lost = losses.reasoning or any(
            found and found[1].strip() not in whole for found in thoughts
        )
        return Losses("", lost), ignored

    def _answers(
        self, turns: list[Json], whole: str, shape: tuple[object, ...], render: Render
    ) -> dict[int, Span]:
        if not shape[0] and all(turn.keys() <= {"role", "content", "weight"} for turn in turns):
            if shape not in self._outlines:
                if len(self._outlines) > MAX_SHAPES:
                    self._outlines.clear()
                self._outlines[shape] = outline_of(turns, render, self.eos)
            if (outline := self._outlines[shape]) and (found := fitted(outline, turns, whole)):
                return found
        return find_answers(turns, whole, render, self.eos)

    def _with_end_token(self, whole: str, start: int, end: int) -> int:
        """Some templates leave it outside their marks; in some it is the next role's marker."""
        following = self.special_next.match(whole, end)
        said = whole[start:end].rstrip()
        if not following or (self.eos and said.endswith(self.eos)):
            return end
        is_next_eos = following[1] == self.eos and following.start(1) == end == start + len(said)
        return following.end() if is_next_eos or not said.endswith(self.endings) else end

    def _pieces(self, whole: str, swapped: dict[str, str]) -> list[str]:
        parts = self.added.split(whole)
        pieces = parts[:1]
        for token, text in zip(parts[1::2], parts[2::2], strict=True):
            if token in self.specials:
                pieces += token, text
            else:  # an ordinary added token is found again when the text is encoded
                pieces[-1] += token + text
        if swapped:
            back = {ord(private): character for character, private in swapped.items()}
            pieces = [each.translate(back) for each in pieces]
        return pieces


class WantsTextError(ConversationError):
    """The template met a value of a type that it does not take."""


class NoDateError(Exception):
    """The template calls `strftime_now`, and there is no date to give it."""


def _emptied(turns: list[Json]) -> list[Json]:
    """So that what is remembered of a shape does not depend on which conversation came first."""
    return [turn | {"content": "?" if turn["content"].strip() else ""} for turn in turns]
