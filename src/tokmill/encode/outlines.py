"""Find answers without probing, in plain messages whose roles have been seen before.

An outline is the template's own text around the contents. If a rendering is just that, with the
contents put in, then its answers lie where the outline's do.
"""

from typing import NamedTuple

from tokmill.core.records import Json
from tokmill.encode.answers import Span, find_answers
from tokmill.encode.probes import ConversationError, Render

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
