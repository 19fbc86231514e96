"""manifest.json: what an artifact holds, and the sources and settings that made it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.core.files import describe, digest, files_under, read_json, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

Json = dict[str, Any]


class Artifact(NamedTuple):
    """A stage's output folder."""

    folder: Path
    manifest: Json

    @property
    def label(self) -> str:
        """Such as `clean/web`."""
        return str(self.manifest["artifact"])


def open_artifact(folder: Path) -> Artifact:
    try:
        manifest = read_json(folder / MANIFEST)
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise TokmillError(f"{folder}: not built yet; run dvc repro, or dvc pull") from None
    except (ValueError, KeyError, TypeError):
        raise damaged(folder / MANIFEST) from None
    if version > FORMAT_VERSION:
        raise TokmillError(
            f"{folder}: written in format {version} by a newer tokmill, and this one reads "
            f"up to format {FORMAT_VERSION}; upgrade tokmill"
        )
    return Artifact(folder, manifest)


def damaged(path: Path) -> TokmillError:
    return TokmillError(
        f"{path}: missing, or changed since it was built; run dvc checkout --force, or dvc repro"
    )


def verify(artifact: Artifact) -> None:
    """Stop unless every file is the one that the manifest lists."""
    for name, expected in artifact.manifest["files"].items():
        path = artifact.folder / name
        if not path.is_file() or describe(path) != expected:
            raise damaged(path)


def summary(manifest: Json) -> Json:
    """What later artifacts carry forward of this one."""
    return {"settings": manifest["settings"], "hash": digest(manifest["files"])}


def write_manifest(
    folder: Path,
    label: str,
    settings: Json,
    figures: Json,
    *,
    inputs: Iterable[Artifact] = (),
    sources: Iterable[Json] = (),
    known: Mapping[str, Json] | None = None,
) -> None:
    """Describe a finished folder. `known` has the files that need no hashing again."""
    upstream: Json = {}
    every_source = list(sources)
    for artifact in inputs:
        upstream |= artifact.manifest["upstream"] | {artifact.label: summary(artifact.manifest)}
        every_source += [each for each in artifact.manifest["sources"] if each not in every_source]
    known = known or {}
    files = {name: known.get(name) or describe(path) for name, path in files_under(folder).items()}
    write_json(
        folder / MANIFEST,
        {
            "format_version": FORMAT_VERSION,
            "artifact": label,
            "settings": settings,
            "sources": every_source,
            "upstream": upstream,
            "files": files,
            **figures,
        },
    )
