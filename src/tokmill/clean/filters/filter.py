"""What a filter declares."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tokmill.core.settings import Settings
from tokmill.documents.documents import Document


class Drop(NamedTuple):
    reason: str
    evidence: str  # for the examples


Check = Callable[[Document], str | Drop | None]  # why to drop a document; None to keep it


class Filter(NamedTuple):
    settings: type[Settings]  # its fields become settings of `clean`
    reasons: dict[str, str]  # all that its check can give, each as the report explains it
    make: Callable[[Any], Check | None]  # from those settings; None if they leave it off
    quick: bool = False  # so quick that it needs no processes of its own
    always_counted: bool = True  # whether manifests list its reasons even with a count of 0
    may_hang: bool = False  # then its check can use `within_seconds`, of core/work/process.py
