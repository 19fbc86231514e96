"""An input file, wherever it lies."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Literal


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str  # relative to its source, so the same on every machine
    size: int
    hash: str  # changes when the content does
    kind: Literal["local", "url", "wheel", "hub"]
    address: str = field(compare=False)  # its path or URL; or its wheel's path; or `repo@commit`
    shown: str = field(compare=False)  # its name in messages
    opener: "Callable[[InputFile], AbstractContextManager[IO[bytes]]]" = field(compare=False)

    def __str__(self) -> str:
        return self.shown

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Stops if the content is not the one that `hash` stands for."""
        return self.opener(self)
