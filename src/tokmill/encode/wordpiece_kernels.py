"""Kernel 3, for WordPiece: encode single words by walking a trie.

The trie is an open-addressing table of (KEY, VALUE) rows, from a node and a byte to the next node.
"""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.kernel import at, helper, kernel, mix

KEY, VALUE = 0, 1
WORD_START, WORD_MIDDLE = 1, 2  # the two roots; node 0 is none


@helper
def _slot(trie: Array, node: int, byte: int) -> int:
    key, mask = node << 8 | byte, len(trie) - 1
    slot = mix(key) & mask
    while at(trie, slot) != key and at(trie, slot) != 0:
        slot = (slot + 1) & mask
    return slot


@kernel
def fill_trie(
    trie: Array, data: Array, starts: Array, ends: Array, roots: Array, ids: Array, node_ids: Array
) -> None:
    nodes = WORD_MIDDLE
    for token in range(len(ids)):
        node = at(roots, token)
        for index in range(starts[token], ends[token]):
            slot = _slot(trie, node, at(data, index))
            if not trie[slot, KEY]:
                nodes += 1
                trie[slot, KEY], trie[slot, VALUE] = node << 8 | at(data, index), nodes
            node = trie[slot, VALUE]
        node_ids[node] = ids[token]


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
                node = trie[np.uint64(_slot(trie, node, at(data, index))), VALUE]
                if not node:
                    break
                if at(node_ids, node) >= 0:
                    token, start = at(node_ids, node), index + 1
            ids[used], used, root = token, used + 1, WORD_MIDDLE
        if token < 0:
            used = at(offsets, word) + 1
            ids[used - 1] = unknown
        offsets[word + 1] = used
