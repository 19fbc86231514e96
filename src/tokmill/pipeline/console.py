"""What tokmill prints: messages and progress."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tokmill.core.phrases import printable

LOG_SECONDS = 10  # between progress lines, when no terminal shows a bar
STARTED = "TOKMILL_STARTED"  # `make` sets this for each stage, by the monotonic clock
TIME_WIDTH = 8


def say(message: str) -> None:
    print(printable(message), flush=True)


def timed(line: str) -> str:
    """A stage's closing line, after its time if `make` runs it."""
    if STARTED not in os.environ:
        return line
    seconds = time.monotonic() - float(os.environ[STARTED])
    shown = f"{seconds:.1f} s" if seconds < 600 else f"{seconds / 60:.0f} min"
    return f"{shown:>{TIME_WIDTH}}  {line}"


def warn(message: str) -> None:
    print(printable(f"warning: {message}"), file=sys.stderr, flush=True)


def show_logged_warnings() -> None:
    """The library logs what cannot wait for its result, such as a long pause."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logging.getLogger("tokmill").addHandler(handler)


def wait_for(label: str, what: str) -> None:
    print(printable(f"{label}: waiting for {what} to end"), file=sys.stderr, flush=True)


def say_if_slow(label: str, reason: str) -> None:
    """`reason` is what keeps text from the fast path, if anything does."""
    if reason:
        way = "through the tokenizers library (exact, but slower)"
        say(f"{label}: running {way} because of {reason}")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount just done."""
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(printable(label), total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done, ended = 0, threading.Event()

    def advance(amount: int) -> None:
        nonlocal done
        done += amount

    def report() -> None:
        """By the clock, since one step may take long."""
        while not ended.wait(LOG_SECONDS):
            print(printable(f"{label}: {done:,} of {total:,}"), file=sys.stderr, flush=True)

    (reporter := threading.Thread(target=report, daemon=True)).start()
    try:
        yield advance
    finally:
        ended.set()
        reporter.join()
