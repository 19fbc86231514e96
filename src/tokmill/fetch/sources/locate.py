"""Find a source's files, in a fixed order, each with a hash of its content."""

import os
from pathlib import Path
from typing import NamedTuple

from tokmill.core.errors import SettingError
from tokmill.core.files import digest
from tokmill.core.work.manifest import Provenance
from tokmill.fetch.readers.formats import format_of
from tokmill.fetch.sources import hub, local, pypi, urls
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.hub.client import CommitOf, Revision

SPARK_FILES = ("_SUCCESS", "_metadata", "_common_metadata")  # beside Parquet; they hold no rows


class NoFilesError(SettingError):
    """A source matches nothing here."""


class Surroundings(NamedTuple):
    """What a source's settings are read against."""

    folder: Path = Path()  # where a relative path starts
    hash_cache: Path | None = (
        None  # where hashes are remembered; with none, local files get no hash
    )
    commit_of: CommitOf = Revision.head


class Located(NamedTuple):
    files: list[InputFile]
    provenance: Provenance


def locate(source: Source, around: Surroundings) -> Located:
    commit = around.commit_of(source.hub_revision) if source.hub else None
    if commit:
        files = hub.list_files(source, commit)
    elif source.path is None:
        files = pypi.list_files(source)
    elif not source.is_local:
        files = urls.list_files(source.path)
    else:
        path = around.folder / os.path.expanduser(source.path)  # noqa: PTH111 (it never raises)
        files = local.list_files(path, source, around.hash_cache)
    files = [file for file in files if source.wants(file.name)]
    if source.format == "gettext":  # a .mo file says again what the .po file beside it says
        compiled = {f"{each.name[:-3]}.mo" for each in files if each.name.endswith(".po")}
        files = [file for file in files if file.name not in compiled]
    if any(format_of(file.name, source) == "parquet" for file in files):
        files = [file for file in files if file.name.rpartition("/")[2] not in SPARK_FILES]
    if not files:
        shown = urls.without_secrets(source.path or source.files or str(source.hub))
        hint = f" (a relative path starts at {around.folder.absolute()})" if source.is_local else ""
        raise NoFilesError("", f"{shown} matches no file; correct it{hint}")
    told = {"hub", "pypi", "sha256", "config", "split", "field", "take", "sample"}
    provenance = Provenance(
        source.label,
        len(files),
        hash=digest([(file.name, file.hash) for file in files]) if source.path else None,
        commit=commit,
        python=source.python,
        use=None if source.use == "train" else source.use,
        **source.model_dump(include=told),
    )
    return Located(files, provenance)
