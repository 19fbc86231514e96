"""An input file, wherever it lies, and the names that a glob matches."""

import re
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal, cast

from tokmill.core import hub
from tokmill.core.errors import TokmillError, first_line

_open_wheel = lru_cache(maxsize=4)(zipfile.ZipFile)


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str  # relative to its source, so the same on every machine
    size: int
    hash: str  # changes when the content does
    kind: Literal["local", "url", "wheel", "hub"]
    home: str  # its path or URL; or its wheel's path; or `repo@commit`

    def __str__(self) -> str:
        """The name for messages."""
        if self.kind == "local":
            path = Path(self.home)
            return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        return without_secrets(self.home) if self.kind == "url" else self.name

    def open(self) -> IO[bytes]:
        if self.kind == "wheel":
            return _open_wheel(self.home).open(self.name)
        if self.kind == "hub":
            repo, commit = self.home.split("@")
            return hub.download(hub.Revision("dataset", repo, commit), self.name).open("rb")
        if self.kind == "url":
            return open_url(self.home)
        return Path(self.home).open("rb")


def without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)[^/@]*@", "", url).partition("?")[0]


def open_url(url: str) -> IO[bytes]:
    """The file at a URL. It is copied first, since many servers cannot send part of a file."""
    import shutil
    import tempfile

    import fsspec

    copy = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    try:
        system, path = fsspec.core.url_to_fs(url)
        options = {"block_size": 0} if url.startswith("http") else {}
        with system.open(path, "rb", **options) as stream:
            shutil.copyfileobj(stream, copy, 1 << 20)
    except Exception as error:  # each file system has errors of its own
        copy.close()
        raise unreachable(url, error) from None
    copy.seek(0)
    return cast(IO[bytes], copy)


def unreachable(url: str, error: Exception) -> TokmillError:
    detail = first_line(error).replace(url, without_secrets(url))
    return TokmillError(
        f"{without_secrets(url)}: cannot be read ({detail}); check the address and run again"
    )


def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within a folder and `**` crosses folders."""
    from fsspec.utils import glob_translate

    try:
        return re.compile(glob_translate(glob))
    except (ValueError, re.error) as error:
        raise TokmillError(f"{glob}: not a valid glob ({first_line(error)})") from None
