"""Run a split that follows ByteLevel, as Falcon's do, on the bytes themselves.

The library spells each byte as a character first, so such a split can cut within a character of the
text: `м` is spelled `Ð¼`, and `¼` is a digit. The scanner reads only UTF-8. So we give it a copy in
which each byte is an ASCII stand-in, one for all bytes that the pattern cannot tell apart.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tokmill.core.spans import Cut, Spans
from tokmill.core.unicode import contains
from tokmill.split.pattern import Ahead, Chain, Char, Choice, Node, Repeat, UnsupportedError, one_of
from tokmill.split.rules import BYTE_SYMBOLS
from tokmill.split.scan import scan
from tokmill.split.transducer import compile_automaton

_POINTS = np.array([*map(ord, BYTE_SYMBOLS)])


def _with_chars(node: Node, change: Callable[[Char], Char]) -> Node:
    match node:
        case Char():
            return change(node)
        case Ahead(char, negated):
            return Ahead(change(char), negated)
        case Chain(parts) | Choice(parts):
            return type(node)(tuple(_with_chars(each, change) for each in parts))
        case Repeat(body):
            return replace(node, body=_with_chars(body, change))


def spelled_scanner(node: Node, *, keep_matches: bool, keep_gaps: bool) -> Callable[[Spans], Cut]:
    held = {}  # for each class in the pattern: which bytes it holds

    def note(char: Char) -> Char:
        if char.folded:
            raise UnsupportedError("(?i) after ByteLevel")
        held[char] = contains(np.array(char.edges), _POINTS)
        return char

    _with_chars(node, note)
    rows = np.array([*held.values()], bool).reshape(-1, len(_POINTS)).T
    kinds: dict[bytes, int] = {}
    table = bytes(kinds.setdefault(row.tobytes(), len(kinds)) for row in rows)
    if len(kinds) > 128:
        raise UnsupportedError("so many classes after ByteLevel")
    node = _with_chars(node, lambda char: one_of(table[at] for at in np.flatnonzero(held[char])))
    automaton = compile_automaton(node, keep_matches=keep_matches, keep_gaps=keep_gaps)

    def split(spans: Spans) -> Cut:
        stand_ins = np.frombuffer(spans.data.tobytes().translate(table), np.uint8)
        pieces, first = scan(automaton, spans._replace(data=stand_ins))
        return Cut(pieces._replace(data=spans.data), first)

    return split
