"""Tokens by their bytes, for kernels that look for the tokens at some place in a text.

A trie is one open-addressing table. Each node is a slot, and holds
`parent's slot << 33 | byte << 25 | token + 1`, so a step is one load. The first slots are roots.
"""

from collections.abc import Sequence

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, shift_right
from tokmill.core.spans import Spans

ROOT, OTHER_ROOT = 1, 2
TOKEN_BITS = 25
RESERVED = 1  # in a slot that is taken, but is no child


@helper
def child(trie: Array, node: int, byte: int) -> int:
    """The slot of a node's child. It holds 0 if there is none."""
    key, mask = node << 8 | byte, len(trie) - 1
    slot = shift_right(key * 0x2545F4914F6CDD1D, 34) & mask
    while at(trie, slot) >> TOKEN_BITS != key and at(trie, slot) != 0:
        slot = (slot + 1) & mask
    return slot


@helper
def token_at(trie: Array, node: int) -> int:
    """-1 if none ends there."""
    return (at(trie, node) & (1 << TOKEN_BITS) - 1) - 1


@helper
def longest(data: Array, start: int, end: int, trie: Array, node: int) -> tuple[int, int]:
    """The longest token at `start`, or -1; and where it ends."""
    token, stop = -1, start
    for index in range(start, end):
        node = child(trie, node, at(data, index))
        if not at(trie, node):
            break
        if token_at(trie, node) >= 0:
            token, stop = token_at(trie, node), index + 1
    return token, stop


@kernel
def _fill(trie: Array, data: Array, starts: Array, ends: Array, roots: Array, ids: Array) -> bool:
    """False if the table would be more than half full."""
    trie[: OTHER_ROOT + 1], nodes = RESERVED, OTHER_ROOT
    for token in range(len(ids)):
        node = key = at(roots, token)
        for index in range(starts[token], ends[token]):
            key, node = node << 8 | at(data, index), child(trie, node, at(data, index))
            if not at(trie, node):
                trie[node], nodes = key << TOKEN_BITS, nodes + 1
                if 2 * nodes > len(trie):
                    return False
        if starts[token] < ends[token]:
            trie[node] = key << TOKEN_BITS | ids[token] + 1
    return True


def make_trie(tokens: Spans, ids: Sequence[int] | Array, roots: Sequence[int] = ()) -> Array:
    """Of two equal tokens the later counts."""
    below = np.array(roots, np.int64) if roots else np.full(tokens.size, ROOT)
    trie = np.zeros(1 << (5 * tokens.size + 64).bit_length(), np.int64)
    while not _fill(trie, *tokens, below, np.array(ids, np.int64)):
        trie = np.zeros(2 * len(trie), np.int64)
    return trie
