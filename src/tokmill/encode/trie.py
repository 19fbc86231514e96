"""Tokens by their bytes, for kernels that look for the tokens at some place in a text.

A trie is one open-addressing table. Each node is a slot, and holds
`parent's slot << 33 | byte << 25 | token + 1`, so a step is one load. The first slots are roots.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, prefetch, shift_right, wide
from tokmill.core.spans import Spans

ROOT, OTHER_ROOT = 1, 2
TOKEN_BITS = 25
RESERVED = 1  # in a slot that is taken, but is no child


@helper
def _home(trie: Array, key: int) -> int:
    return shift_right(key * 0x2545F4914F6CDD1D, 34) & len(trie) - 1


@helper
def child(trie: Array, node: int, byte: int) -> int:
    """The slot of a node's child. It holds 0 if there is none."""
    key, mask = node << 8 | byte, len(trie) - 1
    slot = _home(trie, key)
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


# Columns of links, whose row is a node: that of the longest text which its own ends with, and the
# longest token that its text ends with, itself included.
FALLBACK, ENDING = 0, 1
INDEX, STOP, NODE = 0, 1, 2  # columns of lanes: stretches of text that take steps in turn
LANE_BYTES, MOST_LANES = 1000, 32


@helper
def _follow(trie: Array, links: Array, node: int, byte: int) -> int:
    while not at(trie, child(trie, node, byte)):
        if node == ROOT:
            return node
        node = at(links, node)
    return child(trie, node, byte)


@kernel
def _link(
    trie: Array, data: Array, starts: Array, ends: Array, order: Array, nodes: Array, links: Array
) -> None:
    """One depth after the other. `order` has the longest token first; `nodes` is where each is."""
    for depth in range(ends[order[0]] - starts[order[0]]):
        for token in order:
            if at(starts, token) + depth >= at(ends, token):
                break
            parent, byte = at(nodes, token), at(data, at(starts, token) + depth)
            nodes[token] = node = child(trie, parent, byte)
            fallback = _follow(trie, links, at(links, parent), byte) if depth else wide(ROOT)
            own = token_at(trie, node)
            links[node, FALLBACK] = fallback
            links[node, ENDING] = own if own >= 0 else links[fallback, ENDING]


@kernel
def _find_nodes(
    data: Array, is_start: Array, trie: Array, links: Array, lanes: Array, nodes: Array
) -> None:
    """The node after each byte. While one lane waits for memory, the others go on."""
    busy = len(lanes)
    while busy:
        busy = 0
        for lane in range(len(lanes)):
            index, node = lanes[lane, INDEX], lanes[lane, NODE]
            if index < lanes[lane, STOP]:
                slot = child(trie, node, at(data, index))
                is_found = at(trie, slot) != 0
                moves, node = is_found | (node == ROOT), slot if is_found else at(links, node)
                nodes[np.uint64(index)], index = node, index + moves
                node = ROOT if moves & at(is_start, index) else node
                prefetch(trie, _home(trie, node << 8 | at(data, min(index, len(data) - 1))))
                prefetch(links, node)
                lanes[lane, INDEX], lanes[lane, NODE], busy = index, node, 1


class Matcher(NamedTuple):
    """Aho and Corasick's automaton. The number of tokens stands for none.

    >>> matcher = Matcher.of(Spans.from_bytes([b"abc", b"b", b"bc"]))
    >>> matcher.endings(Spans.from_bytes([b"abcbc"])).tolist(), matcher.shorter.tolist()
    ([3, 1, 0, 1, 2], [2, 3, 3, 3])
    """

    trie: Array
    links: Array
    shorter: Array  # for each token, and for none: the longest other one that it ends with

    @classmethod
    def of(cls, tokens: Spans) -> "Matcher":
        trie, nodes = make_trie(tokens, np.arange(tokens.size)), np.full(tokens.size + 1, ROOT)
        links = np.empty((len(trie), 2), np.int32)
        links[ROOT] = ROOT, tokens.size
        _link(trie, *tokens, np.argsort(tokens.starts - tokens.ends), nodes, links)
        return cls(trie, links, links[links[nodes, FALLBACK], ENDING])

    def endings(self, words: Spans) -> Array:
        """For each byte, the longest token that ends with it."""
        nodes, is_start = (
            np.full(len(words.data), ROOT, np.int32),
            np.zeros(len(words.data) + 1, np.uint8),
        )
        is_start[words.starts] = 1
        edges = words.starts[:: 1 + words.size // min(MOST_LANES, 1 + words.length // LANE_BYTES)]
        lanes = np.full((len(edges), 3), ROOT)
        lanes[:, INDEX], lanes[:, STOP] = edges, np.append(edges[1:], words.ends[-1:])
        _find_nodes(words.data, is_start, self.trie, self.links, lanes, nodes)
        return self.links.ravel().take(2 * nodes + ENDING)
