"""Find the added tokens that are not special, and so are looked for in text.

As in the library, there are two passes: for the tokens that are matched as they stand, and, in
what is left and once it is normalised, for the others. The leftmost match wins, then the longest.
A token with `lstrip` or `rstrip`, such as Phi-3's `</s>`, takes the whitespace on that side too.
"""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.spans import Spans, Texts
from tokmill.encode.trie import ROOT, longest, make_trie
from tokmill.models.model import AddedToken, Model
from tokmill.split.pattern import UnsupportedError
from tokmill.split.replace import stripped
from tokmill.split.scan import room_for_pieces

NONE = -1


class Fragments(NamedTuple):
    """The text between added tokens."""

    texts: Texts
    first: Array  # each document's first part
    after: Array  # the token after each part, or NONE

    @classmethod
    def whole(cls, documents: Texts) -> "Fragments":
        return cls(
            documents, np.arange(documents.size + 1), np.full(documents.size, NONE, np.int32)
        )


@kernel
def _cut_out(
    data: Array, starts: Array, ends: Array, after: Array, openings: Array, trie: Array,
    out_starts: Array, out_ends: Array, first: Array, out_after: Array,
) -> int:  # fmt: skip
    count = 0
    for item in range(len(starts)):
        first[item] = count
        index = start = at(starts, item)
        end = at(ends, item)
        while index < end:
            while index + 1 < end and not at(openings, at(data, index) << 8 | at(data, index + 1)):
                index += 1
            token, stop = longest(data, index, end, trie, ROOT)
            if token >= 0:
                out_starts[count], out_ends[count], out_after[count] = start, index, token
                count, start = count + 1, stop
            index = max(stop, index + 1)
        out_starts[count], out_ends[count], out_after[count] = start, end, after[item]
        count += 1
    first[len(starts)] = count
    return count


class Finder:
    def __init__(self, tokens: dict[str, AddedToken]) -> None:
        """`tokens` has each by the text to look for."""
        ids = {text.encode(): each.id for text, each in tokens.items()}
        self._trie = make_trie(Spans.from_bytes([*ids]), [*ids.values()]) if ids else None
        self._openings = np.zeros((256, 256), np.uint8)  # whether two bytes may start a token
        for token in ids:
            self._openings[tuple(token[:2])] = 1
        self._lstrip = [each.id for each in tokens.values() if each.lstrip]
        self._rstrip = [each.id for each in tokens.values() if each.rstrip]
        if self._rstrip and any(text[0].isspace() for text in tokens):
            # The library goes on searching in the whitespace that it has given to a token.
            raise UnsupportedError("added tokens that take the whitespace with which others start")

    def __call__(self, parts: Fragments) -> Fragments:
        if self._trie is None:
            return parts
        texts = parts.texts
        starts, ends, first = room_for_pieces(texts)
        after, openings = np.empty_like(starts), self._openings.ravel()
        count = _cut_out(*texts, parts.after, openings, self._trie, starts, ends, first, after)
        texts, after = Texts(texts.data, starts[:count], ends[:count]), after[:count]
        if self._lstrip or self._rstrip:
            before = np.roll(after, 1)  # no token follows a document's last part
            left, right = np.isin(before, self._rstrip), np.isin(after, self._lstrip)
            texts = Texts(*stripped(texts, left, right))
        return Fragments(texts, first[parts.first], after)


def finders(model: Model) -> tuple[Finder, Finder]:
    """For before normalising, and for after it."""
    tokens = [each for each in model.added if not each.special]
    if any(each.single_word for each in tokens):
        raise UnsupportedError("added tokens that match only a whole word")
    early = {each.content: each for each in tokens if not each.normalized}
    late = {each.content: each for each in tokens if each.normalized}
    if late and model.rules.normalizers:
        normalize = model.rules.library().normalizer.normalize_str
        late = {normalize(text): each for text, each in late.items()}
    if "" in early or "" in late or len(early) + len(late) < len(tokens):
        raise UnsupportedError("added tokens that are empty or alike, once normalised")
    return Finder(early), Finder(late)
