"""Write texts again, with a mark for their spaces or before them, or with parts replaced."""

from functools import cache

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel, load8, store8, wide
from tokmill.core.spans import Cut, Spans
from tokmill.split.pattern import Repeat, UnsupportedError, library_class
from tokmill.split.scan import scan
from tokmill.split.transducer import Automaton, compile_automaton

NEVER, IF_LACKING, ALWAYS = 0, 1, 2  # when the mark goes before a text; never before an empty one
SPACE = 0x20
MAX_MARK = 8  # bytes


@kernel
def _mark(
    data: Array, starts: Array, ends: Array, mark: Array, width: int, replaced: int, before: Array,
    out: Array, offsets: Array,
) -> None:  # fmt: skip
    used, packed = wide(0), load8(mark, 0)
    for item in range(len(starts)):
        start, end = at(starts, item), at(ends, item)
        if start < end and at(before, item) != NEVER:
            has_mark = start + width <= end
            for index in range(min(width, end - start)):
                has_mark &= at(data, start + index) == at(mark, index)
            if at(before, item) == ALWAYS or not (has_mark or at(data, start) == replaced):
                store8(out, used, packed)
                used += width
        for index in range(start, end):
            byte = at(data, index)
            store8(out, used, packed if byte == replaced else byte)
            used += width if byte == replaced else 1
        offsets[item + 1] = used


class Marker:
    def __init__(self, mark: str, *, for_spaces: bool, before: int) -> None:
        if not 0 < (width := len(mark.encode())) <= MAX_MARK:
            raise UnsupportedError(f"the mark {mark!r}")
        self._mark = np.frombuffer(mark.encode().ljust(MAX_MARK), np.uint8)
        self._width, self._replaced, self._before = width, SPACE if for_spaces else -1, before

    def __call__(self, texts: Spans, only: Array | None = None) -> Spans:
        """If there is a mask `only`, just those texts get the mark before them."""
        before = np.full(texts.size, self._before, np.uint8)
        if only is not None:
            before[~only] = NEVER
        out = np.empty((len(texts.data) + texts.size) * self._width + MAX_MARK, np.uint8)
        offsets = np.zeros(texts.size + 1, np.int64)
        _mark(*texts, self._mark, self._width, self._replaced, before, out, offsets)
        return Spans.of(out, offsets)

    def split(self, texts: Spans) -> Cut:
        """As a step of a split."""
        return Cut(self(texts), np.arange(texts.size + 1))


@kernel
def _replace(
    data: Array, starts: Array, ends: Array, part_starts: Array, part_ends: Array, first: Array,
    content: Array, out: Array, offsets: Array,
) -> None:  # fmt: skip
    used = 0
    for item in range(len(starts)):
        start = at(starts, item)
        for part in range(at(first, item), at(first, item + 1) + 1):
            is_last = part == at(first, item + 1)
            for index in range(start, at(ends, item) if is_last else at(part_starts, part)):
                out[np.uint64(used)] = at(data, index)
                used += 1
            if not is_last:
                for byte in content:
                    out[np.uint64(used)] = byte
                    used += 1
                start = at(part_ends, part)
        offsets[item + 1] = used


def replace(texts: Spans, parts: Cut, content: bytes) -> Spans:
    """The texts, with `content` in place of some of their parts."""
    (_, starts, ends), first = parts
    out = np.empty(len(texts.data) + len(starts) * len(content), np.uint8)
    offsets = np.zeros(texts.size + 1, np.int64)
    _replace(*texts, starts, ends, first, np.frombuffer(content, np.uint8), out, offsets)
    return Spans.of(out, offsets)


@cache
def _spaces() -> Automaton:
    space = library_class("WhitespaceSplit", "drops")
    return compile_automaton(Repeat(space, 1, None), keep_gaps=False)


def stripped(texts: Spans, left: Array | bool, right: Array | bool) -> Spans:
    """The texts without the whitespace at their start, or their end. A mask says so for each."""
    left, right = np.broadcast_to(left, texts.size), np.broadcast_to(right, texts.size)
    chosen, starts, ends = np.flatnonzero(left | right), texts.starts.copy(), texts.ends.copy()
    runs, first = scan(_spaces(), texts.select(chosen))
    owners = np.repeat(chosen, np.diff(first))
    opens = left[owners] & (runs.starts == starts[owners])
    closes = right[owners] & (runs.ends == ends[owners])
    starts[owners[opens]], ends[owners[closes]] = runs.ends[opens], runs.starts[closes]
    return Spans(texts.data, starts, np.maximum(starts, ends))
