"""Saved work: each task's files, kept under a hash of its code and its arguments.

    STORE/work/TASK/KEY/         a finished task: its files, and done.json
    STORE/work/TASK/KEY.part/    one that is running or was interrupted
    STORE/uses/KIND/NAME         the entries that an artifact's last run asked for
    STORE/scratch/KIND/NAME/     a store for tasks whose files do not outlast the run

DVC deletes a stage's outputs before it runs the stage. The saved work stays, so a run that was
killed, or that has one more input file, redoes only the tasks whose keys are new.

A task is a function of a folder to write to and of its arguments, and returns a dataclass.
Its return annotation says how to read that back.
"""

import inspect
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import (
    Fingerprint,
    digest,
    files_under,
    fingerprint,
    locked,
    read_json,
    write_json,
    write_text,
    writing_to,
)
from tokmill.core.progress import Progress, silent
from tokmill.core.records import Json, deep_stack, from_json, to_json
from tokmill.core.work.code import code_hash
from tokmill.core.work.keys import Keys, Stored
from tokmill.core.work.tasks import in_threads, run_tasks

DONE, SCRATCH = "done.json", "scratch"

R = TypeVar("R")
Task = Callable[..., R]
Calls = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Saved(Generic[R]):
    """A finished task."""

    folder: Path
    result: R
    files: dict[str, Fingerprint]

    def stored(self, name: str | None = None) -> Stored:
        """One of its files, or else its folder, as an argument for a later task."""
        if name is None:
            return Stored(self.folder, digest(self.files))
        return Stored(self.folder / name, self.files[name].hash)


class _Done(NamedTuple):
    result: Json
    files: dict[str, Fingerprint]


class Work:
    """Runs the tasks for one artifact, such as `clean/web`."""

    def __init__(self, label: str, store: Path, progress: Progress = silent) -> None:
        self.label, self.store, self.progress = label, store.absolute(), progress
        self._shared = self.store  # what a cluster must see
        self._used: dict[str, None] = {}
        self._reused: dict[str, list[bool]] = {}

    def run(
        self,
        task: Task[R],
        calls: Sequence[tuple[Any, ...]],
        *,
        holds_gil: bool | Callable[[], bool] = False,
        resumes: bool = False,
        prepare: Callable[[Calls], AbstractContextManager[Calls]] = nullcontext,
    ) -> list[Saved[R]]:
        """The saved work of each call. A task that `resumes` finds an interrupted try's files.

        If it takes time to tell whether it `holds_gil`, a function is asked only if there is work.
        `prepare` gets the calls that are not done, and gives others for the same results.
        """
        kind = get_type_hints(task)["return"]
        code, keys = code_hash(Path(inspect.getfile(task))), Keys()
        names = [f"{task.__name__}/{digest(code, keys.of(call))}" for call in calls]
        self._used |= dict.fromkeys(names)
        write_text(self.store / "uses" / self.label, "".join(f"{name}\n" for name in self._used))

        folders = [self.store / "work" / name for name in names]
        done = {
            key: each for key, each in zip(folders, in_threads(_load, folders), strict=True) if each
        }
        self._reused.setdefault(task.__name__, []).extend(folder in done for folder in folders)
        missing = {key: call for key, call in zip(folders, calls, strict=True) if key not in done}
        with prepare([*missing.values()]) as ready:
            results = run_tasks(
                perform,
                [(task, *each, resumes) for each in zip(missing, ready, strict=True)],
                label=task.__name__.replace("_", " "),
                shared=self._shared,
                holds_gil=bool(missing) and (holds_gil() if callable(holds_gil) else holds_gil),
                progress=self.progress,
            )
        done |= zip(missing, results, strict=True)
        return [
            Saved(each, from_json(kind, done[each].result), done[each].files) for each in folders
        ]

    @contextmanager
    def scratch(self) -> Iterator["Work"]:
        """For tasks whose files are needed only meanwhile. A stopped run leaves them."""
        work = Work(self.label, self.store / SCRATCH / self.label, self.progress)
        work._shared = self._shared
        yield work
        shutil.rmtree(work.store, ignore_errors=True)

    def reused(self, task: Task[Any]) -> list[bool]:
        """For each call of a task so far, whether its work was there already."""
        return self._reused.get(task.__name__, [])


def perform(task: Task[Any], folder: Path, arguments: tuple[Any, ...], resumes: bool) -> _Done:
    """Run one task. Safe to run twice, even at once: the second finds the work of the first."""
    with locked(folder.with_suffix(".lock")):
        if done := _load(folder):
            return done
        part = folder.with_suffix(".part")
        shutil.rmtree(folder, ignore_errors=True)
        if not resumes:
            shutil.rmtree(part, ignore_errors=True)
        part.mkdir(exist_ok=True)
        for leftover in (*part.glob(".*"), *part.glob(DONE)):
            leftover.unlink()
        try:
            with writing_to(part), deep_stack():
                result = to_json(task(part, *arguments))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
                raise
            raise TokmillError(
                f"the tokenizers library gave up ({first_line(error)}); if the split's regex "
                "has a repeat inside a repeat, simplify it"
            ) from None
        files = {name: fingerprint(path) for name, path in files_under(part).items()}
        # Through JSON, so that it is as a later run will find it.
        record = json.loads(json.dumps({"result": result, "files": to_json(files)}))
        write_json(part / DONE, record | {"check": digest(record)})
        part.rename(folder)
        return _Done(record["result"], files)


def _load(folder: Path) -> _Done | None:
    """A finished task, unless anything in it was lost or changed, as through an artifact's link.

    Sizes and times would not do: after a power loss, a file can have both and hold only zeros.
    """
    try:
        done = dict(read_json(folder / DONE))
        if done.pop("check", None) != digest(done):
            return None
        files = {name: Fingerprint(**each) for name, each in done["files"].items()}
        whole = all(fingerprint(folder / name) == each for name, each in files.items())
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return _Done(done["result"], files) if whole else None
