"""A task's key: a hash of its arguments, and so of all that can shape its files.

An argument is JSON data, a range, an array, settings, or a dataclass or NamedTuple of these. A path
is none: it says where a file lies, not what it holds. So it travels in a dataclass field that has
`compare=False`, which the key leaves out, beside a hash of the content.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

import xxhash

from tokmill.core.files import digest


@dataclass(frozen=True)
class Stored:
    """A file or a folder, known by its content."""

    path: Path = field(compare=False)
    hash: str


class Keys:
    """Hashes a list only once, since many calls may share one that names every shard."""

    def __init__(self) -> None:
        self._lists: dict[int, tuple[object, str]] = {}  # holds each, so that its id stays its own

    def of(self, value: Any) -> object:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            if id(value) not in self._lists:
                self._lists[id(value)] = value, digest([self.of(each) for each in value])
            return self._lists[id(value)][1]
        if isinstance(value, tuple):
            return [self.of(each) for each in value]
        if isinstance(value, range):
            return [value.start, value.stop, value.step]
        if isinstance(value, dict):
            return [[name, self.of(each)] for name, each in value.items()]
        if is_dataclass(value):
            return [self.of(getattr(value, each.name)) for each in fields(value) if each.compare]
        if hasattr(value, "tobytes"):
            return xxhash.xxh3_128_hexdigest(value.tobytes())
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        raise TypeError(
            f"a {type(value).__name__} cannot be in a task's key; see core/work/keys.py"
        )
