"""The steps of the merge loop.

`cells` has a row for each starting symbol of each distinct word, and a WALL between words.

    SYMBOL   the token that starts here; or, inside a token, minus the token's length in cells.
             That length is current in a token's second and last cells, which is enough to
             step to either neighbour.
    WEIGHT   an index into `weights`: how often the word occurs, in 64 bits

`pairs` is a hash table of the pairs whose count was at least `floor` when they were made; counts
only fall after that. `places[FIRST:FIRST + SIZE]` lists the cells where a pair starts, in order;
some may have been merged away since. So a merge costs time for its own places alone, however long
the words are. `heap` has the same pairs, with counts that may be too high. Of two equal counts the
smaller ids go first; or, if there are `ranks`, the tokens with the greater ranks. `state[SAVED]` is
how many tokens all merges so far have saved the text.

A merge sums up what each neighbouring token gains and loses in `sides`, a small dense table, and
only then touches `pairs`, once for each distinct neighbour.
"""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, mix, prefetch

SYMBOL, WEIGHT = 0, 1  # columns of cells
KEY, COUNT, FIRST, SIZE = 0, 1, 2, 3  # of pairs; the heap has the first two
LOSS, GAIN, NUMBER, CURSOR = 0, 1, 2, 3  # of sides, whose row is 2 * token + LEFT or RIGHT
LEFT, RIGHT = 0, 1
PLACE, RIGHT_SIDE, PREVIOUS, LEFT_SIDE = 0, 1, 2, 3  # of notes: a row for each place just merged
PAIRS_USED, PLACES_USED, HEAP_USED, FLOOR, TIDY_AT, SAVED = 0, 1, 2, 3, 4, 5  # of state

WALL = 2**31 - 1
NO_SIDE = -1
EXHAUSTED = -1  # in place of a pair: none is left that is frequent enough
DONE, UNTIDY, FULL = 0, 1, 2  # after a merge: `places` is nearly full; an array is full
AHEAD = 24  # places fetched from memory ahead of their turn


@helper
def after(cells: Array, place: int) -> int:
    return place + max(1, -at(cells, place + 1))


@helper
def _before(cells: Array, place: int) -> int:
    return place - max(1, -at(cells, place - 1))


@helper
def pair_key(left: int, right: int) -> int:
    """Orders pairs as ties are broken. Never 0, which marks an empty slot."""
    return (left << 32 | right) + 1


@helper
def _slot(pairs: Array, key: int) -> int:
    """Where a pair is, or would go."""
    mask = len(pairs) - 1
    slot = mix(key) & mask
    while at(pairs, slot) != key and at(pairs, slot) != 0:
        slot = (slot + 1) & mask
    return slot


@helper
def _beats(count: int, key: int, heap: Array, ranks: Array, row: int) -> bool:
    if count != heap[row, COUNT]:
        return bool(count > heap[row, COUNT])
    if not len(ranks):
        return bool(key < heap[row, KEY])
    one, other = key - 1, heap[row, KEY] - 1
    if one >> 32 != other >> 32:
        return at(ranks, one >> 32) > at(ranks, other >> 32)
    return at(ranks, one & 0xFFFFFFFF) > at(ranks, other & 0xFFFFFFFF)


@helper
def _sink(heap: Array, ranks: Array, size: int, count: int, key: int) -> None:
    """Replace the top of the heap."""
    row = 0
    while 2 * row + 1 < size:
        child = 2 * row + 1
        other = child + 1
        if other < size and _beats(heap[other, COUNT], heap[other, KEY], heap, ranks, child):
            child = other
        if _beats(count, key, heap, ranks, child):
            break
        heap[row, KEY], heap[row, COUNT] = heap[child, KEY], heap[child, COUNT]
        row = child
    heap[row, KEY], heap[row, COUNT] = key, count


