"""make check: build everything from nothing in a scratch folder, and compare with dvc.lock."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.files import file_hash, files_under
from tokmill.core.phrases import plural, some
from tokmill.core.records import Json
from tokmill.core.work.manifest import open_artifact
from tokmill.fetch.readers.bytecode import PYTHON
from tokmill.pipeline.console import say
from tokmill.pipeline.dvc_cache import locked_outputs, locked_stages
from tokmill.pipeline.paths import PINS
from tokmill.pipeline.project import load_project
from tokmill.pipeline.script import users_environment


def dvc(*arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> bool:
    """Whether it succeeded. DVC itself is quiet; the stages still say what they make."""
    command = [sys.executable, "-m", "dvc", arguments[0], "--quiet", *arguments[1:]]
    return subprocess.run(command, cwd=cwd, env=users_environment() | (env or {})).returncode == 0


def _locked_pythons(stages: Json) -> set[str]:
    """The Python versions that made the locked bytecode."""
    pins = (stage.get("params", {}).get(str(PINS), {}) for stage in stages.values())
    sources = (
        each
        for pinned in pins
        for key, value in pinned.items()
        if key.startswith("corpora.")
        for each in value
    )
    return {each["python"] for each in sources if "python" in each}


def _holds_bytecode(path: Path) -> bool:
    manifest = open_artifact(path if path.is_dir() else path.parent).manifest
    return any(source.python for source in manifest.sources)


def _differences(one: Path, other: Path) -> list[str]:
    def hashes(path: Path) -> dict[str, str]:
        files = files_under(path) if path.is_dir() else {path.name: path}
        return {name: file_hash(file) for name, file in files.items()}

    return sorted({name for name, _ in hashes(one).items() ^ hashes(other).items()})


def _rebuild(scratch: Path) -> None:
    shutil.copytree("stages", scratch / "stages")
    for name in ("dvc.yaml", "params.yaml", ".dvcignore", str(PINS)):
        if Path(name).exists():
            (scratch / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(name, scratch / name)
    (scratch / ".venv").symlink_to(sys.prefix)
    (scratch / ".dvc").mkdir()
    settings = (
        "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n[cache]\ntype = "
        "hardlink,reflink,copy\n"
    )
    (scratch / ".dvc/config").write_text(settings)
    env = {
        "TOKMILL_INPUTS_FROM": str(Path.cwd()),
        "DVC_SITE_CACHE_DIR": str(scratch / ".dvc/site"),
    }
    if not dvc("repro", cwd=scratch, env=env):
        raise TokmillError("check: the rebuild failed, as shown above; mend that first")


def check() -> str:
    load_project()
    if not Path("dvc.lock").exists():
        raise TokmillError("check: there is no dvc.lock to compare with; run make first")
    stages = locked_stages(Path())
    locked, other_pythons = locked_outputs(stages), _locked_pythons(stages) - {PYTHON}
    problems, skipped = [], []
    with tempfile.TemporaryDirectory(prefix="tokmill-check-") as name:
        _rebuild(scratch := Path(name))
        rebuilt = locked_outputs(locked_stages(scratch))
        for path, content in sorted(rebuilt.items()):
            changed = _differences(Path(path), scratch / path) if Path(path).exists() else []
            files = f" ({some(changed, 4)})" if changed else ""
            if path not in locked:
                problems.append(f"{path}: not in dvc.lock")
            elif other_pythons and _holds_bytecode(scratch / path):
                skipped.append(path)
            elif content != locked[path]:
                problems.append(f"{path}: the rebuild differs from dvc.lock{files}")
            elif changed:
                problems.append(f"{path}: the copy here differs from dvc.lock{files}")
    if skipped:
        say(
            "check: not comparable, since their bytecode is from Python "
            f"{', '.join(sorted(other_pythons))} "
            f"and this is {PYTHON}: {', '.join(skipped)}"
        )
    if problems:
        advice = "run make, which mends the copies here; commit dvc.lock if its change is meant"
        raise TokmillError(
            "\n  ".join(
                [
                    f"check: {len(problems):,} of {len(rebuilt):,} artifacts differ",
                    *problems,
                    advice,
                ]
            )
        )
    return (
        f"check: {plural(len(rebuilt) - len(skipped), 'artifact')} rebuilt from nothing, and all "
        "match dvc.lock"
    )
