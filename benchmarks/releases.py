"""Earlier releases, as peers."""

import filecmp
import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.runner import Entry, run

COMMITS = {"0.2": "d7ee984"}


def released(bench, version="0.2"):
    """A checkout of a release, with its own `.venv/` and `stages/`. It is built once."""
    folder = bench.folder / f"release-{version}"
    if not (folder / ".venv/installed").exists():
        folder.mkdir(exist_ok=True)
        archive = subprocess.check_output(
            ["git", "archive", COMMITS[version]], cwd=Path(__file__).parents[1]
        )
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        run(["make", "setup"], folder)
    return folder


def by_release(bench, name, inputs, steps, output):
    """Release 0.2 runs the `steps`, from copies of our `inputs`. It must give our `output`."""
    home, project = released(bench), bench.folder / "with-0.2"
    project.mkdir(exist_ok=True)
    shutil.copy(bench.folder / "params.yaml", project)

    def prepare():
        shutil.rmtree(project / ".tokmill", ignore_errors=True)
        shutil.rmtree(project / "data", ignore_errors=True)
        for each in inputs:
            shutil.copytree(bench.folder / "data" / each, project / "data" / each)
        os.sync()

    def compare():
        if not filecmp.cmp(*(each / "data" / output for each in (bench.folder, project)), False):
            raise SystemExit(f"{output}: release 0.2 wrote another")
        return "the same model"

    python = "env", "-C", project, home / ".venv/bin/python"
    commands = [[*python, home / f"stages/{x}.py", entry] for x, entry in map(str.split, steps)]
    return Entry(name, commands, prepare, compare)
