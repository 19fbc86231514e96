"""manifest.json: what an artifact holds, and the sources and settings that made it.

Every manifest has the fields of `Manifest`. Beside them stand the artifact's figures, whose class
lives with the code that makes that kind of artifact.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from tokmill.core.errors import TokmillError
from tokmill.core.files import (
    Fingerprint,
    digest,
    files_under,
    fingerprint,
    write_json,
)
from tokmill.core.records import Json, from_json, to_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

F = TypeVar("F")


@dataclass(frozen=True)
class Provenance:
    """One source of text or of a tokenizer. It never holds a local path."""

    name: str
    files: int | None = None
    # What identifies the content
    hash: str | None = None
    hub: str | None = None
    commit: str | None = None
    pypi: str | None = None
    sha256: str | None = None
    python: str | None = None
    # Which part of it was read
    config: str | None = None
    split: str | None = None
    field: str | list[str] | None = None
    take: int | float | None = None
    sample: float | None = None
    use: str | None = None  # unless it is for training


@dataclass(frozen=True)
class Summary:
    """What later artifacts carry forward of an earlier one."""

    settings: Json
    hash: str


@dataclass(frozen=True)
class Manifest:
    format_version: int
    artifact: str  # such as `clean/web`
    settings: Json
    sources: list[Provenance]
    upstream: dict[str, Summary]
    files: dict[str, Fingerprint]

    @property
    def lineage(self) -> dict[str, Summary]:
        """All that is upstream, and then the artifact itself."""
        return self.upstream | {self.artifact: Summary(self.settings, digest(self.files))}


@dataclass(frozen=True)
class Artifact(Generic[F]):
    """A stage's output folder."""

    folder: Path
    manifest: Manifest
    figures: F

    @property
    def label(self) -> str:
        return self.manifest.artifact

    def verify(self) -> None:
        """Stop unless every file is the one that the manifest lists."""
        for name, expected in self.manifest.files.items():
            path = self.folder / name
            if not path.is_file() or fingerprint(path) != expected:
                raise damaged(path)


@overload
def open_artifact(folder: Path) -> Artifact[None]: ...
@overload
def open_artifact(folder: Path, figures: type[F]) -> Artifact[F]: ...
def open_artifact(folder: Path, figures: type[Any] | None = None) -> Artifact[Any]:
    """`figures` is the class of its figures, if they are wanted."""
    return parse_artifact(folder, read_manifest(folder), figures)


def read_manifest(folder: Path) -> bytes:
    try:
        return (folder / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise TokmillError(
            f"{folder}: not built yet; check the name, then run dvc repro or dvc pull"
        ) from None


def parse_artifact(folder: Path, manifest: bytes, figures: type[Any] | None) -> Artifact[Any]:
    try:
        data = json.loads(manifest)
        if (version := data["format_version"]) > FORMAT_VERSION:
            raise TokmillError(
                f"{folder}: written in format {version} by a newer tokmill, and this one reads "
                f"up to format {FORMAT_VERSION}; upgrade tokmill"
            )
        return Artifact(
            folder, from_json(Manifest, data), from_json(figures, data) if figures else None
        )
    except (ValueError, KeyError, TypeError):
        raise damaged(folder / MANIFEST) from None


def damaged(path: Path) -> TokmillError:
    return TokmillError(f"{path}: missing, or changed since it was built; run make (or dvc repro)")


def write_manifest(
    folder: Path,
    label: str,
    settings: Json,
    figures: object,
    *,
    inputs: Iterable[Artifact[Any]] = (),
    sources: Iterable[Provenance] = (),
    known: Mapping[str, Fingerprint],
) -> None:
    """Describe a finished folder. `known` has the files that need no hashing again."""
    upstream: dict[str, Summary] = {}
    every_source = list(sources)
    for artifact in inputs:
        upstream |= artifact.manifest.lineage
        every_source += [each for each in artifact.manifest.sources if each not in every_source]
    files = {
        name: known.get(name) or fingerprint(path) for name, path in files_under(folder).items()
    }
    manifest = Manifest(FORMAT_VERSION, label, settings, every_source, upstream, files)
    write_json(folder / MANIFEST, to_json(manifest) | to_json(figures))
