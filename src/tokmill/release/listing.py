"""release.json: it lists the files of a release, and so which of them a later one may delete."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tokmill.chunks.rows import ChunkFigures
from tokmill.convert.network.fitting import Rows
from tokmill.core.files import read_json
from tokmill.core.records import Json, from_json
from tokmill.core.work.manifest import Artifact, Provenance, damaged, open_artifact
from tokmill.models.tokenizer import TokenizerFigures
from tokmill.release.settings import Publish

RELEASE = "release.json"

Publishable = Artifact[TokenizerFigures] | Artifact[ChunkFigures]


@dataclass(frozen=True)
class Listed:
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Listed":
        with path.open("rb") as stream:
            return cls(path.stat().st_size, hashlib.file_digest(stream, "sha256").hexdigest())


@dataclass(frozen=True)
class Fitted:
    """The model in a release."""

    source: Provenance
    rows: Rows
    base_model: str | None = None  # on the Hub


@dataclass(frozen=True)
class Release:
    format_version: int
    settings: Json
    files: dict[str, Listed]
    # Of a tokenizer, by format: why there is no such file, and how a file's reader differs.
    left_out: dict[str, str] | None = None
    differences: dict[str, list[str]] | None = None
    model: Fitted | None = None
    no_tiktoken: str | None = None  # how release 0.1 said the first of those
    folder: str | None = None  # of a large release on the Hub: where the files are

    def why_no(self, kind: str) -> str:
        """Empty for a format that an earlier release of tokmill did not know."""
        return (self.left_out or {"tiktoken": self.no_tiktoken or ""}).get(kind, "")


def read_release(folder: Path) -> Release:
    try:
        return from_json(Release, read_json(folder / RELEASE))
    except (FileNotFoundError, ValueError):
        raise damaged(folder / RELEASE) from None


def open_publishable(folder: Path, settings: Publish) -> Publishable:
    """The artifact, from its own folder or from its release's."""
    if settings.kind == "model":
        return open_artifact(folder, TokenizerFigures)
    return open_artifact(folder, ChunkFigures)
