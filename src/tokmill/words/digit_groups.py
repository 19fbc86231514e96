"""Group digits in threes from the right, which takes a longer lookahead than the scanner has."""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, kernel
from tokmill.core.spans import Cut, Spans
from tokmill.core.unicode import members
from tokmill.words.scan import room_for_pieces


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
