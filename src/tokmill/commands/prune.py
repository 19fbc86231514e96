"""make prune: remove the outputs, saved work and locked stages that params.yaml no longer names."""

import shutil
from pathlib import Path

from tokmill.core.files import files_under, locked, read_json
from tokmill.core.phrases import plural, size
from tokmill.core.work.manifest import MANIFEST
from tokmill.core.work.saved import SCRATCH
from tokmill.pipeline.console import say, wait_for
from tokmill.pipeline.dvc_cache import LOCK, locked_stages
from tokmill.pipeline.paths import DATA, STORE
from tokmill.pipeline.project import Project
from tokmill.pipeline.stages import FOLDERS, STAGES, label_of


def _is_ours(folder: Path) -> bool:
    """A user may keep folders of their own in data/."""
    if folder.name.startswith(".") and folder.suffix == ".draft":
        return True
    try:
        manifest = read_json(folder / MANIFEST)
    except (OSError, ValueError):
        return False
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        return False
    return (
        manifest.get("artifact") == f"{folder.parent.name}/{folder.name}"
        or folder.parent.name == "release"
    )


def _remove(path: Path) -> int:
    """Returns the bytes that this frees: none for a file that has another name."""
    statuses = [each.stat() for each in (files_under(path).values() if path.is_dir() else [path])]
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
    return sum(status.st_size for status in statuses if status.st_nlink == 1)


def _unlock(project: Project) -> int:
    """Take our stages that have no entry any more out of dvc.lock. Returns how many."""
    from dvc.utils.serialize import modify_yaml

    named = {f"{each.name}@{name}" for each in STAGES for name in getattr(project, each.section)}
    stages = locked_stages(Path()) if LOCK.exists() else {}
    stale = [name for name in stages if label_of(name) not in (None, "pin") and name not in named]
    if stale:
        with modify_yaml(LOCK) as lock:
            for name in stale:
                del lock["stages"][name]
    return len(stale)


def prune(project: Project) -> str:
    named, freed, outputs, tasks = set(project.artifacts), 0, 0, 0
    with locked(STORE / "locks" / "store", on_wait=lambda: wait_for("prune", "running stages")):
        for folder in sorted(each for kind in FOLDERS for each in (DATA / kind).glob("*")):
            if folder.relative_to(DATA).as_posix() not in named and _is_ours(folder):
                say(f"prune: removing {folder}")
                freed, outputs = freed + _remove(folder), outputs + 1
        if stale := _unlock(project):
            say(f"prune: removing {plural(stale, 'stage')} from {LOCK}")
        if (STORE / SCRATCH).exists():
            freed += _remove(STORE / SCRATCH)
        used: set[str] = set()
        for label, path in files_under(STORE / "uses").items():
            if label in named:
                used.update(path.read_text(errors="replace").split())
            else:
                path.unlink()
        for entry in sorted((STORE / "work").glob("*/*")):
            if entry.suffix == ".lock" or f"{entry.parent.name}/{entry.stem}" not in used:
                freed, tasks = freed + _remove(entry), tasks + (entry.suffix != ".lock")
    return (
        f"prune: removed {plural(outputs, 'output')} and {plural(tasks, 'saved task')}, freeing "
        f"{size(freed)}; dvc gc --workspace would drop old outputs from DVC's cache too"
    )
