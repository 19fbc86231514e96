"""make plan: what `make` would run, and why. It builds nothing, and changes no output or pin."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.phrases import plural, some
from tokmill.core.records import Json
from tokmill.pipeline.console import warn
from tokmill.pipeline.dvc_cache import edited_outputs
from tokmill.pipeline.paths import PINS
from tokmill.pipeline.pin import current_pins
from tokmill.pipeline.project import Project
from tokmill.pipeline.tracking import untracked

PINNED = {  # by the section of the pins: what has changed if one of them has
    "code": "its code or a package has changed",
    "corpora": "a source's files have changed",
    "filters": "the filter's file has changed",
    "like": "the tokenizer that it is like has changed",
    "pretrained": "the tokenizer's files have changed",
    "tokenizers": "the chat template has changed",
    "weights": "the model's weights have changed",
}
UNSET: Any = object()


def differences(place: str, old: Any, new: Any) -> Iterator[str]:
    """
    >>> [*differences("m", {"size": 1, "words": [{}]}, {"size": 2, "words": [{"split": "a"}]})]
    ['m.size: 1 -> 2', 'm.words[0].split: not set -> "a"']
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from differences(f"{place}.{key}", old.get(key, UNSET), new.get(key, UNSET))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(f"{place}[{index}]", *pair)
    elif old != new:
        yield f"{place}: {_shown(old)} -> {_shown(new)}"


def _shown(value: Any) -> str:
    text = "not set" if value is UNSET else json.dumps(value, ensure_ascii=False)
    if isinstance(value, list) and len(text) > 40:
        return plural(len(value), "item")
    return text if len(text) <= 40 else f"{text[:37]}..."


def _own_reasons(stage: Any, pins: Json, edited: list[Path], coming: set[str]) -> list[str]:
    """Those that hold whatever the stages before it do. `coming` has what those may write."""
    if stage.always_changed:
        return ["dvc.yaml says that it always runs"]
    if not all(out.hash_info for out in stage.outs):
        return ["it has not been built yet"]
    settings, others = list[str](), []
    for dep in stage.deps:
        if dep.hash_name != "params":
            is_coming = any(Path(each).is_relative_to(dep.def_path) for each in coming)
            if not is_coming and dep.status():
                others.append(f"{dep} has changed")
            continue
        locked = dep.hash_info.value or {}
        if Path(str(dep)) != PINS:
            for key, value in dep.read_params().items():
                settings += differences(key, locked.get(key, UNSET), value)
            continue
        for key in dep.params:
            section, _, name = key.partition(".")
            old, new = locked.get(key), pins[section].get(name)
            if old != new and (section == "code" or not settings):
                others.append(PINNED[section])
    for out in stage.outs:
        if out.status() or any(each.is_relative_to(str(out)) for each in edited):
            others.append(f"{out} is missing, or was changed")
    if stage.changed_stage():
        others.append("its entry in dvc.yaml has changed")
    return settings + others


def plan(project: Project) -> str:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.repo.reproduce import plan_repro

    for message in untracked(project):
        warn(message)
    pins, edited = current_pins(project), [path for path, _, _ in edited_outputs()]
    rows, coming, sure = {}, set[str](), 0
    try:
        with Repo() as repo, repo.lock:
            for stage in plan_repro(graph := repo.index.graph):
                if stage.addressing == "pin" or stage.frozen:
                    continue
                before = [each.addressing for each in graph.successors(stage)]
                if reasons := _own_reasons(stage, pins, edited, coming):
                    rows[stage.addressing], sure = some(reasons, 3), sure + 1
                elif before := sorted(each for each in before if each in rows):
                    which = f"any of {some(before, 3)}" if len(before) > 1 else before[0]
                    rows[stage.addressing] = f"if {which} gives other bytes"
                else:
                    continue
                coming.update(map(str, stage.outs))
    except DvcException as error:
        raise TokmillError(f"plan: DVC cannot read the project: {first_line(error)}") from None
    if not rows:
        return "Everything is up to date: make would build nothing."
    width, later = max(map(len, rows)), len(rows) - sure
    lines = "".join(f"\n  {name:{width}}  {why}" for name, why in rows.items())
    return (
        f"make would run {plural(sure, 'stage')}{f', and perhaps {later:,} more' if later else ''}:"
        f"{lines}\nA stage that has run with the same inputs before is taken from DVC's cache."
    )
