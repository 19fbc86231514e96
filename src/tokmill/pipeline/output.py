"""An artifact in the making."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from tokmill.core.files import Fingerprint, link, locked, replacing_folder
from tokmill.core.progress import Advance
from tokmill.core.records import Json
from tokmill.core.work.manifest import Artifact, Provenance, write_manifest
from tokmill.core.work.saved import Saved, Task, Work
from tokmill.pipeline import console
from tokmill.pipeline.paths import STORE


class Output:
    def __init__(self, folder: Path, label: str) -> None:
        self.folder = folder  # an empty draft, which takes the artifact's place when all went well
        self.label = label  # such as `clean/web`
        self.name = label.partition("/")[2]
        self.work = Work(label, STORE, self.progress)
        self.placed: dict[str, Fingerprint] = {}

    def progress(self, what: str, total: int) -> AbstractContextManager[Advance]:
        return console.progress(f"{self.label}: {what}", total)

    def warn(self, *messages: str) -> None:
        for message in messages:
            console.warn(f"{self.label}: {message}")

    def place(self, saved: Saved[Any], name: str, target: str) -> None:
        """Link a task's file into the artifact, under the name `target`."""
        link(saved.folder / name, self.folder / target)
        self.placed[target] = saved.files[name]

    def describe(
        self,
        settings: Json,
        figures: object,
        inputs: Iterable[Artifact[Any]] = (),
        sources: Iterable[Provenance] = (),
    ) -> None:
        """Write the manifest, once all other files are there."""
        write_manifest(
            self.folder,
            self.label,
            settings,
            figures,
            inputs=inputs,
            sources=sources,
            known=self.placed,
        )

    def reuse(self, *tasks: Task[Any]) -> str:
        """For a stage's closing line: how much of some tasks was there already."""
        reused = [each for task in tasks for each in self.work.reused(task)]
        return f"; reused {sum(reused):,} of {len(reused):,} shards" if any(reused) else ""


@contextmanager
def output(folder: Path) -> Iterator[Output]:
    """Build an artifact. The last good one stays in place until the new one is whole."""
    label, locks = f"{folder.parent.name}/{folder.name}", STORE / "locks"
    with (
        locked(locks / "store", shared=True, on_wait=lambda: console.wait_for(label, "make prune")),
        locked(locks / label, on_wait=lambda: console.wait_for(label, "another run")),
        replacing_folder(folder) as draft,
    ):
        yield Output(draft.absolute(), label)
