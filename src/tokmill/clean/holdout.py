"""`holdout_min`: hold out more documents of the sources whose share comes to too little.

They are taken in the order of their draws, as a larger `holdout` would take them. Equal texts have
equal draws, so none ends on both sides, whatever their labels.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tokmill.clean.duplicates import Duplicates
from tokmill.clean.verdicts import STAYS, FilteredShard
from tokmill.core.arrays import Array, write_array
from tokmill.core.work.keys import Stored
from tokmill.documents.sampling import content_draw

DRAWS = "draws.bin"
DRAW = np.dtype([("draw", "<f8"), ("size", "<i8"), ("label", "<u2")])
MOST = 5  # at most one part in so many of a source is held out


def draw_rows(folder: Path, filtered: FilteredShard) -> list[str]:
    """Write a DRAW for each row. Returns the labels that those count from."""
    labels: dict[str, int] = {}
    rows = [
        (
            content_draw(each.content, "holdout"),
            len(each.content),
            labels.setdefault(each.source, len(labels)),
        )
        for _, documents in filtered.documents()
        for each in documents
    ]
    write_array(folder / DRAWS, np.array(rows, DRAW))
    return [*labels]


class Drawn:
    """The rows of a shard that stay."""

    def __init__(
        self, filtered: FilteredShard, file: Stored, labels: list[str], drops: Sequence[Duplicates]
    ) -> None:
        verdicts, self.labels = filtered.verdicts(), labels
        stays = verdicts["reason"] == STAYS
        for each in drops:
            stays[each.rows()] = False
        self.every = np.fromfile(file.path, DRAW)
        self.rows, self.held_out = self.every[stays], verdicts["held_out"][stays]

    def by_label(self) -> Iterator[tuple[str, Array, Array]]:
        """Each label, its rows for training, and those that are held out."""
        for number, label in enumerate(self.labels):
            own = self.rows["label"] == number
            yield label, self.rows[own & ~self.held_out], self.rows[own & self.held_out]


def _first(rows: Array, need: int, room: int) -> Array:
    """Those that fit the room each on its own, in order, until they meet the need.

    Equal texts go together, so all copies of the last one are among them.
    """
    rows = np.sort(rows[rows["size"] <= room], order="draw")
    needed = rows["draw"][np.cumsum(rows["size"]) - rows["size"] < need]
    first: Array = rows[rows["draw"] <= needed.max(initial=-1)]
    return first


def more_rows(shards: Callable[[], Iterator[Drawn]], least: int) -> list[list[int]]:
    """For each shard, the rows to hold out too, and their copies. It reads a shard at a time."""
    whole, held = Counter[str](), Counter[str]()
    for label, train, heldout in (each for shard in shards() for each in shard.by_label()):
        held[label] += int(heldout["size"].sum())
        whole[label] += int(train["size"].sum() + heldout["size"].sum())
    rooms = {label: whole[label] // MOST - held[label] for label in whole}
    firsts = {label: np.empty(0, DRAW) for label in whole if held[label] < least}
    for label, train, _ in (each for shard in shards() for each in shard.by_label()):
        if label in firsts:
            both = np.append(firsts[label], train)
            firsts[label] = _first(both, least - held[label], rooms[label])
    chosen = []
    for label, rows in firsts.items():
        draws, first, times = np.unique(rows["draw"], return_index=True, return_counts=True)
        for draw, size in zip(draws.tolist(), (rows["size"][first] * times).tolist(), strict=True):
            if size <= rooms[label]:
                rooms[label] -= size
                chosen.append(draw)
    return [np.flatnonzero(np.isin(each.every["draw"], chosen)).tolist() for each in shards()]
