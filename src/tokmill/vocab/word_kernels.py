"""Kernel 3: encode single words, with BPE or with WordPiece.

Both look things up in a map from two 32-bit numbers to a value, an open-addressing table of
(KEY, VALUE) rows. For BPE it takes (left, right) to `rank << 32 | merged token`, so the smallest
value is the next merge. For WordPiece it is a trie, and takes (node, byte) to the next node.
"""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.kernel import at, helper, kernel, mix, prefetch

KEY, VALUE = 0, 1
ABSENT = 2**63 - 1
LOW = 0xFFFFFFFF
TOKEN, PREVIOUS, NEXT, MERGE = 0, 1, 2, 3  # columns of a long word's nodes
SHORT = 48  # up to this many symbols, searching for the best merge beats keeping a heap
WORD_START, WORD_MIDDLE = 0, 1  # the trie's two roots


@helper
def _slot(table: Array, left: int, right: int) -> int:
    key, mask = (left << 32 | right) + 1, len(table) - 1
    slot = mix(key) & mask
    while at(table, slot) != key and at(table, slot) != 0:
        slot = (slot + 1) & mask
    return slot


@helper
def _get(table: Array, left: int, right: int) -> int:
    return int(table[np.uint64(_slot(table, left, right)), VALUE])


@helper
def _put(table: Array, left: int, right: int, value: int) -> None:
    slot = _slot(table, left, right)
    table[slot, KEY], table[slot, VALUE] = (left << 32 | right) + 1, value


def empty_map(entries: int) -> Array:
    table = np.zeros((1 << (2 * entries + 1).bit_length(), 2), np.int64)
    table[:, VALUE] = ABSENT
    return table


@kernel
def fill_merges(table: Array, lefts: Array, rights: Array, tokens: Array) -> None:
    for rank in range(len(tokens)):
        _put(table, at(lefts, rank), at(rights, rank), rank << 32 | at(tokens, rank))


@kernel
def fill_trie(
    table: Array, data: Array, starts: Array, ends: Array, roots: Array, ids: Array, node_ids: Array
) -> None:
    nodes = 2
    for token in range(len(ids)):
        node = at(roots, token)
        for index in range(starts[token], ends[token]):
            child = _get(table, node, at(data, index))
            if child == ABSENT:
                child, nodes = nodes, nodes + 1
                _put(table, node, at(data, index), child)
            node = child
        node_ids[node] = ids[token]


@helper
def _merge_short(table: Array, ids: Array, first: int, size: int, merges: Array) -> int:
    for index in range(size - 1):
        merges[np.uint64(index)] = _get(table, at(ids, first + index), at(ids, first + index + 1))
    while size > 1:
        best = ABSENT
        for index in range(size - 1):  # the rank, then the place, in one number
            best = min(best, at(merges, index) & ~LOW | index)
        place = best & LOW
        if at(merges, place) == ABSENT:
            break
        token, size = at(merges, place) & LOW, size - 1
        ids[np.uint64(first + place)] = token
        for index in range(place + 1, size):
            ids[np.uint64(first + index)] = at(ids, first + index + 1)
            merges[np.uint64(index)] = at(merges, index + 1)
        if place > 0:
            merges[np.uint64(place - 1)] = _get(table, at(ids, first + place - 1), token)
        if place < size - 1:
            merges[np.uint64(place)] = _get(table, token, at(ids, first + place + 1))
    return size


