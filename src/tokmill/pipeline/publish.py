"""publish: the release folder, built offline. Only `tokmill publish` uploads it."""

from pathlib import Path

from tokmill.core.phrases import plural, size
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params
from tokmill.pipeline.script import run_stage
from tokmill.release.folder import write_release
from tokmill.release.listing import open_publishable
from tokmill.release.settings import Publish

__all__ = ["Params", "Publish", "build_release", "output", "run_stage"]


def build_release(artifact_folder: Path, settings: Publish, out: Output) -> str:
    release = write_release(out.folder, open_publishable(artifact_folder, settings), settings)
    length = sum(each.size for each in release.files.values())
    left_out = f"; no tiktoken file: {release.no_tiktoken}" if release.no_tiktoken else ""
    return (
        f"{out.label}: {plural(len(release.files) + 2, 'file')} ({size(length)}) for "
        f"{settings.repo}, not uploaded{left_out}"
    )
