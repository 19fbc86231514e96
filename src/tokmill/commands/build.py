"""What `make` does: check params.yaml, whose mistakes DVC words badly, and then `dvc repro`.

Unless it is given --verbose, it shows a line for each stage that runs, and all warnings and errors.
While DVC's last verdict holds (unchanged.py), it runs only pin.
"""

import gc
import io
import logging
import os
import sys
import time
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from importlib import import_module
from typing import Any

from tokmill.commands.stage_server import StageServer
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


def _hook_into_dvc(server: StageServer) -> None:
    """Have DVC fork our stages, and parse params.yaml once and not ten times for each.

    This rests on private parts of DVC. Where they are missing, it works in its usual way.
    """
    from dvc.stage.exceptions import StageCmdFailedError

    def run(executable: str, command: str, **options: Any) -> None:
        if (status := server.run(command, options.get("env", {}), options.get("cwd"))) is None:
            usual["_run"](executable, command, **options)
        elif status:
            raise StageCmdFailedError(command, status)

    def parse(text: str, path: str, typ: str = "safe") -> Any:
        if typ != "safe":
            return usual["parse_yaml"](text, path, typ)
        if text not in parsed:
            parsed[text] = usual["parse_yaml"](text, path)
        return deepcopy(parsed[text])

    usual, parsed = dict[str, Any](), dict[str, Any]()
    for module, name, ours in (
        ("stage.run", "_run", run),
        ("utils.serialize._yaml", "parse_yaml", parse),
        ("utils.strictyaml", "parse_yaml", parse),
    ):
        with suppress(ImportError, AttributeError):
            usual.setdefault(name, getattr(home := import_module(f"dvc.{module}"), name))
            setattr(home, name, ours)


def _repro(verbose: bool) -> tuple[int, bool]:
    """DVC's exit status, and whether it may have built something."""
    from dvc.cli import main

    gc.freeze()
    if verbose:
        return main(["repro"]), True
    briefly = _Briefly()
    for handler in logging.getLogger("dvc").handlers:  # a record passes just one of them
        handler.addFilter(briefly)
    with redirect_stdout(io.StringIO()):
        return main(["repro"]), briefly.changed


def build(verbose: bool) -> int:
    """Returns the exit status. The check runs while DVC is imported, since both take a while."""
    start = time.monotonic()
    gc.set_threshold(200_000)  # as in the stages
    server = StageServer()
    from tokmill.commands.unchanged import keep_verdict, still_up_to_date

    if not (only_pin := not verbose and still_up_to_date()):
        for name in ("dvc.repo", "dvc.scm", "dvc.cli.parser", "networkx"):  # what repro needs
            with suppress(ImportError):
                import_module(name)
    if (results := server.checked()) is None:
        return 1
    status, changed = (server.pin() if only_pin else 0), False
    if not (status or (only_pin and still_up_to_date())):
        _hook_into_dvc(server)
        status, changed = _repro(verbose)
        if not status:
            keep_verdict()
    if not status:
        ending = "Done" if changed else "Already up to date"
        print(f"{ending} ({time.monotonic() - start:.1f} s). {results}")
    return status


if __name__ == "__main__":
    try:
        status = build("--verbose" in sys.argv)
    except KeyboardInterrupt:
        status = 130
    from tokmill.pipeline.script import exit_now

    exit_now(status)