@helper
def _add_pair(
    pairs: Array, heap: Array, ranks: Array, state: Array, key: int, count: int, size: int
) -> int:
    """Enter a new pair, and return where its run of places starts."""
    slot, first = _slot(pairs, key), at(state, PLACES_USED)
    pairs[slot, KEY], pairs[slot, COUNT] = key, count
    pairs[slot, FIRST], pairs[slot, SIZE] = first, size
    row = at(state, HEAP_USED)
    while row and _beats(count, key, heap, ranks, (row - 1) // 2):
        parent = (row - 1) // 2
        heap[row, KEY], heap[row, COUNT] = heap[parent, KEY], heap[parent, COUNT]
        row = parent
    heap[row, KEY], heap[row, COUNT] = key, count
    state[PAIRS_USED] += 1
    state[HEAP_USED] += 1
    state[PLACES_USED] += size
    return first


@helper
def _settle(
    pairs: Array, heap: Array, ranks: Array, state: Array, sides: Array, side: int, key: int
) -> None:
    """Enter the pair that a side has gained, if it reaches the floor, and clear the side."""
    count, number = sides[side, GAIN], sides[side, NUMBER]
    sides[side, LOSS] = sides[side, GAIN] = sides[side, NUMBER] = 0
    sides[side, CURSOR] = -1
    if count >= state[FLOOR]:
        sides[side, CURSOR] = _add_pair(pairs, heap, ranks, state, key, count, number)


@helper
def _record(places: Array, sides: Array, side: int, place: int) -> None:
    """Add a place to the run of the pair that a side has just entered, if it has."""
    if side != NO_SIDE:
        cursor = sides[np.uint64(side), CURSOR]
        if cursor >= 0:
            places[np.uint64(cursor)] = place
            sides[np.uint64(side), CURSOR] = cursor + 1


@kernel
def enter_pairs(found: Array, pairs: Array, heap: Array, ranks: Array, state: Array) -> None:
    """`found` has rows as `pairs` does, in the order of their runs."""
    for row in range(len(found)):
        state[PLACES_USED] = found[row, FIRST]
        _add_pair(pairs, heap, ranks, state, found[row, KEY], found[row, COUNT], found[row, SIZE])


@kernel
def take_best(pairs: Array, heap: Array, ranks: Array, state: Array, least: int) -> int:
    """Take the most frequent pair off the heap, as `left << 32 | right`."""
    while at(state, HEAP_USED) and heap[0, COUNT] >= least:
        size, key = at(state, HEAP_USED), at(heap, 0)
        count = pairs[_slot(pairs, key), COUNT]
        current = count == heap[0, COUNT]
        if current or count < state[FLOOR]:
            state[HEAP_USED] = size - 1
            _sink(heap, ranks, size - 1, heap[size - 1, COUNT], heap[size - 1, KEY])
        else:
            _sink(heap, ranks, size, count, key)
        if current:
            return key - 1
    return EXHAUSTED


@helper
def _note(sides: Array, touched: Array, seen: int, side: int, weight: int) -> int:
    """A neighbour leaves the old pair for the new token. Returns how many sides are touched."""
    row = np.uint64(side)
    touched[np.uint64(seen)] = side
    seen += at(sides, side) == 0  # its LOSS
    sides[row, LOSS] += weight
    sides[row, GAIN] += weight
    sides[row, NUMBER] += 1
    return seen


@helper
def _merge_places(
    cells: Array, weights: Array, run: Array, sides: Array, touched: Array, notes: Array,
    left: int, right: int, token: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Merge a pair wherever it still is. Returns the places, sides and occurrences touched."""
    merged = seen = saved = previous_end = 0
    for index in range(min(AHEAD, len(run))):
        prefetch(cells, at(run, index))
    for index in range(len(run)):
        if index + AHEAD < len(run):
            prefetch(cells, at(run, index + AHEAD))
        place = at(run, index)
        if at(cells, place) != left or at(cells, after(cells, place)) != right:
            continue
        previous, second = _before(cells, place), after(cells, place)
        end, weight = after(cells, second), at(weights, cells[np.uint64(place), WEIGHT])
        left_side = right_side = NO_SIDE
        if place == previous_end:  # what was noted as the last merge's neighbour is merged too
            sides[2 * left + RIGHT, GAIN] -= weight
            sides[2 * left + RIGHT, NUMBER] -= 1
            seen = _note(sides, touched, seen, 2 * token + RIGHT, weight)
            notes[merged - 1, RIGHT_SIDE] = 2 * token + RIGHT
        elif at(cells, previous) != WALL:
            left_side = 2 * at(cells, previous) + LEFT
            seen = _note(sides, touched, seen, left_side, weight)
        if at(cells, end) != WALL:
            right_side = 2 * at(cells, end) + RIGHT
            seen = _note(sides, touched, seen, right_side, weight)
        row = np.uint64(merged)
        notes[row, PLACE], notes[row, RIGHT_SIDE] = place, right_side
        notes[row, PREVIOUS], notes[row, LEFT_SIDE] = previous, left_side
        cells[np.uint64(place), SYMBOL] = token
        cells[np.uint64(place + 1), SYMBOL] = cells[np.uint64(second), SYMBOL] = place - end
        cells[np.uint64(end - 1), SYMBOL] = place - end
        merged, saved, previous_end = merged + 1, saved + weight, end
    return merged, seen, saved


@helper
def _beside(side: int, left: int, right: int) -> int:
    """The key of a neighbour's pair with a stretch that runs from token `left` to token `right`."""
    return pair_key(right, side >> 1) if side & RIGHT else pair_key(side >> 1, left)


@kernel
def merge_pair(
    cells: Array, weights: Array, places: Array, pairs: Array, heap: Array, ranks: Array,
    state: Array, sides: Array, touched: Array, notes: Array, pair: int, token: int,
) -> int:  # fmt: skip
    """After FULL the merge is done too, but `sides` must be cleared, and the pairs counted."""
    top, left, right = _slot(pairs, pair + 1), pair >> 32, pair & 0xFFFFFFFF
    if not pairs[top, COUNT]:
        return DONE
    run = places[pairs[top, FIRST] : pairs[top, FIRST] + pairs[top, SIZE]]
    merged, seen, saved = _merge_places(
        cells, weights, run, sides, touched, notes, left, right, token
    )
    pairs[top, COUNT] = 0
    state[SAVED] += saved
    if state[PLACES_USED] + 2 * merged > len(places) or state[PAIRS_USED] + seen > len(heap):
        return FULL
    for index in range(seen):
        prefetch(pairs, mix(_beside(at(touched, index), left, right)) & (len(pairs) - 1))
    for index in range(seen):
        side = at(touched, index)
        slot = _slot(pairs, _beside(side, left, right))
        if side >> 1 != token and at(pairs, slot) and slot != top:
            pairs[slot, COUNT] -= sides[side, LOSS]
        _settle(pairs, heap, ranks, state, sides, side, _beside(side, token, token))
    for index in range(merged):
        _record(places, sides, notes[index, LEFT_SIDE], notes[index, PREVIOUS])
        _record(places, sides, notes[index, RIGHT_SIDE], notes[index, PLACE])
    return UNTIDY if state[PLACES_USED] > state[TIDY_AT] else DONE


@kernel
def close_up(places: Array, pairs: Array, slots: Array) -> int:
    """Keep only the runs of some pairs, given in the order of their runs. Returns their length."""
    used = 0
    for slot in slots:
        first, size = pairs[slot, FIRST], pairs[slot, SIZE]
        for index in range(size):
            places[np.uint64(used + index)] = at(places, first + index)
        pairs[slot, FIRST], used = used, used + size
    return used


@kernel
def lay_out(symbols: Array, offsets: Array, ranks: Array, cells: Array, place: int) -> int:
    """Write words into `cells` from `place` on; one of a single symbol has no pair, so no cells."""
    for word in range(len(ranks)):
        start, end = at(offsets, word), at(offsets, word + 1)
        if end - start > 1:
            for index in range(start, end):
                row = np.uint64(place)
                cells[row, SYMBOL], cells[row, WEIGHT] = at(symbols, index), at(ranks, word)
                place += 1
            cells[place, SYMBOL] = WALL
            place += 1
    return place
