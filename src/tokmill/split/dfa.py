"""Compile a parsed regex to a DFA, which finds one match.

Characters that the regex cannot tell apart form one class; the last class is the end of the text.
A state is the list of places in the regex that are still in the running, best first. Reading a
character settles every lookahead, so a match is known one character after its end, and ends the
places ranked below it. That gives a backtracking engine's answer with no backtracking.
"""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.unicode import contains, spread
from tokmill.split.pattern import (
    Ahead,
    Chain,
    Char,
    Choice,
    Node,
    Repeat,
    UnsupportedError,
    long_folds,
)

MAX_PLACES = 5000
MAX_STATES = 2000
MAX_STEPS = 1_000_000  # about a second of compiling
MAX_CLASSES = 255

DEAD, START = 0, 1  # states
MATCH = 0  # the place at the end of the regex


class Dfa(NamedTuple):
    classes: Array  # by code point
    moves: Array  # by state and class
    accepts: Array  # whether a match ends before this character


class _Graph:
    """The places of a regex: each has a test, or none if it only forks, and what may follow."""

    def __init__(self, node: Node) -> None:
        self.tests: list[Char | Ahead | None] = [None]
        self.next: list[list[int]] = [[]]
        self.start = self.build(node, MATCH)
        self.steps = 0

    def add(self, test: Char | Ahead | None, following: list[int]) -> int:
        if len(self.tests) > MAX_PLACES:
            raise UnsupportedError("a pattern this long")
        self.tests.append(test)
        self.next.append(following)
        return len(self.tests) - 1

    def build(self, node: Node, then: int) -> int:
        match node:
            case Char() | Ahead():
                return self.add(node, [then])
            case Choice(options):
                return self.add(None, [self.build(option, then) for option in options])
            case Chain(parts):
                for part in reversed(parts):
                    then = self.build(part, then)
                return then
            case Repeat(body, least, most, lazy):
                order, place = -1 if lazy else 1, then
                if most is None:
                    place = self.add(None, [])
                    self.next[place] = [self.build(body, place), then][::order]
                for _ in range(least, most or 0):
                    place = self.add(None, [self.build(body, place), then][::order])
                for _ in range(least):
                    place = self.build(body, place)
                return place

    def step(self, state: tuple[int, ...], passes: list[bool]) -> tuple[tuple[int, ...], bool]:
        """The next state, and whether a match ends first; `passes` has each place's test result."""
        following: dict[int, None] = {}
        seen, stack = set(), list(reversed(state))
        while stack:
            if (place := stack.pop()) == MATCH:
                return tuple(following), True
            self.steps += 1
            if place not in seen and passes[place]:
                seen.add(place)
                if isinstance(self.tests[place], Char):
                    following[self.next[place][0]] = None
                else:
                    stack += reversed(self.next[place])
        return tuple(following), False

    def refuse_long_folds(self) -> None:
        """Under (?i) the library lets the two letters `st` match the one character ﬆ."""
        risky = {fold[:2] for fold in long_folds().values()}
        for first, following in zip(self.tests, self.next, strict=True):
            if isinstance(first, Char) and first.folded:
                for place, second in enumerate(self.tests):
                    if isinstance(second, Char) and first.folded + second.folded in risky:
                        only = [not isinstance(test, Char) for test in self.tests]
                        only[place] = True
                        if self.step(tuple(following), only)[0]:
                            raise UnsupportedError(f"{first.folded}{second.folded} under (?i)")


def _classes(graph: _Graph) -> tuple[Array, list[list[bool]]]:
    """The class of each code point, and for each class which places' tests it passes."""
    chars = [test.char if isinstance(test, Ahead) else test for test in graph.tests]
    sets = {char.edges: None for char in chars if char} or {(): None}
    starts = np.array(sorted({0, *(edge for edges in sets for edge in edges)} - {0x110000}))
    inside = zip(*(contains(np.array(edges), starts).tolist() for edges in sets), strict=True)
    kinds: dict[tuple[bool, ...], int] = {}
    numbers = [kinds.setdefault(kind, len(kinds)) for kind in inside]
    if len(kinds) > MAX_CLASSES:
        raise UnsupportedError("a pattern with this many different characters")
    column = {edges: index for index, edges in enumerate(sets)}
    tests = [
        (column[char.edges] if char else None, isinstance(test, Ahead) and test.negated)
        for char, test in zip(chars, graph.tests, strict=True)
    ]
    passes = [
        [index is None or kind[index] != negated for index, negated in tests]
        for kind in (*kinds, (False,) * len(sets))
    ]
    return spread(starts, np.array(numbers, np.uint8)), passes


def compile_dfa(node: Node) -> Dfa:
    graph = _Graph(node)
    graph.refuse_long_folds()
    classes, passes = _classes(graph)
    states: list[tuple[int, ...]] = [(), (graph.start,)]
    numbers = {(): DEAD, (graph.start,): START}
    rows = []
    for state in states:  # grows as we go
        if len(states) > MAX_STATES or graph.steps > MAX_STEPS:
            raise UnsupportedError("a pattern whose DFA would be too large")
        row = []
        for test_results in passes:
            following, accepted = graph.step(state, test_results)
            if following not in numbers:
                numbers[following] = len(states)
                states.append(following)
            row.append((numbers[following], accepted))
        rows.append(row)
    table = np.array(rows, np.int32)
    return Dfa(classes, table[:, :, 0], table[:, :, 1].astype(bool))
