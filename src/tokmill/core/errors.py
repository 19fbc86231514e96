"""The errors that users see without a traceback."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# How C++ and the decompressors say it
_NO_MEMORY = re.compile(r"std::bad_alloc|Allocation error|Out of memory: |alloc of size \d+ failed")


class TokmillError(Exception):
    """A problem that the user can mend. The message says where, what, and what to do."""


class SettingError(TokmillError, ValueError):
    """A setting that cannot work. Callers add where it stands, with `within`."""

    def __init__(self, setting: str, problem: str) -> None:
        """`setting` is empty if the problem is with the settings as a whole."""
        super().__init__(setting, problem)
        self.setting, self.problem = setting, problem

    def __str__(self) -> str:
        return f"{self.setting}: {self.problem}" if self.setting else self.problem


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say of a SettingError that its setting stands below `place`.

    >>> with within("bpe.base"):
    ...     raise SettingError("vocab_size", "too small")
    Traceback (most recent call last):
    tokmill.core.errors.SettingError: bpe.base.vocab_size: too small
    """
    try:
        yield
    except SettingError as error:
        setting = ".".join(filter(None, [place, error.setting]))
        raise type(error)(setting, error.problem) from None


def changed(file: object) -> TokmillError:
    return TokmillError(
        f"{file}: changed while the pipeline ran, so nothing that was read of it since is kept; "
        "wait until it is whole, and run again"
    )


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name.

    >>> suggest("vocab_sise", ["words", "vocab_size"])
    'did you mean vocab_size?'
    """
    choices = list(choices)
    if close := difflib.get_close_matches(name, choices, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none yet"


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__


def raise_if_exhausted(error: BaseException) -> None:
    """Call this before blaming an input for an error: this machine may be out of memory or disk."""
    number = getattr(error, "errno", None)
    if number in NO_ROOM:
        raise error
    if isinstance(error, MemoryError) or number == errno.ENOMEM or _NO_MEMORY.search(str(error)):
        raise MemoryError from None
