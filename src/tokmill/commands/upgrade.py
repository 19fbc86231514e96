"""tokmill upgrade: bring a project's copied files up to the installed version.

upgrade.json lists the hash of each such version. A project's file that has one of them is ours
to replace; any other has been edited.
"""

import json
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, files_under, read_json, replacing
from tokmill.core.phrases import plural
from tokmill.pipeline.console import say, warn
from tokmill.pipeline.paths import PROJECT_TEMPLATE

KNOWN = Path(__file__).with_suffix(".json")


def template_files() -> list[str]:
    scripts = (
        name for name in files_under(PROJECT_TEMPLATE / "stages") if "__pycache__" not in name
    )
    return ["dvc.yaml", "Makefile", "params.schema.json", *(f"stages/{name}" for name in scripts)]


def version_of(path: Path) -> str:
    """git on Windows, or an editor, may change line ends, and that is no edit."""
    lines = path.read_bytes().decode("utf-8-sig", errors="replace").rstrip().splitlines()
    return digest(lines)[:16]


def known_versions() -> dict[str, list[str]]:
    """The hashes of each file's earlier versions, and of the installed one."""
    known: dict[str, list[str]] = read_json(KNOWN)
    for name in template_files():
        known[name] = list(
            dict.fromkeys([*known.get(name, ()), version_of(PROJECT_TEMPLATE / name)])
        )
    return known


if __name__ == "__main__":  # `make generated` runs this
    rows = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in known_versions().items())
    KNOWN.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def _check_environment() -> None:
    """The new scripts need the new library, and `make` runs them with the project's own Python."""
    python, ours = Path(".venv/bin/python3"), version("tokmill")
    if not python.exists():
        return
    ask = [str(python), "-c", "import importlib.metadata as m; print(m.version('tokmill'))"]
    theirs = subprocess.run(ask, capture_output=True, text=True).stdout.strip()
    if theirs and theirs != ours:
        advice = "install this version there"
        if Path(".venv").is_symlink():
            advice = f"run ln -sfn {shlex.quote(sys.prefix)} .venv"
        raise TokmillError(
            f"this is tokmill {ours}, but the project's .venv has {theirs}; "
            f"{advice}, and upgrade again"
        )


def upgrade() -> str:
    if not Path("params.yaml").is_file():
        raise TokmillError("there is no params.yaml here; go to the project's folder")
    _check_environment()
    known, written, edited = known_versions(), 0, 0
    for name in template_files():
        ours, theirs = PROJECT_TEMPLATE / name, Path(name)
        found = version_of(theirs) if theirs.exists() else None
        if found == version_of(ours):
            continue
        if found is None or found in known[name]:
            with replacing(theirs) as draft:
                draft.write_bytes(ours.read_bytes())
            say(f"upgrade: {'replaced' if found else 'added'} {name}")
            written += 1
        else:
            warn(
                f"{name} has been edited, and stays as it is; merge {ours} into it, "
                "or move it away and run tokmill upgrade again"
            )
            edited += 1
    left = f"; left {plural(edited, 'edited file')}" if edited else ""
    if not written:
        return f"upgrade: nothing to replace{left}" if edited else "upgrade: up to date"
    return f"upgrade: wrote {plural(written, 'file')}{left}; run make, and commit the changes"
