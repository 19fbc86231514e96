"""Hash, write and replace files so that no reader ever sees half of one."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import xxhash

from tokmill.core.errors import NO_ROOM
from tokmill.core.records import to_json


@dataclass(frozen=True)
class Fingerprint:
    """What a manifest says of a file."""

    size: int
    hash: str


def digest(*parts: object) -> str:
    """A hash of JSON data and records. The order of a mapping's keys does not matter."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def _plain(value: object) -> object:
    if (converted := to_json(value)) is value:
        raise TypeError(f"a {type(value).__name__} is not JSON data")
    return converted


def stream_hash(stream: IO[bytes]) -> str:
    state = xxhash.xxh3_128()
    while block := stream.read(1 << 20):
        state.update(block)
    return state.hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb", buffering=0) as stream:
        return stream_hash(stream)


def fingerprint(path: Path) -> Fingerprint:
    return Fingerprint(path.stat().st_size, file_hash(path))


def files_under(folder: Path) -> dict[str, Path]:
    """Every file below a folder, by its relative name, in order."""
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: found[name] for name in sorted(found) if found[name].is_file()}


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name a path in the error of a failed write, which names none by itself."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from None
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write to; it becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        with writing_to(path):
            yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def write_json(path: Path, data: object) -> None:
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False, default=_plain)
    write_text(path, text + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def link(source: Path, target: Path) -> None:
    """Give one of our own files a second name, or copy it. Never a user's: DVC locks it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def locked(
    path: Path, *, shared: bool = False, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Hold a lock that ends with this process, however that ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with path.open("a+b") as handle:
        try:
            fcntl.flock(handle, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if on_wait:
                on_wait()
            fcntl.flock(handle, mode)
        yield


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Like `replacing`, for a folder whose lock the caller holds."""
    draft, old = (folder.with_name(f".{folder.name}.{age}.draft") for age in ("new", "old"))
    if old.exists() and not folder.exists():  # killed between the two renames below
        old.rename(folder)
    for leftover in (draft, old):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        with writing_to(folder):
            yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
