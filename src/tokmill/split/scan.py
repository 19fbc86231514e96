"""Cut spans of UTF-8 into smaller spans, with the table of transducer.py.

Each step through a table waits for the last. So the text is taken a window at a time, and eight
stretches of the window are stepped side by side, each from a guessed state. `steps` keeps the entry
for every byte. A wrong guess is put right by stepping on from the true state until the two agree,
which takes a word or so. The same serves for the start of each span.

The cuts are then read off the entries' flags, 62 bytes at a time. At a REPAIR flag, the plain DFA
runs from the last cut, and the table takes over again after it.
"""

from typing import Any

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import (
    at,
    character,
    flag_bits,
    helper,
    kernel,
    shift_right,
    trailing_zeros,
    wide,
)
from tokmill.core.spans import Cut, Spans
from tokmill.core.unicode import members
from tokmill.split.dfa import DEAD, START
from tokmill.split.transducer import (
    BEGIN_ROW,
    CLASSES,
    CUT,
    FLAG_BITS,
    GAP_ROW,
    KEEP,
    LOOK_BACK,
    REPAIR,
    RESTART,
    Automaton,
)

STRETCH = 1064  # bytes; far from a power of two, so that the stretches use different cache sets
WINDOW = 8 * STRETCH
STRIDE = 64 - LOOK_BACK  # bytes whose cuts fit in one 64-bit mask
NEARBY = 16  # bytes: the table takes over again once it would reread no more than this


@helper
def _classify(data: Array, classes: Array, codes: Array) -> None:
    """Each byte's column: the byte itself, or the class of the longer character that it starts."""
    length = min(WINDOW, len(data))
    for index in range(length):
        codes[np.uint64(index)] = data[np.uint64(index)]
    for base in range(0, length, 64):
        leads = flag_bits(codes, base, 0x80) & flag_bits(codes, base, 0x40)
        while leads:
            index, leads = base + trailing_zeros(leads), leads & leads - 1
            if index >= length:
                break
            lead, point = at(data, index), 0  # what lies between spans need not be UTF-8
            if index + 1 + (lead >= 0xE0) + (lead >= 0xF0) < len(data):
                point = min(character(data, index)[0], len(classes) - 1)
            codes[np.uint64(index)] = CLASSES + at(classes, point)


@helper
def _step(table: Array, codes: Array, steps: Array, index: int, entry: int) -> int:
    entry = at(table, (entry >> FLAG_BITS) + at(codes, index))
    steps[np.uint64(index)] = entry
    return entry


@helper
def _step_window(table: Array, codes: Array, steps: Array, guess: int) -> None:
    a = b = c = d = e = f = g = h = guess
    for index in range(STRETCH):
        a = _step(table, codes, steps, index, a)
        b = _step(table, codes, steps, index + STRETCH, b)
        c = _step(table, codes, steps, index + 2 * STRETCH, c)
        d = _step(table, codes, steps, index + 3 * STRETCH, d)
        e = _step(table, codes, steps, index + 4 * STRETCH, e)
        f = _step(table, codes, steps, index + 5 * STRETCH, f)
        g = _step(table, codes, steps, index + 6 * STRETCH, g)
        h = _step(table, codes, steps, index + 7 * STRETCH, h)
    for seam in range(STRETCH, WINDOW, STRETCH):
        for index in range(seam, seam + STRETCH):
            guessed = at(steps, index)
            if _step(table, codes, steps, index, at(steps, index - 1)) == guessed:
                break


@helper
def _catch_up(table: Array, codes: Array, steps: Array, index: int, stop: int, entry: int) -> None:
    """Step on from the true state, until the stored steps are right or a repair is due."""
    while index < stop:
        guessed = at(steps, index)
        entry = _step(table, codes, steps, index, entry)
        if entry & REPAIR:
            steps[np.uint64(index)] = REPAIR  # with no state, so that nothing agrees with it later
            break
        if entry >> FLAG_BITS == guessed >> FLAG_BITS:
            break
        index += 1


@helper
def _marks(steps: Array, index: int, flag: int, wanted: int) -> int:
    """Bit `i` says whether one of the `wanted` steps flags the byte `index + i - LOOK_BACK`."""
    here, back = flag_bits(steps, index, flag), flag_bits(steps, index, flag << 1)
    return (here & wanted) << 2 | (back & wanted) << 1 | flag_bits(steps, index, flag << 2) & wanted


