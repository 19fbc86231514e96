"""Find a source's files, in a fixed order, each with a hash of its content."""

import glob
import os
import re
import time
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import digest, file_hash, read_json, stream_hash, write_json
from tokmill.core.hub import Revision
from tokmill.core.machine import user_path
from tokmill.core.manifest import Json
from tokmill.core.work import STORE
from tokmill.corpus import hub, pypi
from tokmill.corpus.inputs import InputFile, glob_pattern, open_url, unreachable, without_secrets
from tokmill.corpus.readers.bytecode import PYTHON
from tokmill.corpus.sources import Source

SETTLED_NS = 2_000_000_000  # a file changed this lately could change again within one clock tick


class NoFilesError(TokmillError):
    """A source matches nothing here."""


class Located(NamedTuple):
    files: list[InputFile]
    pin: Json  # what identifies the content


def hub_revision(source: Source) -> Revision:
    return Revision("dataset", str(source.hub), source.revision or "main")


def python_pin(source: Source) -> Json:
    return {"python": PYTHON} if source.format == "python-bytecode" else {}


def locate(source: Source, where: str, commit_of: Callable[[Revision], str]) -> Located:
    """`where` names the source in params.yaml."""
    if source.hub:
        commit = commit_of(hub_revision(source))
        files, pin = hub.list_files(source, commit, where), {"commit": commit}
    elif source.pypi:
        files, pin = pypi.list_files(source, where), {}
    else:
        files, pin = (_remote if "://" in str(source.path) else _local)(source), {}
    files = [file for file in files if _wanted(source, file.name)]
    if not files:
        shown = without_secrets(source.path or source.files or str(source.hub))
        raise NoFilesError(
            f"params.yaml: {where}: {shown} matches no file; "
            "correct it (a relative path starts at the project's folder)"
        )
    if source.path:
        pin = {"hash": digest([(file.name, file.hash) for file in files])}
    return Located(files, pin | python_pin(source))


def _wanted(source: Source, name: str) -> bool:
    if source.format == "python-bytecode" and not name.endswith(".py"):
        return False
    globs = (form for each in source.exclude for form in (each, f"**/{each}", f"**/{each}/**"))
    return not any(glob_pattern(each).match(name) for each in globs)


def _local(source: Source) -> list[InputFile]:
    path = user_path(str(source.path))
    if path.is_dir():
        base, found = path, _saved_dataset(path, source) or _in_order(_walk(str(path)))
    elif path.exists():
        base, found = path.parent, [str(path)]
    else:
        base = path
        while glob.has_magic(str(base)) and not base.is_dir():
            base = base.parent
        matches = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        found = _in_order(file for match in matches for file in _walk(f"{base}/{match}"))
    named = {_normal(file.removeprefix(f"{base}/")): file for file in found}
    if len(named) < len(found):  # two names differ only in how their accents are spelled
        named = {file.removeprefix(f"{base}/"): file for file in found}
    hashes = _Hashes(str(path.absolute()))
    here = Path.cwd()
    files = [
        InputFile(name, *hashes.of(file), "local", os.path.join(here, file))  # noqa: PTH118 (quicker)
        for name, file in named.items()
        if _wanted(source, name)
    ]
    hashes.save()
    return files


def _normal(name: str) -> str:
    """macOS and Linux spell accents differently."""
    return unicodedata.normalize("NFC", name)


def _in_order(paths: Iterator[str]) -> list[str]:
    return sorted(set(paths), key=lambda path: (_normal(path), path))


def _walk(path: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """A file, or the files below a folder. Hidden ones are left out, as by a shell."""
    if not os.path.isdir(path):  # noqa: PTH112 (quicker)
        yield path
    elif (real := os.path.realpath(path)) not in above:
        for name in os.listdir(path):  # noqa: PTH208
            if not name.startswith(".") and name != "__pycache__":
                yield from _walk(f"{path}/{name}", above | {real})


def _saved_dataset(folder: Path, source: Source) -> list[str]:
    """The Arrow files of a folder written by `datasets.save_to_disk`, in its order."""
    if (folder / "dataset_dict.json").is_file():
        splits, split = read_json(folder / "dataset_dict.json")["splits"], source.split or "train"
        if split not in splits:
            raise TokmillError(
                f"{folder}: has no split {split}; set split: {suggest(split, splits)}"
            )
        folder /= split
    if (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        state = read_json(folder / "state.json")
        return [str(folder / each["filename"]) for each in state["_data_files"]]
    return []


class _Hashes:
    """Remembers the hashes of one source's files by their sizes and times."""

    def __init__(self, source: str) -> None:
        self.path = STORE / "hashes" / f"{digest(source)}.json"
        try:
            self.before = read_json(self.path)
        except (OSError, ValueError):
            self.before = {}
        self.now: dict[str, str] = {}

    def of(self, file: str) -> tuple[int, str]:
        status = os.stat(file)  # noqa: PTH116 (quicker)
        if status.st_mode >> 12 != 0o10:
            raise TokmillError(f"{file}: not a regular file; list it under exclude")
        key = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {file!a}"
        content = self.before.get(key) or file_hash(Path(file))
        if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
            self.now[key] = content
        return status.st_size, content

    def save(self) -> None:
        if self.now != self.before:
            write_json(self.path, self.now)


def _remote(source: Source) -> list[InputFile]:
    import fsspec

    url = str(source.path)
    first, chained, rest = url.partition("::")
    web = first.startswith("http")
    try:
        system, path = fsspec.core.url_to_fs(url)
        if "*" in path or (not web and glob.has_magic(path)):
            found = system.glob(path, detail=True)
        else:
            found = {path: system.info(path)} if web else system.find(path, detail=True)
    except FileNotFoundError:
        return []
    except Exception as error:  # each file system has errors of its own
        raise unreachable(url, error) from None
    base = re.split(r"[*?[]", path)[0].rpartition("/")[0] + "/"
    files = []
    for name in sorted(name for name, info in found.items() if info["type"] == "file"):
        home = name if web else f"{first.partition('://')[0]}://{name}{chained}{rest}"
        if not web and not chained and system.protocol not in ("file", ("file", "local")):
            host = re.match(r"[^/]*//[^/]*", first)  # ftp and the like drop the host from names
            home = f"{host[0]}{name}" if host and name.startswith("/") else home
        info = system.info(name) if web and "*" in path else found[name]
        tag = next((info[key] for key in ("ETag", "etag", "md5Hash") if info.get(key)), None)
        size = info.get("size") or 0
        if tag is None:
            with open_url(home) as stream:
                tag, size = stream_hash(stream), stream.tell()
        short = without_secrets(name).removeprefix(without_secrets(base))
        files.append(InputFile(short, size, digest(str(tag), size), "url", home))
    return files
