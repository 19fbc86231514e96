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

from tokmill.core.errors import TokmillError
from tokmill.core.phrases import printable
from tokmill.pipeline.console import say
from tokmill.pipeline.params import Params


def run_command(command: Callable[[], str | None]) -> NoReturn:
    """Print a command's closing line, or its error without a traceback, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.freeze()  # what the imports made stays, so no collection need look at it
    try:
        if line := command():
            say(line)
    except TokmillError as error:
        _fail(str(error), 1)
    except KeyboardInterrupt:
        _fail("interrupted; finished shards are kept, so run again to go on", 130)
    except MemoryError:
        _fail("out of memory; set TOKMILL_MEMORY or TOKMILL_WORKERS lower, and run again", 1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "; free some space (make prune), and run again to go on" if full else ""
        _fail(f"{error.filename or 'a file'}: {error.strerror or error}{advice}", 1)
    _exit(0)


def _fail(message: str, status: int) -> NoReturn:
    print(printable(f"error: {message}"), file=sys.stderr)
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
