"""A small record of which text was counted, so that a report can tell if it meets that text.

It holds the smallest hashes of the documents, and of their parts. That is every hash of a small
corpus, and a fair sample of a large one. A part is 32 bytes that start at an anchor. Its own first
bytes decide what is an anchor, so a text has the same parts however it is cut into documents.

A sketch goes from the counts to the model and on to the tokenizer, but is never published.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array, write_array
from tokmill.core.jit.kernel import at, helper, kernel, load8, mix, trailing_zeros, wide
from tokmill.core.spans import Spans
from tokmill.core.work.manifest import Artifact

# A header, the hashes of parts, and those of documents; each in 8 bytes. The header is 1 if the
# sketch is whole, plus 2 if it has parts (release 0.2 had none), plus 4 times their number.
SKETCH = "training.sketch"
MOST, MOST_PARTS = 65_536, 262_144
PART = 32  # bytes
ONES = 0x0101010101010101
BLANK = 0x20 * ONES


@helper
def _anchors(data: Array, index: int) -> int:
    """Bit 6 of each byte says whether one of the next eight places is an anchor: about 1 in 64.

    Each byte is worked out on its own, from the four bytes at its place; no sum carries over.
    """
    low = 0x3F * ONES
    first = ((load8(data, index) & low) * 3 + (load8(data, index + 1) & low)) & low
    second = ((load8(data, index + 2) & low) + (load8(data, index + 3) & low) * 3) & low
    return ((first ^ second ^ 0x2A * ONES) + ONES) & 0x40 * ONES


@kernel
def _hash(data: Array, starts: Array, ends: Array, hashes: Array, parts: Array, to: Array) -> None:
    """Stored sketches hold these values: keep them. Document `i` has `parts[to[i]:to[i + 1]]`.

    Each step of a document's hash waits for the last, so the search for anchors fits in between.
    """
    used = wide(0)
    for item in range(len(starts)):
        index, end = at(starts, item), at(ends, item)
        value = wide(end - index)
        while index + 8 <= end:
            value = mix(value + load8(data, index))
            found = _anchors(data, index) if index + PART <= end else wide(0)
            while found:
                start, found = index + (trailing_zeros(found) >> 3), found & found - 1
                if start + PART <= end and used < len(parts):
                    a, b = load8(data, start), load8(data, start + 8)
                    c, d = load8(data, start + 16), load8(data, start + 24)
                    parts[used] = mix(mix(mix(a) + b) + mix(mix(c) ^ d))
                    # Indentation is much the same in all code, so it says nothing.
                    used += (a != BLANK) & (b != BLANK) & (c != BLANK) & (d != BLANK)
            index += 8
        while index < end:
            value, index = mix(value + at(data, index)), index + 1
        hashes[item], to[item + 1] = mix(value), used


class Hashes(NamedTuple):
    documents: Array
    parts: Array
    offsets: Array  # document `i` has `parts[offsets[i]:offsets[i + 1]]`


def hashes_of(documents: Spans) -> Hashes:
    hashes, offsets = np.empty(documents.size, np.int64), np.zeros(documents.size + 1, np.int64)
    parts = np.empty(len(documents.data) // 8, np.int64)  # only endless repeats have more
    _hash(*documents, hashes, parts, offsets)
    return Hashes(hashes, parts[: offsets[-1]].copy(), offsets)


def smallest(arrays: Iterable[Array], most: int) -> Array:
    """So many of the smallest distinct hashes, sorted."""
    found, waiting, size = np.empty(0, np.int64), list[Array](), 0

    def merged() -> Array:
        every = np.concatenate([found, *waiting])
        every.sort()
        kept: Array = every[np.append(True, every[1:] != every[:-1])[: len(every)]][:most]
        return kept

    for each in arrays:
        waiting.append(each[each < found[-1]] if len(found) == most else each)
        if (size := size + len(waiting[-1])) > 2 * most:
            found, waiting, size = merged(), [], 0
    return merged()


def look_up(kept: Array, most: int, hashes: Array) -> tuple[Array, Array]:
    """Which hashes are among the `smallest` that were kept, and of which those can tell."""
    told = hashes <= kept[-1] if len(kept) == most else np.ones(len(hashes), bool)
    held, asked = np.zeros(len(hashes), bool), hashes[told]
    if len(kept):
        held[told] = kept.take(kept.searchsorted(asked), mode="clip") == asked
    return held, told


class Sketch(NamedTuple):
    hashes: Array  # of documents, sorted
    whole: bool = True  # False if the model was also trained on text that is not known
    parts: Array | None = None  # sorted; None if they are not known
    # Not stored: whether all its text is the training side of the corpus that it is compared on.
    is_own: bool = False

    @classmethod
    def of(
        cls, documents: Iterable[Array], whole: bool = True, parts: Iterable[Array] | None = None
    ) -> "Sketch":
        kept = None if parts is None else smallest(parts, MOST_PARTS)
        return cls(smallest(documents, MOST), whole, kept)

    @classmethod
    def read(cls, folder: Path) -> "Sketch":
        values = np.fromfile(folder / SKETCH, "<i8")
        header, stop = int(values[0]), 1 + int(values[0]) // 4
        return cls(values[stop:], bool(header & 1), values[1:stop] if header & 2 else None)

    def write(self, folder: Path) -> None:
        parts = self.hashes[:0] if self.parts is None else self.parts
        header = self.whole + 2 * (self.parts is not None) + 4 * len(parts)
        write_array(folder / SKETCH, np.concatenate([[header], parts, self.hashes]).astype("<i8"))

    def overlap(self, hashes: Array) -> tuple[int, int]:
        """How many of some documents it holds, and of how many it can tell."""
        held, told = look_up(self.hashes, MOST, hashes)
        return int(held.sum()), int(told.sum())


def sketch_of(artifact: Artifact[Any], corpus: Artifact[Any] | None = None) -> Sketch | None:
    """None for a pretrained model, and for what release 0.1 made. `corpus` is that of a report."""
    if SKETCH not in artifact.manifest.files:
        return None
    read = {k: x.hash for k, x in artifact.manifest.upstream.items() if k.startswith("clean/")}
    is_own = corpus and read == {corpus.label: corpus.manifest.lineage[corpus.label].hash}
    return Sketch.read(artifact.folder)._replace(is_own=bool(is_own))


def carry_sketch(inputs: Iterable[Artifact[Any]], folder: Path) -> None:
    """Write the sketch of all that the inputs were trained on, if any of that is known."""
    sketches = [sketch_of(each) for each in inputs]
    if known := [each for each in sketches if each]:
        whole = all(each and each.whole for each in sketches)
        parts = [each.parts for each in known if each.parts is not None]
        documents = (each.hashes for each in known)
        Sketch.of(documents, whole, parts if len(parts) == len(known) else None).write(folder)
