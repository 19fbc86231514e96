"""Parts of messages."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def size(count: float) -> str:
    """
    >>> size(12_345_678)
    '12.3 MB'
    """
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def percent(share: float) -> str:
    """With enough digits to tell it from none, and from all.

    >>> percent(0.25), percent(1), percent(0.0000012), percent(0.99996)
    ('25.0%', '100%', '0.0001%', '99.996%')
    """
    if share in (0, 1):
        return f"{share:.0%}"
    shown = (f"{share:.{digits}%}" for digits in range(1, 18))
    return next(each for each in shown if float(each[:-1]) not in (0, 100))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Iterable[str], most: int) -> str:
    """
    >>> some("abc", 2)
    'a, b, ...'
    """
    names = list(names)
    return ", ".join(names if len(names) <= most else [*names[:most], "..."])


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names on the left, and figures on the right.

    >>> table([("source", "tokens"), ("en", "12")])
    ['source  tokens', 'en          12']
    """
    rows = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    ]
