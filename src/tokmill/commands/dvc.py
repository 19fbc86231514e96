"""Run DVC, and read its lock file."""

import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tokmill.core.records import Json


def dvc(*arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> bool:
    """Whether it succeeded. DVC itself is quiet; the stages still say what they make."""
    command = [sys.executable, "-m", "dvc", arguments[0], "--quiet", *arguments[1:]]
    return subprocess.run(command, cwd=cwd, env=env).returncode == 0


def locked_stages(folder: Path) -> Json:
    """Every value is a string, since a hash may look like a number."""
    stages: Json = YAML(typ="base").load((folder / "dvc.lock").read_bytes()).get("stages", {})
    return stages
