"""The merge loop that BPE, WordPiece and extension share.

They differ only in the starting symbols and in which pairs may merge. The rules are those of the
library's trainer: the highest count wins; ties go to the smallest (left id, right id);
overlapping pairs count; and a merge whose text already has an id reuses it.

    "aaab" x 2  ->  (a, a) 4 times  ->  "aa" "a" "b"  ->  (a, b) beats (aa, a) on ids  -> ...
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from tokmill.core.progress import Progress, silent
from tokmill.count.counts import threshold
from tokmill.train.batches import Symbols
from tokmill.train.merge.kernels import EXHAUSTED
from tokmill.train.merge.pairs import Pairs, Scratch

Join = Callable[[str, str], str | None]  # a pair's text, or None if the pair may not merge


class Chooser(Protocol):
    """`Pairs`, or the several of parity.py."""

    def best(self) -> int: ...
    def merge(self, pair: int, token: int, reused: bool) -> None: ...


class Learned(NamedTuple):
    tokens: list[str]
    merges: list[tuple[str, str]]
    shortfall: str | None = None  # why there are fewer tokens than were asked for
    remarks: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        return [*self.remarks, *filter(None, [self.shortfall])]


def learn(
    words: Iterable[Symbols],
    room: int,
    tokens: list[str],
    join: Join,
    *,
    vocab_size: int,
    min_frequency: int,
    scale: int = 1,
    progress: Progress = silent,
) -> Learned:
    """Go on from `tokens`. `room` is as for `Pairs`; one occurrence adds `scale` to a count."""
    scratch = Scratch.of(min(vocab_size, len(tokens) + room))  # each merge uses up a symbol
    pairs = Pairs(words, room, scratch, threshold(min_frequency, scale), keep_all=False)
    return merge_all(pairs, list(tokens), join, vocab_size, min_frequency, progress)


def merge_all(
    pairs: Chooser, tokens: list[str], join: Join, vocab_size: int, least: int, progress: Progress
) -> Learned:
    """Adds to `tokens` as it goes."""
    ids = {text: index for index, text in enumerate(tokens)}
    merges, refused = [], False
    with progress("merge", vocab_size - len(tokens)) as advance:
        while len(tokens) < vocab_size and (pair := pairs.best()) != EXHAUSTED:
            left, right = tokens[pair >> 32], tokens[pair & 0xFFFFFFFF]
            if (text := join(left, right)) is None:
                refused = True
                continue
            merges.append((left, right))
            token = ids.setdefault(text, len(tokens))
            if not (reused := token < len(tokens)):
                tokens.append(text)
                advance(1)
            pairs.merge(pair, token, reused)
    if len(tokens) >= vocab_size:
        return Learned(tokens, merges)
    shortfall = f"only {len(tokens):,} of {vocab_size:,} tokens: {_why(least, refused)}"
    return Learned(tokens, merges, shortfall)


def _why(least: int, refused: bool) -> str:
    allowed = " within the limits on a token" if refused else ""
    if least > 1:
        return (
            f"no more pairs{allowed} occur {least} times (min_frequency); lower that, or add text"
        )
    return f"the corpus has no more pairs to merge{allowed}; add text, or lower vocab_size"
