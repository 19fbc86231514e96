"""Hash a file only when it may have changed, and notice if it changes afterwards."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokmill.core.cache import read_checked, write_checked
from tokmill.core.files import file_hash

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
