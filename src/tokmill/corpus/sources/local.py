"""Files on this machine: one file, a folder, or a glob."""

import glob
import os
import stat
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import digest, file_hash, read_json, write_json
from tokmill.corpus.sources.files import InputFile
from tokmill.corpus.sources.settings import Source

SETTLED_NS = 2_000_000_000  # a file changed this lately could change again within one clock tick


def list_files(path: Path, source: Source, notes: Path | None) -> list[InputFile]:
    """`notes` is a folder in which to remember hashes. With none, the files are not hashed."""
    hashes = _Hashes(notes / f"{digest(str(path.absolute()))}.json") if notes else None
    files = []
    for name, file in _find(path, source).items():
        if source.wants(name):
            status = os.stat(file)  # noqa: PTH116 (quicker)
            if not stat.S_ISREG(status.st_mode):
                raise TokmillError(f"{file}: not a regular file; list it under exclude")
            content = hashes.of(file, status) if hashes else ""
            address = os.path.join(os.getcwd(), file)  # noqa: PTH109, PTH118 (quicker)
            shown = file.removeprefix("./")
            files.append(InputFile(name, status.st_size, content, "local", address, shown, _open))
    if hashes:
        hashes.save()
    return files


def _open(file: InputFile) -> IO[bytes]:
    return Path(file.address).open("rb")


def _find(path: Path, source: Source) -> dict[str, str]:
    """Each file's path, by its name within the source, in the order of reading."""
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
    return named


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

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.before = read_json(self.path)
        except (OSError, ValueError):
            self.before = {}
        self.now: dict[str, str] = {}

    def of(self, file: str, status: os.stat_result) -> str:
        key = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {file!a}"
        content = self.before.get(key) or file_hash(Path(file))
        if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
            self.now[key] = content
        return content

    def save(self) -> None:
        if self.now != self.before:
            write_json(self.path, self.now)
