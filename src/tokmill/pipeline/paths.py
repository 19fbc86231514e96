"""Where a project keeps things, from its own folder."""

import os
from pathlib import Path

from tokmill.core.work.code import PACKAGE

DATA = Path("data")
PINS = DATA / "pins.json"
STORE = Path(".tokmill")  # saved work, locks and notes
# The files that `tokmill init` copies. A wheel carries them; a checkout is such a project itself.
PROJECT_TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def inputs_folder() -> Path:
    """Where a relative path in params.yaml starts. `make check` builds in another folder."""
    return Path(os.environ.get("TOKMILL_INPUTS_FROM", ""))
