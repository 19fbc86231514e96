"""Saved work: each task's files, kept under a hash of all that shapes them.

    .tokmill/work/TASK/KEY/         a finished task: its files, and done.json
    .tokmill/work/TASK/KEY.part/    one that is running or was interrupted
    .tokmill/uses/KIND/NAME         the entries that an artifact's last run asked for

DVC deletes a stage's outputs before it runs the stage. The saved work stays, so a run that was
killed, or that has one more input file, redoes only the tasks whose keys are new.
"""

import inspect
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.core.code import code_hash
from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import (
    describe,
    digest,
    file_hash,
    files_under,
    link,
    locked,
    read_json,
    write_json,
    write_text,
)
from tokmill.core.manifest import Json
from tokmill.core.tasks import run_tasks

STORE = Path(".tokmill")
DONE = "done.json"

Task = Callable[..., Json]  # (folder to write to, *arguments) -> figures


class Job(NamedTuple):
    key: object  # JSON data: all that shapes the task's files, and no more
    arguments: tuple[Any, ...]


class Saved(NamedTuple):
    folder: Path
    result: Json
    files: dict[str, Json]  # size and hash, by name

    def place(self, name: str, target: Path) -> Json:
        """Link a file into an artifact, and return what the manifest says of it."""
        link(self.folder / name, target)
        return self.files[name]


class Work:
    """Runs the tasks for one artifact, such as `clean/web`."""

    def __init__(self, label: str, store: Path = STORE) -> None:
        self.label = label
        self.store = store.absolute()
        self._used: dict[str, None] = {}
        self._fresh: dict[str, list[bool]] = {}

    def run(
        self,
        task: Task,
        jobs: Sequence[Job],
        *,
        holds_gil: bool = False,
        resumes: bool = False,
    ) -> list[Saved]:
        """Each job's saved work. A task that `resumes` finds the files of an interrupted try."""
        code = code_hash(Path(inspect.getfile(task)))
        names = [f"{task.__name__}/{digest(code, job.key)}" for job in jobs]
        self._used |= dict.fromkeys(names)
        write_text(self.store / "uses" / self.label, "".join(f"{name}\n" for name in self._used))

        saved = {name: _load(self.store / "work" / name) for name in names}
        missing = {name: job for name, job in zip(names, jobs, strict=True) if not saved[name]}
        self._fresh.setdefault(task.__name__, []).extend(name in missing for name in names)
        calls = [
            (task, self.store / "work" / name, job.arguments, resumes)
            for name, job in missing.items()
        ]
        label = f"{self.label}: {task.__name__.replace('_', ' ')}"
        done = run_tasks(perform, calls, label=label, shared=self.store, holds_gil=holds_gil)
        saved |= zip(missing, done, strict=True)
        return [entry for name in names if (entry := saved[name])]

    def reuse(self, task: Task) -> str:
        """For a stage's closing line: how much of a task was already there."""
        fresh = self._fresh.get(task.__name__, [])
        return f"; reused {fresh.count(False):,} of {len(fresh):,} shards" if not all(fresh) else ""


def perform(task: Task, folder: Path, arguments: tuple[Any, ...], resumes: bool) -> Saved:
    """Run one task. Safe to run twice, even at once: the second finds the work of the first."""
    with locked(folder.with_suffix(".lock")):
        if saved := _load(folder):
            return saved
        part = folder.with_suffix(".part")
        shutil.rmtree(folder, ignore_errors=True)
        if not resumes:
            shutil.rmtree(part, ignore_errors=True)
        part.mkdir(exist_ok=True)
        for leftover in (*part.glob(".*"), *part.glob(DONE)):
            leftover.unlink()
        try:
            result = task(part, *arguments)
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
                raise
            raise TokmillError(
                f"the tokenizers library gave up ({first_line(error)}); if the split's regex "
                "has a repeat inside a repeat, simplify it"
            ) from None
        paths = files_under(part)
        files = {name: describe(path) for name, path in paths.items()}
        times = {name: path.stat().st_mtime_ns for name, path in paths.items()}
        write_json(part / DONE, {"result": result, "files": files, "times": times})
        part.rename(folder)
        return Saved(folder, read_json(folder / DONE)["result"], files)


def _load(folder: Path) -> Saved | None:
    """A finished task, unless a file was changed, as through its link in an artifact."""
    try:
        done = read_json(folder / DONE)
        for name, expected in done["files"].items():
            status = (folder / name).stat()
            untouched = (status.st_size, status.st_mtime_ns) == (
                expected["size"],
                done["times"][name],
            )
            if not untouched and file_hash(folder / name) != expected["hash"]:
                return None
    except (FileNotFoundError, ValueError):
        return None
    return Saved(folder, done["result"], done["files"])
