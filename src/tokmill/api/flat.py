"""Encode many texts into one array, on the fast path and on all cores."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from tokmill.api.warning import warn
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.machine import library_only
from tokmill.core.spans import Ids, Texts
from tokmill.core.work.tasks import in_threads
from tokmill.encode.encoder import LOST_BYTES, Encoder
from tokmill.models.model import Model
from tokmill.split.splitter import LITERAL_MARKS, literal_marks


class FlatEncoder:
    def __init__(self, model: Model) -> None:
        self.encoder = Encoder(model, slow=library_only())
        self.checked = False

    def __call__(self, batches: Iterator[Texts]) -> tuple[Array, Array]:
        first = list(islice(batches, 2))
        if first and not self.checked:
            self.encoder.check(first[0], lambda text: "texts")
            self.checked = True
        # A short call stays in this thread, whose word cache is warm from the last one.
        run = map if len(first) < 2 else in_threads
        done = list(run(self._encode, chain(first, batches)))
        for index, message in enumerate((LOST_BYTES, LITERAL_MARKS)):
            if count := sum(losses[index] for _, losses in done):
                warn(message.format(count))
        ids = np.concatenate([np.empty(0, np.int32), *(each.ids for each, _ in done)])
        lengths = np.concatenate(
            [np.empty(0, np.int64), *(np.diff(each.offsets) for each, _ in done)]
        )
        return ids, offsets_of(lengths)

    def _encode(self, texts: Texts) -> tuple[Ids, tuple[int, int]]:
        marks = literal_marks(texts, self.encoder.model.rules) or 0
        return self.encoder.encode(texts).documents, (self.encoder.lost_bytes(texts), marks)
