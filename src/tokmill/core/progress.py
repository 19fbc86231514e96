"""How long work says how far it is, without printing anything itself."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]  # call it with the amount just done
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # (what is done, the total)


def silent(label: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda amount: None)
