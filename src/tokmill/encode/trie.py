"""Tokens by their bytes, for kernels that look for the tokens at some place in a text.

`edges` is an open-addressing table of (KEY, VALUE) rows, from a node and a byte to the next node.
Node 0 is none, and the roots are numbered from 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.kernel import at, helper, kernel, mix
from tokmill.core.spans import Spans

KEY, VALUE = 0, 1
ROOT = 1


class Trie(NamedTuple):
    edges: Array
    node_ids: Array  # the token that ends at each node, or -1


@helper
def _slot(edges: Array, node: int, byte: int) -> int:
    key, mask = node << 8 | byte, len(edges) - 1
    slot = mix(key) & mask
    while at(edges, slot) != key and at(edges, slot) != 0:
        slot = (slot + 1) & mask
    return slot


@helper
def child(edges: Array, node: int, byte: int) -> int:
    return int(edges[np.uint64(_slot(edges, node, byte)), VALUE])


@helper
def longest(
    data: Array, start: int, end: int, edges: Array, node_ids: Array, node: int
) -> tuple[int, int]:
    """The longest token at `start`, or -1; and where it ends."""
    token, stop = -1, start
    for index in range(start, end):
        node = child(edges, node, at(data, index))
        if not node:
            break
        if at(node_ids, node) >= 0:
            token, stop = at(node_ids, node), index + 1
    return token, stop


@kernel
def _fill(
    edges: Array, node_ids: Array, data: Array, starts: Array, ends: Array, roots: Array,
    ids: Array, nodes: int,
) -> None:  # fmt: skip
    for token in range(len(ids)):
        node = at(roots, token)
        for index in range(starts[token], ends[token]):
            slot = _slot(edges, node, at(data, index))
            if not edges[slot, KEY]:
                nodes += 1
                edges[slot, KEY], edges[slot, VALUE] = node << 8 | at(data, index), nodes
            node = edges[slot, VALUE]
        node_ids[node] = ids[token]


def make_trie(tokens: Spans, ids: Sequence[int], roots: Sequence[int] = ()) -> Trie:
    """Of two equal tokens the later counts."""
    below = np.array(roots or [ROOT] * tokens.size, np.int64)
    last_root = int(below.max(initial=ROOT))
    edges = np.zeros((1 << (2 * len(tokens.data) + 1).bit_length(), 2), np.int64)
    node_ids = np.full(len(tokens.data) + last_root + 1, -1, np.int32)
    _fill(edges, node_ids, *tokens, below, np.array(ids, np.int64), last_root)
    return Trie(edges, node_ids)
