"""What a filter declares."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tokmill.core.settings import Settings
from tokmill.documents.documents import Document


class Drop(NamedTuple):
    reason: str
    evidence: str  # what was measured or found


def beyond(measure: str, value: float, limit: float) -> str:
    """Evidence, with enough digits to tell a value from its limit.

    >>> beyond("words", 12, 50), beyond("mean", 2.99996, 3.0)
    ('words: 12, under 50', 'mean: 2.99996, under 3')
    """
    digits, side = 3, "over" if value > limit else "under"
    while round(value, digits) != value and abs(value - limit) < 10**-digits:
        digits += 1
    return f"{measure}: {round(value, digits):.15g}, {side} {limit:.15g}"


Check = Callable[[Document], str | Drop | None]  # why to drop a document; None to keep it


class Filter(NamedTuple):
    settings: type[Settings]  # its fields become settings of `clean`
    reasons: dict[str, str]  # all that its check can give, each as the report explains it
    make: Callable[[Any], Check | None]  # from those settings; None if they leave it off
    quick: bool = False  # so quick that it needs no processes of its own
    always_counted: bool = True  # whether manifests list its reasons even with a count of 0
    may_hang: bool = False  # then its check can use `within_seconds`, of core/work/process.py
