"""Which code points a character class holds, according to `tokenizers`.

Python's own tables know another Unicode version, and it changes with Python. So we ask the
library, once for each class, and keep its answer on disk.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.cache import remembered
from tokmill.core.work.code import code_hash

END = 0x110000


@cache
def _probes(everything: bool) -> Array:
    """The code points to ask about. Each stands for those up to the next.

    Most planes are unassigned or private, and alike but for their last two code points.
    """
    asked = np.ones(END, bool)
    if not everything:
        asked[0x40000:0xE0000] = asked[0xE1001:] = False
        for offset in (0, 0xFFFE, 0xFFFF):
            asked[offset::0x10000] = True
    asked[0xD800:0xE000] = False  # surrogates never occur in UTF-8
    return np.flatnonzero(asked).astype(np.uint32)


def _text(points: Array) -> str:
    return points.astype(np.uint32).tobytes().decode("utf-32-le")


def _holds(text: str) -> Array:
    found = np.zeros(END, bool)
    found[np.frombuffer(text.encode("utf-32-le"), np.uint32)] = True
    return found


def _edges(name: str, ask: Callable[[Array], Array], everything: bool = False) -> Array:
    """The edges of a class: it holds the code points from edge 0 to edge 1, 2 to 3, and so on."""

    def find() -> bytes:
        points = _probes(everything)
        changes = np.diff(ask(points)[points], prepend=False, append=False)
        return np.append(points, END)[changes].astype(np.int64).tobytes()

    return np.frombuffer(remembered("classes", (name, code_hash(Path(__file__))), find), np.int64)


@cache
def class_edges(pattern: str) -> Array:
    """For a regex that matches exactly one character.

    >>> class_edges("[a-c]").tolist()
    [97, 100]
    """

    def ask(points: Array) -> Array:
        from tokenizers import Regex, normalizers

        return ~_holds(
            normalizers.Replace(Regex(f"(?:{pattern})+"), "").normalize_str(_text(points))
        )

    high = re.search(r"[\U00040000-\U0010ffff]|\\x\{0*([4-9a-fA-F]|10)[0-9a-fA-F]{4}\}", pattern)
    return _edges(pattern, ask, everything=bool(high))


@cache
def pre_tokenizer_edges(name: str, effect: str) -> Array:
    """The characters that a pre-tokenizer of the library `drops`, or `isolates` from letters."""

    def ask(points: Array) -> Array:
        from tokenizers import pre_tokenizers

        split = getattr(pre_tokenizers, name)().pre_tokenize_str
        starts = range(0, len(points), 256)
        texts = ["aa" + "aa".join(_text(points[start : start + 256])) + "aa" for start in starts]
        pieces = [piece for text in texts for piece, _ in split(text)]
        if effect == "drops":
            return ~_holds("".join(pieces))
        return _holds("".join(piece for piece in pieces if len(piece) == 1))

    return _edges(f"{name} {effect}", ask)


def contains(edges: Array, points: Array) -> Array:
    return (np.searchsorted(edges, points, side="right") & 1).astype(bool)


@cache
def members(pattern: str) -> Array:
    """A table by code point."""
    return spread(
        np.append(0, class_edges(pattern)), np.arange(len(class_edges(pattern)) + 1) % 2 == 1
    )


def spread(starts: Array, values: Array) -> Array:
    """A table by code point that has `values[i]` from `starts[i]` on."""
    return np.repeat(values, np.diff(starts, append=END))