@helper
def _offer(table: Array, nodes: Array, heap: Array, used: int, node: int) -> int:
    """Put the merge of a node with the next on the heap. Returns the heap's size."""
    merge = _get(table, at(nodes, node), at(nodes, nodes[node, NEXT]))
    nodes[node, MERGE] = merge
    if merge == ABSENT:
        return used
    entry, row = merge & ~LOW | node, used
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
def _merge_long(table: Array, ids: Array, first: int, size: int, nodes: Array, heap: Array) -> int:
    for node in range(size):
        nodes[node, TOKEN], nodes[node, PREVIOUS] = ids[first + node], node - 1
        nodes[node, NEXT], nodes[node, MERGE] = node + 1, ABSENT
    used = 0
    for node in range(size - 1):
        used = _offer(table, nodes, heap, used, node)
    while used:
        entry, used = at(heap, 0), used - 1
        _drop_top(heap, used)
        node = entry & LOW
        if nodes[node, MERGE] & ~LOW != entry & ~LOW:
            continue  # the pair there has changed
        gone = nodes[node, NEXT]
        nodes[node, TOKEN], nodes[node, NEXT] = nodes[node, MERGE] & LOW, nodes[gone, NEXT]
        nodes[node, MERGE] = nodes[gone, MERGE] = ABSENT
        if nodes[node, NEXT] < size:
            nodes[nodes[node, NEXT], PREVIOUS] = node
            used = _offer(table, nodes, heap, used, node)
        if node:
            used = _offer(table, nodes, heap, used, nodes[node, PREVIOUS])
    node = count = 0
    while node < size:
        ids[first + count] = nodes[node, TOKEN]
        node, count = nodes[node, NEXT], count + 1
    return count


@kernel
def encode_bpe(
    data: Array, starts: Array, ends: Array, byte_ids: Array, table: Array, nodes: Array,
    heap: Array, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """A byte with no id is left out, as the library does."""
    used = 0
    for word in range(len(starts)):
        size = 0
        for index in range(at(starts, word), at(ends, word)):
            token = at(byte_ids, at(data, index))
            ids[np.uint64(used + size)] = token
            size += token >= 0
        if size > SHORT:
            used += _merge_long(table, ids, used, size, nodes, heap)
        else:
            used += _merge_short(table, ids, used, size, heap)
        offsets[word + 1] = used


@kernel
def encode_wordpiece(
    data: Array, starts: Array, ends: Array, trie: Array, node_ids: Array, unknown: int,
    max_chars: int, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """The longest token first, again and again. A word that cannot be finished is unknown."""
    used = 0
    for word in range(len(starts)):
        start, end, characters = at(starts, word), at(ends, word), 0
        for index in range(start, end):
            characters += at(data, index) & 0xC0 != 0x80
        root, token = WORD_START, 0 if characters <= max_chars else -1
        while start < end and token >= 0:
            node, token = root, -1
            for index in range(start, end):
                node = _get(trie, node, at(data, index))
                if node == ABSENT:
                    break
                if at(node_ids, node) >= 0:
                    token, start = at(node_ids, node), index + 1
            ids[used], used, root = token, used + 1, WORD_MIDDLE
        if token < 0:
            used = at(offsets, word) + 1
            ids[used - 1] = unknown
        offsets[word + 1] = used


@kernel
def remember(ids: Array, offsets: Array, entries: Array, pool: Array, used: int) -> int:
    """An entry is a word's only token; or minus where `pool` has its length and its tokens."""
    for word in range(len(offsets) - 1):
        start, end = at(offsets, word), at(offsets, word + 1)
        if end - start == 1:
            entries[word] = ids[start]
        else:
            entries[word], pool[used] = -used, end - start
            for index in range(start, end):
                pool[used + 1 + index - start] = ids[index]
            used += 1 + end - start
    return used


@kernel
def gather(numbers: Array, entries: Array, pool: Array, ids: Array, offsets: Array) -> None:
    used = 0
    for word in range(len(numbers)):
        if word + 24 < len(numbers):
            prefetch(entries, at(numbers, word + 24))
            prefetch(pool, max(0, -at(entries, at(numbers, word + 12))))
        entry = at(entries, at(numbers, word))
        if entry >= 0:
            ids[np.uint64(used)] = entry
            used += 1
        else:
            for index in range(1 - entry, 1 - entry + at(pool, -entry)):
                ids[np.uint64(used)] = at(pool, index)
                used += 1
        offsets[np.uint64(word + 1)] = used
