"""What `make` does: check params.yaml, whose mistakes DVC words badly, and then `dvc repro`.

Unless it is given --verbose, it shows a line for each stage that runs, and all warnings and errors.
"""

import gc
import io
import logging
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout

from tokmill.pipeline.console import STARTED, TIME_WIDTH
from tokmill.pipeline.stages import label_of

EXPLAINED = ("exited with 1", "exited with 130")  # a stage that ends so has said why


class _Briefly(logging.Filter):
    """Stands before DVC's log."""

    def __init__(self) -> None:
        super().__init__()
        self.stage, self.changed, self._out = "", False, sys.stdout

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if message.startswith("Running stage '"):
            self._begin(message)
            os.environ.pop(STARTED, None)
            if label_of(self.stage):  # its closing line then says its time
                os.environ[STARTED] = str(time.monotonic())
            else:
                self._say("", f"{self.stage}: running")
        elif message.startswith("Stage '") and "is cached" in message:
            self._begin(message)
            self._say("cached", f"{label_of(self.stage) or self.stage}: taken from DVC's cache")
        cause = record.exc_info and record.exc_info[1] and record.exc_info[1].__cause__
        is_explained = label_of(self.stage) and str(cause).endswith(EXPLAINED)
        return record.levelno >= logging.WARNING and not is_explained

    def _begin(self, message: str) -> None:
        self.stage = message.split("'")[1]
        self.changed |= self.stage != "pin"

    def _say(self, time: str, line: str) -> None:
        print(f"{time:>{TIME_WIDTH}}  {line}", file=self._out, flush=True)


def build(verbose: bool) -> int:
    """Returns the exit status. The check runs while DVC is imported, since both take a while."""
    start = time.monotonic()
    gc.set_threshold(200_000)  # as in the stages
    command = [sys.executable, "-m", "tokmill.commands.results"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as check:
        import dvc.repo
        import dvc.scm  # noqa: F401
        from dvc.cli import main

        results, _ = check.communicate()
    if check.returncode:
        return check.returncode
    gc.freeze()
    ending = "Done"
    if verbose:
        status = main(["repro"])
    else:
        briefly = _Briefly()
        for handler in logging.getLogger("dvc").handlers:  # a record passes just one of them
            handler.addFilter(briefly)
        with redirect_stdout(io.StringIO()):
            status = main(["repro"])
        ending = ending if briefly.changed else "Already up to date"
    if not status:
        print(f"{ending} ({time.monotonic() - start:.1f} s). {results}", end="")
    return int(status)


if __name__ == "__main__":
    try:
        sys.exit(build("--verbose" in sys.argv))
    except KeyboardInterrupt:
        sys.exit(130)
