"""How a stage script, or a command, starts and ends."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tokmill.core.errors import NO_ROOM, TokmillError
from tokmill.core.phrases import printable
from tokmill.pipeline.console import say, show_logged_warnings, timed
from tokmill.pipeline.params import Params
from tokmill.pipeline.paths import had_output


def run_command(command: Callable[[], str | None]) -> NoReturn:
    """Print a command's closing line, or its error without a traceback, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    show_logged_warnings()
    gc.freeze()  # what the imports made stays, so no collection need look at it
    try:
        if line := command():
            say(timed(line))
    except TokmillError as error:
        _fail(str(error), 1)
    except KeyboardInterrupt:
        _fail("interrupted; finished shards are kept, so run again to go on", 130)
    except MemoryError:
        _fail("out of memory; set TOKMILL_MEMORY or TOKMILL_WORKERS lower, and run again", 1)
    except OSError as error:
        _fail(_explained(error), 1)
    _exit(0)


def _explained(error: OSError) -> str:
    message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if error.errno == errno.EFBIG:
        return f"{message}; raise the limit (ulimit -f) or free some space, and run again to go on"
    if error.errno in NO_ROOM:
        return f"{message}; free some space there (make prune), and run again to go on"
    return message


def _fail(message: str, status: int) -> NoReturn:
    print(printable(f"error: {message}"), file=sys.stderr)
    if had_output():
        print(
            "  DVC removed this stage's output; dvc checkout brings the last good one back",
            file=sys.stderr,
        )
    _exit(status)


def _exit(status: int) -> NoReturn:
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
