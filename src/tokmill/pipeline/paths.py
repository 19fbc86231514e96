"""Where a project keeps things, and what a stage reads there when DVC runs it."""

import os
from collections.abc import Callable
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.files import read_json
from tokmill.core.records import Json
from tokmill.core.work.code import PACKAGE

DATA = Path("data")
PINS = DATA / "pins.json"
STORE = Path(".tokmill")  # saved work, locks and notes
# The files that `tokmill init` copies. A wheel carries them; a checkout is such a project itself.
PROJECT_TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def inputs_folder() -> Path:
    """Where a relative path in params.yaml starts. `make check` builds in another folder."""
    return Path(os.environ.get("TOKMILL_INPUTS_FROM", ""))


def read_pins() -> Json:
    try:
        pins: Json = read_json(PINS)
    except FileNotFoundError:
        return {}
    except ValueError:
        raise TokmillError(
            f"{PINS}: not valid JSON; restore it with git checkout, or delete it"
        ) from None
    return pins


def check_pin(
    what: Callable[[], object], found: str | None, pinned: Callable[[Json], object]
) -> None:
    """DVC files a stage's output under its pins, so it must be made from just what they name.

    `found` is the hash of an input as it was read, `what` gives its name, and `pinned` picks its
    pin from all of them.
    """
    if "DVC_STAGE" not in os.environ or found is None:
        return
    try:
        expected = pinned(read_pins())
    except LookupError:
        expected = None
    if found != expected:
        raise TokmillError(
            f"{what()}: changed since the stage pin ran, so nothing is saved; "
            "wait until it is whole, and run make again"
        )


def had_output() -> bool:
    """Whether DVC is running a stage that has been built before. It deletes the output first."""
    stage, lock = os.environ.get("DVC_STAGE", "pin"), Path("dvc.lock")
    return stage != "pin" and lock.is_file() and f"\n  {stage}:".encode() in lock.read_bytes()
