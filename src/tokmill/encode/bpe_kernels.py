"""For BPE: encode single words. The lowest rank merges first, and of equals the leftmost.

`ranks` maps a pair of tokens to its merge's rank. It is a cuckoo table: a pair is in one of two
slots, so a lookup needs no branch. An entry is `left << 42 | right << 21 | rank`.

A word is a row of nodes between two EDGE nodes. `keys` has `rank << 10 | place` for the pair that
starts at each node, so the next merge is a vector minimum away. One merge must wait for the last,
so several words take turns, and their waits for memory overlap. A word too long for that gets a
heap.
"""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import VECTOR, at, helper, kernel, least, prefetch, shift_right, wide

ID_BITS, PLACE_BITS = 21, 10
NO_RANK = EDGE = (1 << ID_BITS) - 1  # ids and ranks stay below this
NO_KEY = NO_RANK << PLACE_BITS
LONG = 400  # bytes; beyond this a heap is quicker than a minimum
NODES = 1024  # for the words that take turns: few enough for the first-level cache
TOKEN, PREVIOUS, NEXT, RANK = 0, 1, 2, 3  # columns of nodes; RANK is for a long word
# A word's row in `turns`: its first node, its number of keys, the least of them, and for each side
# of its last merge a node and the pair that now starts there.
BASE, WIDTH, BEST, LEFT, RIGHT, TURN = 0, 1, 2, 4, 6, 8


@helper
def _slots(ranks: Array, pair: int) -> tuple[int, int]:
    mask = len(ranks) - 1
    return shift_right(pair * 0x2545F4914F6CDD1D, 38) & mask, shift_right(
        pair * 0x1E3779B97F4A7C15, 38
    ) & mask


@helper
def _pair_rank(ranks: Array, pair: int) -> int:
    one, other = _slots(ranks, pair)
    # Only the pair's own entry leaves a number below NO_RANK.
    return min(at(ranks, one) ^ pair << ID_BITS, at(ranks, other) ^ pair << ID_BITS, NO_RANK)


@helper
def _rank(ranks: Array, left: int, right: int) -> int:
    return _pair_rank(ranks, left << ID_BITS | right)


@kernel
def fill_ranks(ranks: Array, lefts: Array, rights: Array) -> bool:
    """False if the table is too small. Of two merges of one pair the later counts."""
    ranks[:] = 2**63 - 1
    for rank in range(len(lefts) - 1, -1, -1):
        if _rank(ranks, at(lefts, rank), at(rights, rank)) == NO_RANK:
            entry = (at(lefts, rank) << ID_BITS | at(rights, rank)) << ID_BITS | rank
            slot, moves = -1, 0
            while entry != 2**63 - 1:
                one, other = _slots(ranks, entry >> ID_BITS)
                slot, moves = other if slot == one else one, moves + 1
                entry, ranks[slot] = at(ranks, slot), entry
                if moves > 1000:
                    return False
    return True


@kernel
def fill_byte_ranks(ranks: Array, byte_ids: Array, byte_ranks: Array) -> None:
    """The ranks of pairs of bytes, which every word starts with, in a table that stays in cache."""
    for pair in range(1 << 16):
        left, right = at(byte_ids, pair >> 8), at(byte_ids, pair & 0xFF)
        byte_ranks[pair] = _rank(ranks, left, right) if min(left, right) >= 0 else NO_RANK


@helper
def _lay_out(data: Array, start: int, end: int, byte_ids: Array, nodes: Array, base: int) -> int:
    """Returns the word's last node, an EDGE. A byte with no id is left out, as the library does."""
    node = base
    nodes[np.uint64(node), TOKEN], nodes[np.uint64(node), NEXT] = EDGE, node + 1
    for index in range(start, end):
        token, row = at(byte_ids, at(data, index)), np.uint64(node + 1)
        nodes[row, TOKEN], nodes[row, PREVIOUS], nodes[row, NEXT] = token, node, node + 2
        node += token >= 0
    nodes[np.uint64(node + 1), TOKEN] = EDGE
    return node + 1


@helper
def _join(nodes: Array, node: int, token: int) -> tuple[int, int, int]:
    """Merge a node with the next. Returns the nodes before, gone, and after."""
    row = np.uint64(node)
    gone = wide(nodes[row, NEXT])
    after = wide(nodes[np.uint64(gone), NEXT])
    nodes[row, TOKEN], nodes[row, NEXT], nodes[np.uint64(after), PREVIOUS] = token, after, node
    return int(nodes[row, PREVIOUS]), int(gone), int(after)


@helper
def _read_out(nodes: Array, base: int, ids: Array, used: int) -> int:
    node = base + 1
    while at(nodes, node) != EDGE:
        ids[np.uint64(used)] = at(nodes, node)
        node, used = wide(nodes[np.uint64(node), NEXT]), used + 1
    return used


@helper
def _ask(ranks: Array, turns: Array, side: int, node: int, pair: int) -> None:
    """Note a pair that a merge has made, and have its slots fetched."""
    one, other = _slots(ranks, pair)
    prefetch(ranks, one)
    prefetch(ranks, other)
    turns[np.uint64(side)], turns[np.uint64(side + 1)] = node, pair