@helper
def _read_off(
    steps: Array, index: int, stop: int, window: int, keep_all: bool, start: int, count: int,
    out_starts: Array, out_ends: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Write pieces up to `stop` or a REPAIR. Returns that place, the last cut, and the count."""
    while index < stop:
        repairs = flag_bits(steps, index, REPAIR) | 1 << min(STRIDE, stop - index)
        length = trailing_zeros(repairs)
        cuts, kept = _marks(steps, index, CUT, (1 << length) - 1), -1
        if not keep_all:
            kept = _marks(steps, index, KEEP, (1 << length) - 1)
        while cuts:
            bit, cuts = trailing_zeros(cuts), cuts & cuts - 1
            cut = window + index - LOOK_BACK + bit
            out_starts[np.uint64(count)], out_ends[np.uint64(count)] = start, cut
            start, count = cut, count + (shift_right(kept, bit) & 1)
        index += length
        if length < STRIDE:
            break
    return index, start, count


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
        point, after = character(data, index)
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
    accepts: Array, table: Array, keep_matches: bool, keep_gaps: bool, shortest: int,
    codes: Array, steps: Array, trail: Array, out_starts: Array, out_ends: Array, first: Array,
) -> int:  # fmt: skip
    row = CLASSES + width << FLAG_BITS
    count, window = wide(0), wide(-WINDOW)
    for item in range(len(starts)):
        first[item] = count
        index = start = reached = at(starts, item)  # `start` is that of the piece being read
        end, entry = at(ends, item), BEGIN_ROW * row  # `entry` is the step before `index`
        if end - index < shortest and end > index:
            index, entry = end, GAP_ROW * row
        while True:
            if index < end:
                if not window <= index < window + WINDOW:
                    window = index
                    _classify(data[window:], classes, codes)
                    _step_window(table, codes, steps, BEGIN_ROW * row)
                begun, stop = index - window, min(end - window, WINDOW)
                _catch_up(table, codes, steps, begun, stop, entry)
                done, start, count = _read_off(
                    steps, begun, stop, window, keep_matches and keep_gaps, start, count,
                    out_starts, out_ends,
                )  # fmt: skip
                index, entry = window + done, at(steps, done - 1) if done > begun else entry
                if done == stop:
                    continue
            else:
                last = at(table, (entry >> FLAG_BITS) + CLASSES + width - 1)
                if not last & REPAIR:
                    for back in range(LOOK_BACK, -1, -1):
                        if last & CUT << back:
                            out_starts[count], out_ends[count] = start, end - back
                            start, count = end - back, count + (last & KEEP << back != 0)
                    break

            back = at(table, (entry >> FLAG_BITS) + RESTART)
            index = start if back < 0 else index - back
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
                index = match_end if match_end > index else character(data, index)[1]
                if reached - index < NEARBY:
                    break
            entry = (GAP_ROW if start < index else BEGIN_ROW) * row
    first[len(starts)] = count
    return count


def room_for_pieces(spans: Spans) -> tuple[Array, Array, Array]:
    """For the most pieces that there can be. Pages that are never touched cost nothing."""
    most = len(spans.data) + spans.size + 2
    return np.empty(most, np.int32), np.empty(most, np.int32), np.empty(spans.size + 1, np.int64)


def scan(automaton: Automaton, spans: Spans) -> Cut:
    starts, ends, first = room_for_pieces(spans)
    codes, steps = np.zeros(WINDOW + 64, np.uint16), np.empty(WINDOW + 64, np.int32)
    trail = np.empty(len(spans.data) + 1, np.int32)
    arguments: Any = (*spans, *automaton, codes, steps, trail, starts, ends, first)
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
            point, after = character(data, index)
            while at(is_digit, point):
                run_end, digits = after, digits + 1
                if run_end == end:
                    break
                point, after = character(data, run_end)
            for left in range(digits, 2, -1):
                if left % 3 == 0 and start < index:
                    out_starts[count], out_ends[count] = start, index
                    count, start = count + 1, index
                index = character(data, index)[1]
            index = after
        out_starts[count], out_ends[count] = start, end
        count += start < end
    first[len(starts)] = count
    return count


def group_digits(spans: Spans) -> Cut:
    """Cut before each digit that has a multiple of three digits from it to the end of its run."""
    starts, ends, first = room_for_pieces(spans)
    count = _group_digits(*spans, members(r"\d").view(np.uint8), starts, ends, first)
    return Cut(Spans(spans.data, starts[:count], ends[:count]), first)
