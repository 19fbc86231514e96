"""The functions that the scripts of release 0.1 call in a way of their own."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from tokmill.core.records import Json
from tokmill.core.work.manifest import Artifact


def _folders(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_folders, value)]
    return value.folder if isinstance(value, Artifact) else value


def _given_artifacts(stage: str, name: str = "") -> Callable[..., Any]:
    """Those scripts open a stage's inputs themselves, where the stage now takes their folders."""

    def call(*arguments: Any) -> Any:
        function = getattr(import_module(f"tokmill.pipeline.{stage}"), name or stage)
        return function(*map(_folders, arguments))

    return call


clean = _given_artifacts("clean")
count = _given_artifacts("count")
train_bpe = _given_artifacts("train_bpe")
train_wordpiece = _given_artifacts("train_wordpiece")
extend_bpe = _given_artifacts("extend_bpe")
post_configure = _given_artifacts("post_configure")
evaluate = _given_artifacts("evaluate")
chunk = _given_artifacts("chunk")
build_release = _given_artifacts("publish", "build_release")


def read_base(base: Artifact[None], name: str) -> Json:
    from tokmill.pipeline.count import default_rules

    return default_rules("extend", name, base.folder)._asdict()
