"""What every stage script does around its own few lines."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from tokmill.core.console import printable, say
from tokmill.core.errors import TokmillError
from tokmill.core.files import locked, replacing_folder
from tokmill.core.params import Params
from tokmill.core.work import STORE, Work

# No stage multiplies matrices, and NumPy's idle threads would spin on a core for 0.1 s.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class Output(NamedTuple):
    """An artifact in the making."""

    folder: Path  # an empty draft, which takes the artifact's place when all went well
    label: str  # such as `clean/web`
    work: Work

    @property
    def name(self) -> str:
        return self.label.partition("/")[2]


@contextmanager
def output(folder: Path) -> Iterator[Output]:
    """Build an artifact. The last good one stays in place until the new one is whole."""
    label = f"{folder.parent.name}/{folder.name}"
    with (
        locked(STORE / "locks" / "store", shared=True, waiting="waiting for make prune to end"),
        locked(STORE / "locks" / label, waiting=f"{label}: waiting for another run to end"),
        replacing_folder(folder) as draft,
    ):
        yield Output(draft.absolute(), label, Work(label))


def run_command(command: Callable[[], str | None]) -> NoReturn:
    """Print a command's closing line, or its error without a traceback, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.freeze()  # with these two, collections no longer take a tenth of a short stage's time
    gc.set_threshold(200_000)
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
