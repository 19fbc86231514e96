"""The sources that the paths after `--from` stand for, and their names."""

import re
from collections.abc import Iterator
from pathlib import Path

from tokmill.commands.init.languages import by_language
from tokmill.core.errors import TokmillError
from tokmill.core.records import Json
from tokmill.fetch.readers.settings import glob_pattern
from tokmill.fetch.sources.locate import NoFilesError, Surroundings, locate
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.fetch.sources.urls import without_secrets


def _files(path: str) -> list[InputFile]:
    where = path if "://" in path else str(Path(path).expanduser().absolute())
    try:
        return locate(Source(path=where), Surroundings()).files
    except NoFilesError:
        raise TokmillError(
            f"--from: {path} matches no file; give a file, a folder or a glob in quotes"
        ) from None


def named(sources: list[Json]) -> list[Json]:
    """With a name for each that would share its default one: as much of its path as differs."""
    labels = [Source(path=each["path"], name=each.get("name")).label for each in sources]
    for label in {each for each in labels if labels.count(each) > 1}:
        alike = [each for each, own in zip(sources, labels, strict=True) if own == label]
        words = [re.findall(r"\w[\w-]*", without_secrets(each["path"])) for each in alike]
        names = [
            "-".join(word for word in own if any(word not in other for other in words))
            for own in words
        ]
        for number, (source, name) in enumerate(zip(alike, names, strict=True), 1):
            is_free = name and names.count(name) == 1 and name not in labels
            source["name"] = name if is_free else f"{name or label}-{number}"
    return sources


def sources_of(path: str) -> Iterator[tuple[Json, list[InputFile]]]:
    """One source; or one for each language that its files are named for, and one for the rest."""
    files = _files(path)
    languages = {} if "://" in path else by_language([file.name for file in files])
    top = re.split(r"[^/]*[*?[]", path)[0]  # the names start here
    for label, glob in languages.items():
        own = _files(inner := str(Path(top, glob.removesuffix("**"))))
        files = [file for file in files if not glob_pattern(glob).match(file.name)]
        yield {"path": inner, "name": label}, own
    if files:
        yield {"path": path} | ({"exclude": [*languages.values()]} if languages else {}), files
