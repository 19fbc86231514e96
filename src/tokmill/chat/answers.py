"""Find the assistant's text in a conversation whose template does not mark it.

Many templates render an earlier turn differently once another follows, so nothing here compares
whole renderings. A probe shows where each message ends. From there:

    an answer starts   where the text stops agreeing with the prompt that asks for that answer
    an answer ends     where its renderings with and without a later message stop agreeing

An outline is the template's own text around the contents. If a rendering is just that, with the
contents put in, then its answers lie where the outline's do.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from tokmill.chat.probes import PROBE, ConversationError, Render, probe, with_probe
from tokmill.core.records import Json

Span = tuple[int, int]

_CANNOT = (
    "the assistant's text cannot be found in what the chat template gives; "
    "mark it with {% generation %} in a copy of the template"
)


def _agreed(one: str, other: str) -> str:
    """Their common start. Where they part, not half of a marker such as `<|user|>`.

    >>> _agreed("<|end|>\\n<|user|>", "<|end|>\\n<|endoftext|>")
    '<|end|>\\n'
    """
    common = os.path.commonprefix([one, other])  # noqa: RUF071 (these are no paths)
    if len(common) == min(len(one), len(other)):
        return common
    return re.sub(r"[<\[][^\s>\]]*\Z", "", common)


def _after(rendered: str, index: int) -> str | None:
    """What follows a message's probe, without probes."""
    _, found, rest = rendered.partition(probe(index))
    return PROBE.sub("", rest) if found else None


class _Finder:
    def __init__(self, turns: list[Json], whole: str, render: Render) -> None:
        self.turns, self.whole, self.render = turns, whole, render
        self.probed = [with_probe(turn, probe(index)) for index, turn in enumerate(turns)]
        self.rendered = render(self.probed, False)

    def place(self, index: int) -> int | None:
        """Where a message's probe would stand in the true text; None if it is not rendered."""
        alone = [*self.turns[:index], self.probed[index], *self.turns[index + 1 :]]
        for rendered in (self.rendered, None):  # with all probes at once, and else with its own
            before, found, after = (rendered or self.render(alone, False)).partition(probe(index))
            if not found:
                return None
            if self.whole.startswith(before := PROBE.sub("", before)):
                return len(before)
            if self.whole.endswith(after := PROBE.sub("", after)):
                return len(self.whole) - len(after)
        raise ConversationError(_CANNOT)

    def start(self, index: int, latest: int) -> int:
        prompt = self.render(self.probed[:index], True)
        place, asking = 0, PROBE.sub("", prompt)
        for earlier in reversed(range(index)):
            if (after := _after(prompt, earlier)) is not None and (at := self.place(earlier)):
                place, asking = at, after
                break
        else:  # no message is before it, but the template may add a system prompt of its own
            with suppress(ConversationError):
                opening = asking[len(_agreed(asking, self.render(self.probed[:index], False))) :]
                if opening and opening in self.whole[:latest]:
                    place, asking = self.whole.rindex(opening, 0, latest), opening
        return min(place + len(_agreed(self.whole[place:], asking)), latest)

    def end(self, index: int, place: int) -> int:
        turn, other = self.turns[index], self.probed[: index + 1]
        if index == len(self.turns) - 1:
            calls = turn.get("tool_calls")
            reply = {"role": "tool" if calls else "user", "content": "?"}
            other.append(reply | ({"tool_call_id": calls[0].get("id", "")} if calls else {}))
        tail = self.whole[place:]
        with suppress(ConversationError):  # then the rest of the text is this answer's
            if (after := _after(self.render(other, False), index)) is not None:
                return place + len(_agreed(tail, after).rstrip())
        if index < len(self.turns) - 1:
            raise ConversationError(_CANNOT)
        return place + len(tail.rstrip())


def find_answers(turns: list[Json], whole: str, render: Render, eos: str | None) -> dict[int, Span]:
    """Where each of the assistant's messages lies in `whole`, by its index."""
    finder, spans, done = _Finder(turns, whole, render), {}, 0
    for index, turn in enumerate(turns):
        if turn["role"] == "assistant" and (place := finder.place(index)) is not None:
            start, end = max(done, finder.start(index, place)), finder.end(index, place)
            if eos and (at := whole.find(eos, place, end)) >= 0:
                end = at + len(eos)
            elif eos and whole[end:].strip() == eos:  # Phi-3 adds it after the last turn only
                end = len(whole.rstrip())
            spans[index], done = (start, end), end
    return spans


Place = tuple[int, int]  # a literal's index, and an offset in it
_SLOT = "\U0010fffd"  # stands for a content, which has its message's index between two of them


class Outline(NamedTuple):
    literals: list[str]
    order: list[int]  # the message after each literal
    answers: dict[int, tuple[Place, Place]]


def outline_of(turns: list[Json], render: Render, eos: str | None) -> Outline | None:
    if not all(turn["content"].strip() for turn in turns):
        return None
    blank = [turn | {"content": f"{_SLOT}{index}{_SLOT}"} for index, turn in enumerate(turns)]
    try:
        spans = find_answers(blank, whole := render(blank, False), render, eos)
        parts = whole.split(_SLOT)
        literals, order = parts[::2], [*map(int, parts[1::2])]
    except (ConversationError, ValueError):
        return None

    def place(at: int) -> Place:
        before = whole[:at].split(_SLOT)
        return len(before) // 2, len(before[-1])

    if any(whole[:at].count(_SLOT) % 2 for span in spans.values() for at in span):
        return None
    return Outline(literals, order, {i: (place(a), place(b)) for i, (a, b) in spans.items()})


def fitted(outline: Outline, turns: list[Json], whole: str) -> dict[int, Span] | None:
    """None if the template did more to a content than trim it."""
    for trim in (False, True):
        contents = [turns[index]["content"] for index in outline.order]
        contents = [each.strip() for each in contents] if trim else contents
        starts, at = [], 0
        for literal, content in zip(outline.literals, [*contents, ""], strict=False):
            if not (whole.startswith(literal, at) and whole.startswith(content, at + len(literal))):
                break
            starts.append(at)
            at += len(literal) + len(content)
        if at == len(whole) and len(starts) == len(outline.literals):
            return {
                index: (starts[first] + start, starts[last] + end)
                for index, ((first, start), (last, end)) in outline.answers.items()
            }
    return None
