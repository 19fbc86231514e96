"""Whether a project's own dvc.yaml can track all that its params.yaml uses.

`tokmill init` copies dvc.yaml, so a project may hold an older one than this library's. DVC would
then pass over a new section in silence, and miss a change that reaches a stage through a new pin.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.pipeline.params import read_yaml
from tokmill.pipeline.paths import PINS, PROJECT_TEMPLATE
from tokmill.pipeline.project import Project
from tokmill.pipeline.stages import STAGES

DVC_FILE = Path("dvc.yaml")


class Pinned(NamedTuple):
    """A setting that names a file, whose hash must reach a stage through the pins."""

    stage: str
    pin: str
    setting: str
    is_used: Callable[[Any], object]  # given an entry of the stage's section


PINNED = (
    Pinned("fetch", "corpora.${key}", "sources", lambda entry: entry.sources),
    Pinned("clean", "filters.${key}", "clean.filter", lambda entry: entry.clean.filter),
    *(
        Pinned(f"count_{section}", "like.${key}", "like", lambda entry: entry.like)
        for section in ("bpe", "wordpiece", "unigram")
    ),
    Pinned("fetch_pretrained", "pretrained.${key}", "path", lambda entry: entry.path),
    Pinned(
        "post_configure", "tokenizers.${key}", "chat_template", lambda entry: entry.chat_template
    ),
    Pinned("publish", "weights.${key}", "weights", lambda entry: entry.weights),
)


def untracked(project: Project) -> list[str]:
    """A message for each section or setting that DVC would pass over."""
    if (
        not DVC_FILE.is_file()
        or DVC_FILE.read_bytes() == (PROJECT_TEMPLATE / DVC_FILE).read_bytes()
    ):
        return []
    try:
        defined = dict(read_yaml(DVC_FILE.read_bytes(), str(DVC_FILE))["stages"])
    except (TokmillError, KeyError, TypeError, ValueError):
        return []  # DVC says what is wrong with it
    found = []
    for stage in STAGES:
        entries = getattr(project, stage.section)
        if entries and stage.name not in defined:
            found.append(f"{stage.section}: {DVC_FILE} has no stage {stage.name} to build it")
            continue
        found += [
            f"{stage.section}.{name}.{row.setting}: {DVC_FILE} would miss a change to its files"
            for row in PINNED
            for name, entry in entries.items()
            if row.stage == stage.name
            and row.is_used(entry)
            and row.pin not in _pins_of(defined[stage.name])
        ]
    return [f"params.yaml: {each}; run tokmill upgrade" for each in found]


def _pins_of(stage: object) -> list[str]:
    match stage:
        case {"do": {"params": [*tracked]}}:
            files = [each for each in tracked if isinstance(each, dict)]
            return [pin for each in files for pin in each.get(str(PINS)) or ()]
    return []
