"""What a filter declares."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tokmill.core.settings import Settings
from tokmill.corpus.documents import Document

Check = Callable[[Document], str | None]  # the reason to drop a document, or None to keep it


class Filter(NamedTuple):
    settings: type[Settings]  # its fields become settings of `clean`
    reasons: tuple[str, ...]  # all that its check can give
    make: Callable[[Any], Check | None]  # from those settings; None if they leave it off
    quick: bool = False  # so quick that it needs no processes of its own
    may_hang: bool = False  # then its check can use `within_seconds`, of core/time_limit.py
