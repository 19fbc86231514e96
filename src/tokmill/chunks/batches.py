"""Which rows a rank gets in each step. That follows from numbers alone, so it has no state."""

import operator
import warnings
from collections.abc import Iterator

from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural


class Batches:
    """
    >>> list(Batches(10, 4, start=2, rank=1, world_size=2, drop_last=None))
    [[4, 5], [8, 9]]
    """

    def __init__(
        self, rows: int, size: int, start: int, rank: int, world_size: int, drop_last: bool | None
    ) -> None:
        given = {"batch_size": size, "start": start, "rank": rank, "world_size": world_size}
        for name in (name for name, value in given.items() if not hasattr(value, "__index__")):
            raise TypeError(f"{name} is {given[name]!r}; give a whole number, as with int()")
        size, start, rank, world_size = map(operator.index, given.values())
        if size < 1:
            raise SettingError("batch_size", f"expected 1 or more, not {size}")
        if not 0 <= rank < world_size:
            raise SettingError("rank", f"expected 0 or more, and below world_size ({world_size})")
        if size % world_size:
            advice = f"it is the whole batch, so give a multiple of {world_size}"
            problem = f"{plural(world_size, 'rank')} cannot share {plural(size, 'row')} evenly"
            raise SettingError("batch_size", f"{problem}; {advice}")
        if not 0 <= start <= rows:
            raise SettingError("start", f"it counts rows, so expected 0 to {rows:,}, not {start:,}")
        if (short := (rows - start) % size) and drop_last is None and not rank:
            warnings.warn(
                f"the last {plural(short, 'row')} would not fill a batch of {size:,}, so none has "
                "them; drop_last=False keeps them, and drop_last=True says that you know",
                stacklevel=3,
            )
        self._each, self._stop = size // world_size, rows if drop_last is False else rows - short
        self._firsts = range(start + rank * self._each, self._stop, size)

    def __len__(self) -> int:
        return len(self._firsts)

    def __iter__(self) -> Iterator[list[int]]:
        return ([*range(first, min(first + self._each, self._stop))] for first in self._firsts)
