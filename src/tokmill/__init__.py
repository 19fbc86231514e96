"""Reproducible tokenizers and packed training data.

    tokenizer = tokmill.train_bpe(texts, vocab_size=32000)   # or train_unigram, train_wordpiece
    tokenizer.save("folder")
    ids, offsets = tokenizer.encode_flat(texts)
    rows = tokmill.open_chunks("data/chunks/NAME")

The exports load on first use, so that a stage imports, and depends on, only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokmill.legacy import add_old_modules

if TYPE_CHECKING:
    from tokmill.api.tokenizer import load
    from tokmill.api.training import train_bpe, train_unigram, train_wordpiece
    from tokmill.chunks.reader import open_chunks
    from tokmill.core.errors import TokmillError

__all__ = ["TokmillError", "load", "open_chunks", "train_bpe", "train_unigram", "train_wordpiece"]

_HOMES = {
    "TokmillError": "tokmill.core.errors",
    "load": "tokmill.api.tokenizer",
    "open_chunks": "tokmill.chunks.reader",
    "train_bpe": "tokmill.api.training",
    "train_unigram": "tokmill.api.training",
    "train_wordpiece": "tokmill.api.training",
}

add_old_modules()


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("tokmill")
    if name not in _HOMES:
        raise AttributeError(f"module 'tokmill' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
