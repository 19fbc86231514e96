"""Earlier releases, as peers."""

import subprocess

from benchmarks.bench import ROOT
from benchmarks.runner import run

COMMITS = {"0.2": "d7ee984"}


def released(bench, version="0.2"):
    """A checkout of a release, with its own `.venv/` and `stages/`. It is built once."""
    folder = bench.folder / f"release-{version}"
    if not (folder / ".venv/installed").exists():
        folder.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMITS[version]], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        run(["make", "setup"], folder)
    return folder
