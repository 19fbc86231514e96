"""A shim for the stage scripts of release 0.1: see pipeline/count.py."""

from tokmill.core.manifest import Artifact
from tokmill.core.records import Json
from tokmill.pipeline.count import default_rules


def read_base(base: Artifact[None], name: str) -> Json:
    return default_rules("extend", name, base.folder)._asdict()
