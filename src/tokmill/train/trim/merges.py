"""Choose the tokens of a BPE model that serve a corpus best.

A token can only be made from its two parts, so those stay as long as it does. Of the tokens that
no other needs, the one whose loss adds the fewest tokens goes first; its parts take its place.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise

from tokmill.core.arrays import Array
from tokmill.models.families import BYTE_TOKENS, Bpe, ByteBpe


def _cut_short(token: str, ranks: Mapping[tuple[str, ...], int]) -> list[str]:
    """What a token's text has become just before its last merge; or at the end, if that fails."""
    parts = list(token)
    while len(parts) > 2:
        found = [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]
        if not found:
            break
        _, at = min(found)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


def _parts(model: Bpe, tokens: Collection[str]) -> dict[str, list[str]]:
    """What each token would be spelled as, were it gone."""
    ranks = {tuple(pair): rank for rank, pair in enumerate(model.merges)}
    made = [model.merged(*pair) for pair in model.merges]
    ways, last = Counter(made), dict(zip(made, model.merges, strict=True))
    parts = {}
    for token in tokens:
        if token in last and (model.is_marked or (ways[token] == 1 and not model.ignore_merges)):
            parts[token] = list(last[token])
        elif len(token) > 1:
            parts[token] = [] if model.is_marked else _cut_short(token, ranks)
        elif model.byte_fallback and not isinstance(model, ByteBpe):
            parts[token] = [BYTE_TOKENS[byte] for byte in token.encode()]
    return parts


def best_merges(
    model: Bpe, tokens: Collection[str], fixed: Collection[str], usage: Array, size: int
) -> set[str]:
    """`size` of the `tokens`, with all the `fixed` ones. `usage` is by id."""
    parts, kept, ids = _parts(model, tokens), set(tokens), model.ids
    counts = {token: float(usage[ids[token]]) for token in tokens}
    needed = Counter(part for each in parts.values() for part in each)

    def entry(token: str) -> tuple[float, int, str]:
        """Of equal ones, that which the base learned last goes first."""
        return counts[token] * max(1, len(parts.get(token, ())) - 1), -ids[token], token

    free = [entry(token) for token in tokens if not needed[token] and token not in fixed]
    heapq.heapify(free)
    while free and len(kept) > size:
        *_, token = heapq.heappop(free)
        kept.remove(token)
        for part in parts.get(token, ()):
            needed[part] -= 1
            if part in kept:
                counts[part] += counts[token]
                if not needed[part] and part not in fixed:
                    heapq.heappush(free, entry(part))
    return kept
