"""Remember that DVC found every stage up to date, so that `make` need not even import it.

DVC stays the judge: its verdict is kept with a hash of all that it looked at, and holds only while
that is the same. We know what that is only for our own dvc.yaml, so with any other stage in the
project nothing is kept. What DVC cannot see is for pin, which runs all the same.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from tokmill.core.cache import Stamp, read_checked, write_checked
from tokmill.core.files import digest, file_hash
from tokmill.core.work.code import installed
from tokmill.pipeline.paths import DATA, PINS, PROJECT_TEMPLATE, STORE
from tokmill.pipeline.stages import FOLDERS

VERDICT = STORE / "up-to-date"
STAGE_FILE = "dvc.yaml"


def _stamp(path: str | Path) -> object:
    """It has all by which DVC knows a file again without reading it."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_ino, *Stamp.of(status)
    return None


def _state(configs: list[str], cache: str) -> str | None:
    """None if there may be other stages than ours. `configs` and `cache` are DVC's own paths."""
    patterns = [f"*{STAGE_FILE}", "*.dvc", "*.dvcignore", "*.gitignore"]
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    listed = os.fsdecode(subprocess.run(command, capture_output=True).stdout).split("\0")[:-1]
    is_ours = Path(STAGE_FILE).read_bytes() == (PROJECT_TEMPLATE / STAGE_FILE).read_bytes()
    if not is_ours or [name for name in listed if not name.endswith("ignore")] != [STAGE_FILE]:
        return None
    read = [*map(Path, [*listed, *configs, "params.yaml", "dvc.lock", ".dvcignore"]), PINS]
    stamped = [*map(str, Path(cache).glob("??"))]  # such a folder changes when it loses a file
    for top in FOLDERS:
        for folder, _, names in os.walk(DATA / top, followlinks=True):
            stamped += [folder, *(f"{folder}/{name}" for name in names)]
    return digest(
        {str(path): file_hash(path) for path in read if path.exists()},
        {path: _stamp(path) for path in stamped},
        {name: value for name, value in os.environ.items() if name.startswith(("DVC_", "XDG_"))},
        [str(Path.cwd()), installed("dvc")],
    )


def still_up_to_date() -> bool:
    with suppress(OSError):
        if verdict := read_checked(VERDICT):
            state, *places = json.loads(verdict)
            return bool(state == _state(*places))
    return False


def keep_verdict() -> None:
    """After `dvc repro`. It asks once more, since a file may have changed while that ran."""
    from dvc.repo import Repo

    with suppress(Exception), Repo() as repo:  # without a verdict, the next `make` asks DVC
        places = [*repo.config.files.values()], repo.cache.local.path
        if (state := _state(*places)) and repo.status() == {"pin": ["always changed"]}:
            write_checked(VERDICT, json.dumps([state, *places]).encode())
