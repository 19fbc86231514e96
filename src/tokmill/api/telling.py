"""What a call tells its caller: warnings, and how far it is."""

import inspect
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tokmill.core.progress import Advance, Progress, silent
from tokmill.core.work.code import PACKAGE


def warn(*messages: str) -> None:
    """Under the caller's own line, however deep in tokmill this is called."""
    for message in messages:
        frames = enumerate(inspect.stack(0), 1)
        level = next((n for n, frame in frames if not frame.filename.startswith(f"{PACKAGE}/")), 1)
        warnings.warn(message.replace("words.scripts", "scripts"), stacklevel=level)


def is_shown(progress: bool | None) -> bool:
    """By default progress shows in a terminal or a notebook, and not in a log."""
    if progress is not None:
        return progress
    return type(sys.stderr).__module__.startswith("ipykernel") or bool(
        sys.stderr and sys.stderr.isatty()
    )


def bars(progress: bool | None) -> Progress:
    return _bar if is_shown(progress) else silent


@cache
def _bar_class() -> Any:
    """tqdm's plain bar, which a notebook shows without widgets."""
    from tqdm import tqdm

    # By default it would start a thread, and fix the start method of `multiprocessing`.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})


@contextmanager
def _bar(label: str, total: int) -> Iterator[Advance]:
    """With a total of 0, the amounts are bytes of a text whose length is not known."""
    unit = " tokens" if total else "B"
    with _bar_class()(
        desc=label, total=total or None, unit=unit, unit_scale=True, leave=False
    ) as bar:
        yield bar.update
