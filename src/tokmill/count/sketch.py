"""A small record of which documents were counted, so that a report can tell if it meets them.

It holds the smallest of their hashes. That is every hash of a small corpus, and a fair sample of a
large one. It goes from the counts to the model and on to the tokenizer, but is never published.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokmill.core.arrays import Array, write_array
from tokmill.core.jit.kernel import at, kernel, load8, mix, wide
from tokmill.core.spans import Spans
from tokmill.core.work.manifest import Artifact

SKETCH = "training.sketch"  # 1 if it is whole and else 0, then the hashes; each in 8 bytes
MOST = 65_536


@kernel
def _hash(data: Array, starts: Array, ends: Array, hashes: Array) -> None:
    """Stored sketches hold these values: keep them."""
    for item in range(len(starts)):
        index, end = at(starts, item), at(ends, item)
        value = wide(end - index)
        while index + 8 <= end:
            value, index = mix(value + load8(data, index)), index + 8
        while index < end:
            value, index = mix(value + at(data, index)), index + 1
        hashes[item] = mix(value)


def hashes_of(documents: Spans) -> Array:
    hashes = np.empty(documents.size, np.int64)
    _hash(*documents, hashes)
    return hashes


class Sketch(NamedTuple):
    hashes: Array  # sorted
    whole: bool = True  # False if the model was also trained on text that is not known

    @classmethod
    def of(cls, parts: Iterable[Array], whole: bool = True) -> "Sketch":
        smallest = np.empty(0, np.int64)
        for part in parts:
            if len(smallest) == MOST:
                part = part[part < smallest[-1]]
            both = np.sort(np.append(smallest, part))
            smallest = both[np.append(True, both[1:] != both[:-1])[: len(both)]][:MOST]
        return cls(smallest, whole)

    @classmethod
    def read(cls, folder: Path) -> "Sketch":
        values = np.fromfile(folder / SKETCH, "<i8")
        return cls(values[1:], bool(values[0]))

    def write(self, folder: Path) -> None:
        write_array(folder / SKETCH, np.append(int(self.whole), self.hashes).astype("<i8"))

    def overlap(self, hashes: Array) -> tuple[int, int]:
        """How many of some documents it holds, and of how many it can tell."""
        if len(self.hashes) == MOST:
            hashes = hashes[hashes <= self.hashes[-1]]
        low, high = (self.hashes.searchsorted(hashes, side) for side in ("left", "right"))
        return int(np.count_nonzero(high > low)), len(hashes)


def sketch_of(artifact: Artifact[Any]) -> Sketch | None:
    """None for a pretrained model, and for what release 0.1 made."""
    return Sketch.read(artifact.folder) if SKETCH in artifact.manifest.files else None


def carry_sketch(inputs: Iterable[Artifact[Any]], folder: Path) -> None:
    """Write the sketch of all that the inputs were trained on, if any of that is known."""
    sketches = [sketch_of(each) for each in inputs]
    if known := [each for each in sketches if each]:
        whole = all(each and each.whole for each in sketches)
        Sketch.of((each.hashes for each in known), whole).write(folder)
