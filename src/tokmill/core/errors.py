"""The one error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class TokmillError(Exception):
    """A problem that the user can mend. The message says where, what, and what to do."""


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
