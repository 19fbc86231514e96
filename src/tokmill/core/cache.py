"""What is slow to make but can be made again: the user's cache folder, and files' hashes.

Each entry starts with a hash of its content, so one that is cut off or changed counts as missing.
"""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, file_hash, replacing

CHECKSUM = 16  # bytes


def cache_folder(name: str) -> Path:
    """A writable folder under XDG_CACHE_HOME, or else one of our own among the temporary files."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if _make(home / "tokmill" / name):
        return home / "tokmill" / name
    spare = Path(tempfile.gettempdir(), f"tokmill-{os.getuid()}")
    # Kernels are code, so a folder that someone else has put there will not do.
    if _make(spare, 0o700) and spare.lstat().st_uid == os.getuid() and _make(spare / name):
        return spare / name
    raise TokmillError(f"{home}: cannot write here; set XDG_CACHE_HOME to a writable folder")


def _make(folder: Path, mode: int = 0o777) -> bool:
    with suppress(OSError):
        folder.mkdir(mode, parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def read_checked(path: Path) -> bytes | None:
    """What `write_checked` wrote; None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[CHECKSUM:]
    return content if stored[:CHECKSUM] == xxhash.xxh3_128_digest(content) else None


def write_checked(path: Path, content: bytes) -> None:
    """A cache that cannot be written costs only time, so that is no error."""
    with suppress(OSError), replacing(path) as draft:
        draft.write_bytes(xxhash.xxh3_128_digest(content) + content)


def remembered(kind: str, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives. `key` is JSON data, and holds all that this depends on."""
    path = cache_folder(kind) / digest(key)
    if (content := read_checked(path)) is None:
        write_checked(path, content := make())
    return content


SETTLED_NS = 2_000_000_000  # the longest tick of a file system's clock


class Stamp(NamedTuple):
    """Any write to a file gives it another stamp, and no program can put the old one back."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def is_recent(self) -> bool:
        """Whether the file could change again within this tick, and so keep its stamp."""
        return time.time_ns() - self.changed <= SETTLED_NS


class Hashes:
    """Remembers the hashes of some files by their stamps, in the file `notes`."""

    def __init__(self, notes: Path) -> None:
        self.notes = notes
        self.before: dict[str, str] = json.loads(read_checked(notes) or "{}")
        self.now: dict[str, str] = {}

    def of(self, file: str, status: os.stat_result, make: Callable[[Path], str] = file_hash) -> str:
        stamp = Stamp.of(status)
        key, recent = f"{status.st_ino} {[*stamp]} {file!a}", stamp.is_recent
        content = self.before.get(key) or make(Path(file))
        if not recent:
            self.now[key] = content
        return content

    def save(self) -> None:
        """Forgets the files that were not asked about."""
        if self.now != self.before:
            write_checked(self.notes, json.dumps(self.now).encode())


_loading = threading.RLock()
_forks_wait = False


def first_use() -> "threading.RLock":
    """The lock to hold while something is made on its first use. A fork waits until it is free.

    A child has only the thread that forked, so a lock that another one held would stay shut.
    """
    global _forks_wait
    if not _forks_wait:
        _forks_wait, release = True, _loading.release
        os.register_at_fork(
            before=_loading.acquire, after_in_parent=release, after_in_child=release
        )
    return _loading