@helper
def _answer(ranks: Array, turns: Array, side: int, keys: Array, base: int) -> None:
    node = at(turns, side)
    keys[np.uint64(node)] = _pair_rank(ranks, at(turns, side + 1)) << PLACE_BITS | node - base


@helper
def _take_turns(
    ranks: Array, merged: Array, nodes: Array, keys: Array, turns: Array, active: int
) -> None:
    """Each round makes one merge in every word, in three loops, each fetching for the next."""
    while active:
        still = 0
        for turn in range(active):
            base, width = at(turns, TURN * turn + BASE), at(turns, TURN * turn + WIDTH)
            best, start = least(keys, base), base + VECTOR
            while start < base + width:
                best, start = min(best, least(keys, start)), start + VECTOR
            row = TURN * still
            turns[np.uint64(row + BASE)], turns[np.uint64(row + WIDTH)] = base, width
            turns[np.uint64(row + BEST)] = best
            prefetch(merged, best >> PLACE_BITS)
            still += best < NO_KEY
        active = still
        for row in range(0, TURN * active, TURN):
            best = at(turns, row + BEST)
            node = at(turns, row + BASE) + (best & (1 << PLACE_BITS) - 1)
            token = at(merged, best >> PLACE_BITS)
            before, gone, after = _join(nodes, node, token)
            keys[np.uint64(gone)] = NO_KEY
            _ask(ranks, turns, row + LEFT, before, at(nodes, before) << ID_BITS | token)
            _ask(ranks, turns, row + RIGHT, node, token << ID_BITS | at(nodes, after))
        for row in range(0, TURN * active, TURN):
            _answer(ranks, turns, row + LEFT, keys, at(turns, row + BASE))
            _answer(ranks, turns, row + RIGHT, keys, at(turns, row + BASE))


@helper
def _offer(ranks: Array, nodes: Array, heap: Array, used: int, node: int) -> int:
    """Put the merge of a node with the next on the heap. Returns the heap's size."""
    rank = _rank(ranks, at(nodes, node), at(nodes, nodes[node, NEXT]))
    nodes[node, RANK] = rank
    if rank == NO_RANK:
        return used
    entry, row = rank << 32 | node, used
    while row and at(heap, (row - 1) >> 1) > entry:
        heap[np.uint64(row)], row = at(heap, (row - 1) >> 1), (row - 1) >> 1
    heap[np.uint64(row)] = entry
    return used + 1


@helper
def _drop_top(heap: Array, used: int) -> None:
    """`used` is the size after."""
    entry, row = at(heap, used), 0
    while 2 * row + 1 < used:
        child = 2 * row + 1
        child += at(heap, child + 1) < at(heap, child)
        if entry <= at(heap, child):
            break
        heap[np.uint64(row)], row = at(heap, child), child
    heap[np.uint64(row)] = entry


@helper
def _merge_long(ranks: Array, merged: Array, nodes: Array, heap: Array, last: int) -> None:
    used = wide(0)
    for node in range(1, last):
        used = _offer(ranks, nodes, heap, used, node)
    while used:
        entry, used = at(heap, 0), used - 1
        _drop_top(heap, used)
        node = entry & 0xFFFFFFFF
        if nodes[node, RANK] == entry >> 32:  # else the pair there has changed
            before, gone, _ = _join(nodes, node, at(merged, entry >> 32))
            nodes[gone, RANK] = NO_RANK
            used = _offer(ranks, nodes, heap, _offer(ranks, nodes, heap, used, node), before)


@kernel
def encode_bpe(
    data: Array, starts: Array, ends: Array, byte_ids: Array, byte_ranks: Array, ranks: Array,
    merged: Array, nodes: Array, keys: Array, turns: Array, heap: Array, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """With no `byte_ranks`, `data` holds tokens and not bytes."""
    word = used = wide(0)
    while word < len(starts):
        first, base = word, wide(0)
        if at(ends, word) - at(starts, word) > LONG:
            last = _lay_out(data, at(starts, word), at(ends, word), byte_ids, nodes, base)
            _merge_long(ranks, merged, nodes, heap, last)
            word += 1
            offsets[word] = used = _read_out(nodes, base, ids, used)
            continue
        while word < len(starts) and base < NODES and at(ends, word) - at(starts, word) <= LONG:
            last = _lay_out(data, at(starts, word), at(ends, word), byte_ids, nodes, base)
            width = (last - base + VECTOR) // VECTOR * VECTOR
            for node in range(base, base + width):
                keys[np.uint64(node)] = NO_KEY
            start = at(starts, word)
            whole = len(byte_ranks) > 0 and last - base - 1 == at(ends, word) - start  # all bytes
            for node in range(base + 1, last - 1):
                if whole:
                    rank = at(byte_ranks, at(data, start) << 8 | at(data, start + 1))
                else:
                    rank = _rank(ranks, at(nodes, node), at(nodes, node + 1))
                start += 1
                keys[np.uint64(node)] = rank << PLACE_BITS | node - base
            turns[TURN * (word - first) + BASE], turns[TURN * (word - first) + WIDTH] = base, width
            offsets[word + 1] = base  # until the word is read out
            word, base = word + 1, base + width
        _take_turns(ranks, merged, nodes, keys, turns, word - first)
        for done in range(first, word):
            offsets[done + 1] = used = _read_out(nodes, at(offsets, done + 1), ids, used)
