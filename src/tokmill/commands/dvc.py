"""Run DVC."""

import subprocess
import sys
from pathlib import Path


def dvc(*arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> bool:
    """Whether it succeeded. DVC itself is quiet; the stages still say what they make."""
    command = [sys.executable, "-m", "dvc", arguments[0], "--quiet", *arguments[1:]]
    return subprocess.run(command, cwd=cwd, env=env).returncode == 0
