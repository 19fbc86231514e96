"""Files on this machine: one file, a folder, or a glob."""

import glob
import os
import stat
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tokmill.core.cache import SETTLED_NS, Hashes, Stamp
from tokmill.core.errors import TokmillError, changed
from tokmill.core.files import digest, file_hash, read_json
from tokmill.fetch.sources.source import InputFile, Source

MAX_REHASHED = 4_000_000_000  # bytes; more would take longer than to wait for the next tick


def list_files(path: Path, source: Source, hash_cache: Path | None) -> list[InputFile]:
    """`hash_cache` is a folder in which to remember hashes. With none, the files are not hashed."""
    hashes = Hashes(hash_cache / digest(str(path.absolute()))) if hash_cache else None
    files = []
    for name, file in _find(path, source).items():
        if source.wants(name):
            status = os.stat(file)  # noqa: PTH116 (quicker)
            if not stat.S_ISREG(status.st_mode):
                raise TokmillError(f"{file}: not a regular file; list it under exclude")
            stamp = Stamp.of(status)
            is_recent = bool(hashes) and stamp.is_recent
            # Each span of a recent file would hash all of it again.
            if is_recent and stamp.size / source.shard_size * stamp.size > MAX_REHASHED:
                time.sleep(SETTLED_NS / 1e9)
                is_recent = False
            opener = partial(_open, stamp, is_recent)
            content = hashes.of(file, status) if hashes else ""
            address = os.path.join(os.getcwd(), file)  # noqa: PTH109, PTH118 (quicker)
            shown = file.removeprefix("./")
            files.append(InputFile(name, status.st_size, content, "local", address, shown, opener))
    if hashes:
        hashes.save()
    return files


@contextmanager
def _open(stamp: Stamp, is_recent: bool, file: InputFile) -> Iterator[IO[bytes]]:
    """Stops if the file is not as it was when it was listed, before it is read or after.

    That also explains any other error, and so takes its place. A file that `is_recent` may have
    changed within the tick of its stamp, so it is hashed again.
    """

    def check() -> None:
        try:
            stamp_now = Stamp.of(os.stat(file.address))  # noqa: PTH116 (quicker)
        except (FileNotFoundError, NotADirectoryError):
            stamp_now = None
        if stamp_now != stamp:
            raise changed(file)

    check()
    if is_recent and file_hash(Path(file.address)) != file.hash:
        raise changed(file)
    try:
        with open(file.address, "rb") as stream:  # noqa: PTH123 (quicker)
            yield stream
    finally:
        check()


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
                f"{folder}: has no split {split}, only {', '.join(splits)}; "
                f"name one, as in {folder / splits[0]}"
            )
        folder /= split
    if (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        state = read_json(folder / "state.json")
        return [str(folder / each["filename"]) for each in state["_data_files"]]
    return []
