"""Reproducible tokenizers and packed training data.

The exports load on first use, so that a stage imports, and depends on, only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokmill.chunks.reader import open_chunks
    from tokmill.vocab.loaded import load

__all__ = ["load", "open_chunks"]

_HOMES = {"load": "tokmill.vocab.loaded", "open_chunks": "tokmill.chunks.reader"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokmill' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
