"""Kernel 1: cut spans of UTF-8 into smaller spans.

The quick loop takes one table step for each character and has no branch that depends on where
words end. It stops only where a match ended earlier than the character that showed it, as with
`\\s+(?!\\S)`. `_search` then runs the plain DFA from the last cut.
"""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.kernel import at, helper, kernel
from tokmill.core.spans import Cut, Spans
from tokmill.core.unicode import members
from tokmill.words.dfa import BEGIN, CUT, DEAD, GAP, KEEP, SEARCH, START, Automaton

# Numba bakes these into the compiled code, whose cache does not watch dfa.py.
if (DEAD, START, BEGIN, GAP, KEEP, CUT, SEARCH) != (0, 1, 2, 3, 1, 2, 4):
    raise ImportError("the constants of dfa.py changed; update this line, to compile again")

NEARBY = 16  # bytes: the quick loop takes over again once it would reread no more than this


@helper
def _character(data: Array, index: int) -> tuple[int, int]:
    """The code point at an index, and the index of the next."""
    lead = at(data, index)
    if lead < 0x80:
        return lead, index + 1
    point = at(data, index + 1) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | point, index + 2
    point = point << 6 | at(data, index + 2) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | point, index + 3
    return (lead & 0x07) << 18 | point << 6 | at(data, index + 3) & 0x3F, index + 4


@helper
def _search(
    data: Array, index: int, end: int, classes: Array, width: int, moves: Array, accepts: Array,
    trail: Array, reached: int,
) -> tuple[int, int]:  # fmt: skip
    """Where the match at `index` ends (-1 if there is none), and how far searches have now read.

    `trail` has the state in which the last search passed each place up to `reached`. That search
    found nothing from there on, so a later one in the same state can stop. Without this, a
    pattern such as `a+b` would take quadratic time.
    """
    state, match_end = START * width, -1
    while index < end:
        point, after = _character(data, index)
        step = state + at(classes, point)
        if at(accepts, step):
            match_end = index
        state = at(moves, step)
        if state == DEAD or (after <= reached and at(trail, after) == state):
            return match_end, max(reached, index)
        index = after
        trail[index] = state
    return (end if at(accepts, state + width - 1) else match_end), end


@kernel
def _scan(
    data: Array, starts: Array, ends: Array, classes: Array, width: int, moves: Array,
    accepts: Array, quick_moves: Array, quick_flags: Array, keep_matches: bool, keep_gaps: bool,
    shortest: int, trail: Array, out_starts: Array, out_ends: Array, first: Array,
) -> int:  # fmt: skip
    count = 0
    for item in range(len(starts)):
        first[item] = count
        index = start = reached = at(starts, item)  # `start` is that of the piece being read
        end, state = at(ends, item), BEGIN * width
        if end - index < shortest and end > index:
            index, state = end, GAP * width
        while True:
            flags = 0
            while index < end:
                point, after = _character(data, index)
                step = state + at(classes, point)
                flags = at(quick_flags, step)
                if flags == SEARCH:
                    break
                slot = np.uint64(count)
                out_starts[slot], out_ends[slot] = start, index  # counts only if it is kept
                count += flags & KEEP
                start += (index - start) & -(flags >> 1)  # on CUT, start = index
                state, index = at(quick_moves, step), after
            if index == end:
                flags = at(quick_flags, state + width - 1)
                if flags != SEARCH:
                    out_starts[count], out_ends[count] = start, end
                    count += flags & KEEP
                    break

            if state != GAP * width:
                index = start
            while True:
                match_end, reached = _search(
                    data, index, end, classes, width, moves, accepts, trail, reached
                )
                if match_end >= 0:
                    out_starts[count], out_ends[count] = start, index
                    count += keep_gaps and start < index
                    out_starts[count], out_ends[count] = index, match_end
                    count += keep_matches and index < match_end
                    start = match_end
                index = match_end if match_end > index else _character(data, index)[1]
                if reached - index < NEARBY:
                    break
            state = (GAP if start < index else BEGIN) * width
    first[len(starts)] = count
    return count


def _room(spans: Spans) -> tuple[Array, Array, Array]:
    """For the most pieces that there can be. Pages that are never touched cost nothing."""
    most = len(spans.data) + 2
    return np.empty(most, np.int32), np.empty(most, np.int32), np.empty(spans.size + 1, np.int64)


def scan(automaton: Automaton, spans: Spans) -> Cut:
    starts, ends, first = _room(spans)
    trail = np.empty(len(spans.data) + 1, np.int32)
    arguments: Any = (*spans, *automaton, trail, starts, ends, first)
    count = _scan(*arguments)
    return Cut(Spans(spans.data, starts[:count], ends[:count]), first)


@kernel
def _group_digits(
    data: Array, starts: Array, ends: Array, is_digit: Array,
    out_starts: Array, out_ends: Array, first: Array,
) -> int:  # fmt: skip
    count = 0
    for item in range(len(starts)):
        first[item] = count
        index = start = at(starts, item)
        end = at(ends, item)
        while index < end:
            run_end, digits = index, 0
            point, after = _character(data, index)
            while at(is_digit, point):
                run_end, digits = after, digits + 1
                if run_end == end:
                    break
                point, after = _character(data, run_end)
            for left in range(digits, 2, -1):
                if left % 3 == 0 and start < index:
                    out_starts[count], out_ends[count] = start, index
                    count, start = count + 1, index
                index = _character(data, index)[1]
            index = after
        out_starts[count], out_ends[count] = start, end
        count += start < end
    first[len(starts)] = count
    return count


def group_digits(spans: Spans) -> Cut:
    """Cut before each digit that has a multiple of three digits from it to the end of its run."""
    starts, ends, first = _room(spans)
    count = _group_digits(*spans, members(r"\d").view(np.uint8), starts, ends, first)
    return Cut(Spans(spans.data, starts[:count], ends[:count]), first)


@kernel
def _copy_spans(data: Array, starts: Array, ends: Array, out: Array, out_ends: Array) -> None:
    for item in range(len(starts)):
        start, end = at(starts, item), at(ends, item)
        shift = at(out_ends, item) - end
        for index in range(start, end):
            out[np.uint64(index + shift)] = at(data, index)


def add_prefix_space(spans: Spans) -> Cut:
    """Put a space before each span that has text and starts with none."""
    lengths = spans.ends - spans.starts
    lacking = lengths > 0
    lacking[lacking] = spans.data[spans.starts[lacking]] != ord(" ")
    offsets = offsets_of(lengths + lacking)
    data = np.full(offsets[-1], ord(" "), np.uint8)
    _copy_spans(*spans, data, offsets[1:])
    return Cut(Spans.of(data, offsets), np.arange(spans.size + 1))
