"""Turn a regex's DFA into one table that cuts a whole text, with one step for each byte.

The DFA finds one match. This table runs on from match to match, and each step says where pieces
have ended: before this byte, or up to LOOK_BACK bytes earlier. With `\\s+(?!\\S)` and ` ?\\w+`:

    text     a  _  _  b
    cut         0     1      reading b shows that a piece ended one byte back

For that, a state remembers its tail: what was read since the last place where a piece could end.
If the match in hand fails, the tail is read again, here and not in the scanner. Where the tail was
too long to remember, the step says REPAIR, and the scanner asks the DFA.

A row of the table has a column for each byte, and one for each class from CLASSES on, which stands
in for the first byte of a longer character. An entry is `next row's offset << FLAG_BITS | flags`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.split.dfa import DEAD, START, Dfa, compile_dfa
from tokmill.split.pattern import Node, shortest

LOOK_BACK = 2
CUT, KEEP, REPAIR = 1, 8, 64  # flags; the first two are shifted left by the bytes to go back
FLAG_BITS = 8
BEGIN_ROW, GAP_ROW = 1, 2  # at the start of a piece, and within a gap; no step leads to row 0
CLASSES = 256
RESTART = 0xFF  # no UTF-8 has this byte. Its column: the bytes since a match began in a gap, or -1
MAX_STEPS = 30_000  # for a table with tails; a larger one remembers less

_INNER = -1  # in place of a class: a later byte of a character


class Automaton(NamedTuple):
    classes: Array  # by code point
    width: int  # of the DFA's rows
    moves: Array  # flat: a state is the offset of its row
    accepts: Array
    table: Array
    keep_matches: bool
    keep_gaps: bool  # the text between matches
    shortest: int  # characters in a match


class _State(NamedTuple):
    in_gap: bool = False  # whether text that is no match comes before the match in hand
    matched: bool = False  # whether a match ends where the tail starts; else one would start there
    place: int = START  # in the DFA
    tail: tuple[int, ...] | None = ()  # None if it is too long, or cannot matter


_BEGIN, _GAP = _State(), _State(in_gap=True)


class _ForgottenError(Exception):
    """A step needs more of the tail than its state has."""


class _Stepper:
    def __init__(self, dfa: Dfa, keep_matches: bool, keep_gaps: bool, look_back: int) -> None:
        self.moves, self.accepts = dfa.moves.tolist(), dfa.accepts.tolist()
        self.certain = [*map(all, self.accepts)]  # a match ends here, or later
        self.match_ends, self.gap_ends = CUT | KEEP * keep_matches, CUT | KEEP * keep_gaps
        self.look_back, self.end = look_back, len(self.moves[0]) - 1

    def step(self, state: _State, kind: int) -> tuple[_State, int]:
        """The next state and the flags, for a character of some class."""
        in_gap, matched, place, tail = state
        if kind == _INNER:
            return state if state in (_BEGIN, _GAP) else self._longer(state, kind), 0
        flags = 0
        if self.accepts[place][kind]:
            flags = self.gap_ends << len(tail or ()) if in_gap else 0
            in_gap, matched, tail = False, tail != (), ()  # an empty match only ends a gap
        if (place := self.moves[place][kind]) == DEAD:
            state, more = self._fall_back(_State(in_gap, matched, place, tail), kind)
            return state, flags | more
        if self.certain[place]:
            flags |= self.gap_ends << len(tail or ()) if in_gap else 0
            return _State(False, True, place, None), flags
        return self._longer(_State(in_gap, matched, place, tail), kind), flags

    def _longer(self, state: _State, kind: int) -> _State:
        if state.tail is not None and len(state.tail) < self.look_back:
            return state._replace(tail=(*state.tail, kind))
        if state.in_gap:
            raise _ForgottenError  # now, while the match's start is still known
        return state._replace(tail=None)

    def _fall_back(self, failed: _State, kind: int) -> tuple[_State, int]:
        """End the last match, or give one character to the gap; then read the rest again."""
        if failed.tail is None:
            raise _ForgottenError
        rest = [*failed.tail, kind]
        if failed.matched:
            state, flags = _BEGIN, self.match_ends << len(failed.tail)
        elif rest.pop(0) == self.end:
            return _BEGIN, self.gap_ends * failed.in_gap
        else:
            state, flags = _GAP, 0
        for index, each in enumerate(rest, 1):
            state, more = self.step(state, each)
            flags |= more << len(rest) - index
        return state, flags

    def steps(self, state: _State) -> Iterator[tuple[_State, int]]:
        """For each class, and then _INNER. After REPAIR the state is a guess."""
        for kind in (*range(self.end + 1), _INNER):
            try:
                yield self.step(state, kind)
            except _ForgottenError:
                guess = _BEGIN
                with suppress(_ForgottenError):
                    guess, _ = self.step(_BEGIN, kind)
                yield guess, REPAIR


def _table(dfa: Dfa, stepper: _Stepper) -> Array | None:
    states, width = [_BEGIN, _GAP], CLASSES + dfa.moves.shape[1]
    rows = {_BEGIN: BEGIN_ROW, _GAP: GAP_ROW}
    entries: list[int] = []
    for state in states:  # grows as we go
        if stepper.look_back and len(entries) > MAX_STEPS:
            return None
        for following, flags in stepper.steps(state):
            if following not in rows:
                states.append(following)
                rows[following] = len(states)
            entries.append(rows[following] * width << FLAG_BITS | flags)
    by_class = np.array(entries, np.uint32).reshape(len(states), -1)
    columns = [*dfa.classes[:128].tolist(), *[_INNER] * 128, *range(width - CLASSES)]
    table = np.zeros((len(states) + 1, width), np.int32)
    table[1:] = by_class[:, columns]
    table[1:, RESTART] = [len(each.tail or ()) if each.in_gap else -1 for each in states]
    return table.ravel()


def compile_automaton(
    node: Node, *, keep_matches: bool = True, keep_gaps: bool = True
) -> Automaton:
    """Raises UnsupportedError for a pattern that is too large."""
    dfa, table, look_back = compile_dfa(node), None, LOOK_BACK
    while table is None:
        table = _table(dfa, _Stepper(dfa, keep_matches, keep_gaps, look_back))
        look_back -= 1
    width = dfa.moves.shape[1]
    moves, accepts = (dfa.moves * width).ravel(), dfa.accepts.astype(np.uint8).ravel()
    return Automaton(
        dfa.classes, width, moves, accepts, table, keep_matches, keep_gaps, shortest(node)
    )
