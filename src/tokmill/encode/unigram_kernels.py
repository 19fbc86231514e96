"""For Unigram: cut single words so that their tokens' scores add up highest.

Of two equal ways to a place, the one whose last token is longer stays. A character that is no token
can be passed as unknown. A run of those becomes its bytes, or else one unknown token.
"""

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, helper, kernel, wide
from tokmill.encode.character_kernels import spell_bytes
from tokmill.encode.trie import ROOT, child, longest, token_at

TOKEN, OTHER_END = 0, 1  # columns of ways, whose row is a place in the word
UNREACHED, NOWHERE = -1, -1.7e308


@helper
def _offer(best: Array, ways: Array, place: int, stop: int, token: int, score: float) -> None:
    row, total = np.uint64(stop), score + best[np.uint64(place)]
    wins = total > best[row]  # as selects, since a branch here could not be foretold
    ways[row, TOKEN] = token if wins else ways[row, TOKEN]
    ways[row, OTHER_END] = place if wins else ways[row, OTHER_END]
    best[row] = total if wins else best[row]


@helper
def _find_ways(
    word: Array, trie: Array, scores: Array, unknown: int, penalty: float, by_byte: bool,
    parts_only: bool, best: Array, ways: Array,
) -> None:  # fmt: skip
    best[: len(word) + 1] = NOWHERE
    best[0], ways[0, OTHER_END], place = 0.0, UNREACHED, wide(0)
    while place < len(word):
        lead, node, is_known = at(word, place), wide(ROOT), False
        after = place + 1 + (0 if by_byte else (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0))
        for index in range(place, len(word) - (parts_only and place == 0)):
            node = child(trie, node, at(word, index))
            if not at(trie, node):
                break
            token = token_at(trie, node)
            if token >= 0:
                _offer(best, ways, place, index + 1, token, scores[np.uint64(token)])
                is_known |= index + 1 == after
        if not is_known:
            _offer(best, ways, place, after, unknown, penalty)
        place = after


@kernel
def encode_unigram(
    data: Array, starts: Array, ends: Array, trie: Array, scores: Array, byte_ids: Array,
    unknown: int, penalty: float, by_byte: bool, parts_only: bool, best: Array, ways: Array,
    ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """`parts_only` passes over a token that is the whole word."""
    used = wide(0)
    for number in range(len(starts)):
        word = data[at(starts, number) : at(ends, number)]
        _find_ways(word, trie, scores, unknown, penalty, by_byte, parts_only, best, ways)
        place, stop, token = len(word), wide(UNREACHED), wide(UNREACHED)
        while place >= 0:  # turn the best way round, so that each row has the token that follows
            before, last = wide(ways[place, OTHER_END]), wide(ways[place, TOKEN])
            ways[place, TOKEN], ways[place, OTHER_END] = token, stop
            place, stop, token = before, place, last
        place = 0
        while place < len(word):
            token, stop = wide(ways[place, TOKEN]), wide(ways[place, OTHER_END])
            spelled = used
            if token == unknown:
                while stop < len(word) and ways[stop, TOKEN] == unknown:
                    stop = wide(ways[stop, OTHER_END])
                whole, reached = longest(word, place, stop, trie, wide(ROOT))
                if reached == stop and not parts_only:
                    token = whole
                else:
                    spelled = spell_bytes(word, place, stop, byte_ids, ids, used)
            if spelled == used:
                ids[used], spelled = token, used + 1
            place, used = stop, spelled
        offsets[number + 1] = used
