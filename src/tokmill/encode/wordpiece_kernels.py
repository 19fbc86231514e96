"""For WordPiece: encode single words by walking a trie."""

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel
from tokmill.encode.trie import OTHER_ROOT, ROOT, longest

WORD_START, WORD_MIDDLE = ROOT, OTHER_ROOT


@kernel
def encode_wordpiece(
    data: Array, starts: Array, ends: Array, trie: Array, unknown: int,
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
            token, start = longest(data, start, end, trie, root)
            ids[used], used, root = token, used + 1, WORD_MIDDLE
        if token < 0:
            used = at(offsets, word) + 1
            ids[used - 1] = unknown
        offsets[word + 1] = used
