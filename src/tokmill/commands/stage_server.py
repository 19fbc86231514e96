"""Import tokmill once for a whole `make`: one process checks params.yaml, and forks each stage.

A fork must do what `sh stages/run stages/NAME.py` would. So it serves only scripts that are as
`tokmill init` wrote them, and only while tokmill and the installed packages are as it loaded them.
Any other command is left to DVC's shell. `make` imports this before it starts that process, so
this file imports little.
"""

import os
import re
import runpy
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tokmill.commands import rehearsal
from tokmill.core.errors import TokmillError
from tokmill.core.work.process import Worker
from tokmill.pipeline.console import STARTED
from tokmill.pipeline.stages import label_of

SCRIPTS = Path("stages")
PIN = "sh stages/run stages/pin.py"
COMMAND = re.compile(r"sh stages/run (stages/\w+\.py(?: [\w-]+)?)", re.ASCII)
FORKS = sys.platform == "linux"  # macOS's system libraries do not survive a fork


class StageServer:
    """Its processes end with this one, however that ends."""

    def __init__(self) -> None:
        self._worker = Worker()
        path = sys.path if sys.flags.safe_path else [str(SCRIPTS.resolve()), *sys.path[1:]]
        self._worker.start(_check, path)
        self._worker.start(_hash_code)  # while DVC reads its files
        self._is_hashing, self._has_pinned = True, False
        self._sections: list[str] = []
        self._helpers: list[Worker] = []

    def checked(self) -> str | None:
        """Where the results will be. None if params.yaml has a mistake, which has been printed."""
        try:
            results, self._sections = self._worker.result()
        except BrokenExecutor:
            return None
        return str(results)

    def pin(self) -> int:
        """Run pin without DVC, and return its exit status. DVC's call for it then does nothing."""
        env = {**os.environ, "DVC_STAGE": "pin", STARTED: str(time.monotonic())}
        if (status := self.run(PIN, env)) is None:
            status = subprocess.call(PIN.split(), env=env)
        self._has_pinned = True
        return status

    def run(self, command: str, env: dict[str, str], folder: str | None = None) -> int | None:
        """A stage's exit status; None if the shell has to run it."""
        found, stage = COMMAND.fullmatch(command), env.get("DVC_STAGE", "")
        if not (found and label_of(stage) and Path().samefile(folder or ".")):
            return None
        if command == PIN and self._has_pinned:
            return 0
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the stage's
        try:
            if self._is_hashing:
                self._is_hashing = False
                self._worker.result()
            if stage != "pin" and (sections := self._sections):
                self._sections = []
                self._helpers = rehearsal.start(self._worker.call(rehearsal.due, sections))
            return self._worker.call(_fork, found[1].split(), env, handler != signal.SIG_IGN)
        except BrokenExecutor:  # it was killed, and so this stage may not have run
            return None
        finally:
            signal.signal(signal.SIGINT, handler)


# The rest runs in the server.

_loaded: dict[str, tuple[int, ...]] = {}


def _stamps() -> dict[str, tuple[int, ...]]:
    """Of tokmill's files, and of the folders in which pip adds and removes packages."""
    from tokmill.core.cache import Stamp
    from tokmill.core.work.code import PACKAGE

    paths, stamps = sys.path[1:], dict[str, tuple[int, ...]]()
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = set(inner) - {"__pycache__"}
        paths += [f"{folder}/{name}" for name in names]
    for path in paths:
        with suppress(OSError):
            stamps[path] = Stamp.of(os.stat(path))  # noqa: PTH116
    return stamps


def _check(path: list[str]) -> tuple[str, list[str]]:
    """Where the results will be, and the sections that have entries."""
    from tokmill.commands.results import results
    from tokmill.pipeline.script import as_command

    sys.path[:] = path
    with as_command():
        _loaded.update(_stamps())
        from tokmill.pipeline.pin import load_project

        project = load_project()
        return results(project), [section for section, entries in project if entries]


def _hash_code() -> None:
    """What is learned about tokmill's files serves pin, and every stage that saves its work."""
    from tokmill.core.work.code import code_hash
    from tokmill.pipeline.paths import PROJECT_TEMPLATE

    with suppress(TokmillError, OSError):  # pin meets it again, and says it
        for script in (PROJECT_TEMPLATE / SCRIPTS).glob("*.py"):
            code_hash(script)


def _is_as_copied(path: Path) -> bool:
    from tokmill.pipeline.paths import PROJECT_TEMPLATE

    with suppress(OSError):
        return path.read_bytes() == (PROJECT_TEMPLATE / path).read_bytes()
    return False


def _fork(arguments: list[str], env: dict[str, str], interruptible: bool) -> int | None:
    scripts = SCRIPTS / "run", Path(arguments[0])
    if not (FORKS and all(map(_is_as_copied, scripts)) and _stamps() == _loaded):
        return None
    if not (child := os.fork()):
        _stage(arguments, env, interruptible)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _stage(arguments: list[str], env: dict[str, str], interruptible: bool) -> NoReturn:
    from tokmill.pipeline.script import exit_now

    try:
        if interruptible:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # the server's own input never ends
        os.environ.clear()
        os.environ.update(env)
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")  # which ends the process
    except KeyboardInterrupt:
        exit_now(130)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        exit_now(1)
