"""How a stage script, or a command, starts and ends.

This is the one place that tunes a process. A script imports the rest of tokmill only once it runs,
since NumPy reads its settings as it loads; so this file imports little.
"""

import atexit
import ctypes
import errno
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn

from tokmill.core.errors import NO_ROOM, TokmillError
from tokmill.core.phrases import printable
from tokmill.core.records import deep_stack
from tokmill.pipeline.console import say, show_logged_warnings, timed
from tokmill.pipeline.params import Params

__all__ = [
    "Params",
    "as_command",
    "exit_now",
    "run_command",
    "run_stage",
    "tune",
    "users_environment",
]

MMAP_THRESHOLD, TRIM_THRESHOLD = 32 << 20, 128 << 20
TUNING = {
    # No stage multiplies matrices, and NumPy's idle threads would spin on a core for 0.1 s.
    "OPENBLAS_NUM_THREADS": "1",
    # pydantic would read the metadata of every installed package, to look for plugins.
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
    # As mallopt does below, for worker processes
    "MALLOC_MMAP_THRESHOLD_": str(MMAP_THRESHOLD),
    "MALLOC_TRIM_THRESHOLD_": str(TRIM_THRESHOLD),
    # We show our own progress, and explain the Hub's errors ourselves.
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
}
_added: set[str] = set()


def tune() -> None:
    _added.update(TUNING.keys() - os.environ.keys())
    os.environ.update({name: TUNING[name] for name in _added})
    # Keep the memory that is freed: asking the system again takes a tenth of a stage's time.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc's
        mallopt(-3, MMAP_THRESHOLD)
        mallopt(-1, TRIM_THRESHOLD)
    # At the usual threshold, collections take a tenth of a short stage's time.
    gc.set_threshold(200_000)
    gc.freeze()  # what the imports so far have made stays, so no collection need look at it


def users_environment() -> dict[str, str]:
    """Without our tuning: for DVC, which runs the user's own stages too."""
    return {name: value for name, value in os.environ.items() if name not in _added}


def run_command(command: Callable[[], str | None]) -> NoReturn:
    """Print a command's closing line, or its error without a traceback, and exit."""
    with as_command():
        if line := command():
            say(timed(line))
    exit_now(0)


_show_warnings = cache(show_logged_warnings)  # once, also in a process that was forked since


@contextmanager
def as_command() -> Iterator[None]:
    """Tune this process, and end it at an error that is the user's to mend."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _show_warnings()
    try:
        tune()
        with deep_stack():
            yield
    except TokmillError as error:
        _fail(str(error), 1)
    except KeyboardInterrupt:
        _fail("interrupted; finished shards are kept, so run again to go on", 130)
    except MemoryError:
        _fail("out of memory; set TOKMILL_MEMORY or TOKMILL_WORKERS lower, and run again", 1)
    except OSError as error:
        _fail(_explained(error), 1)


def _explained(error: OSError) -> str:
    message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if error.errno == errno.EFBIG:
        return f"{message}; raise the limit (ulimit -f) or free some space, and run again to go on"
    if error.errno in NO_ROOM:
        return f"{message}; free some space there (make prune), and run again to go on"
    return message


def _fail(message: str, status: int) -> NoReturn:
    from tokmill.pipeline.paths import had_output

    print(printable(f"error: {message}"), file=sys.stderr)
    if had_output():
        print(
            "  DVC removed this stage's output; dvc checkout brings the last good one back",
            file=sys.stderr,
        )
    exit_now(status)


def exit_now(status: int) -> NoReturn:
    """Without freeing every object, or waiting for threads, whose files are only drafts."""
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)


def run_stage(main: Callable[[Params, str], str]) -> NoReturn:
    """Call a stage's `main` with params.yaml and the entry's name from the command line."""

    def command() -> str:
        if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
            raise TokmillError(f"usage: python {sys.argv[0]} NAME, where NAME is in params.yaml")
        return main(Params.read(), sys.argv[1])

    run_command(command)
