"""For BPE over characters: the tokens that a word starts as."""

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, character, helper, kernel, wide


@helper
def spell_bytes(data: Array, start: int, end: int, byte_ids: Array, ids: Array, used: int) -> int:
    """Write the tokens of some bytes. Returns how far `ids` is used; no further if one is -1."""
    for index in range(start, end):
        ids[used + index - start] = at(byte_ids, at(data, index))
        if at(byte_ids, at(data, index)) < 0:
            return used
    return used + end - start


@kernel
def first_tokens(
    data: Array, starts: Array, ends: Array, character_ids: Array, byte_ids: Array, unknown: int,
    fuse: bool, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """As in the library, an unknown token waits for the next known character, past any bytes."""
    used = wide(0)
    for word in range(len(starts)):
        index, end, waiting = at(starts, word), at(ends, word), False
        while index < end:
            point, after = character(data, index)
            token = at(character_ids, point)
            spelled = used if token >= 0 else spell_bytes(data, index, after, byte_ids, ids, used)
            if spelled == used:
                if waiting and (token >= 0 or not fuse):
                    ids[used], used = unknown, used + 1
                ids[used], waiting = token, token < 0
                spelled = used + (token >= 0)
            index, used = after, spelled
        ids[used] = unknown
        offsets[word + 1] = used = used + waiting
