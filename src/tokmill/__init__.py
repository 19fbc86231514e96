"""Reproducible tokenizers and packed training data.

    tokenizer = tokmill.train_bpe(texts, vocab_size=32000)   # or train_unigram, train_wordpiece
    tokenizer = tokmill.extend(tokmill.load("org/name"), texts, 53248)   # or trim
    tokenizer.save("folder")
    print(tokmill.compare({"mine": tokenizer, "theirs": "org/name"}, texts))
    ids, offsets = tokenizer.encode_flat(texts)
    rows = tokmill.open_chunks("data/chunks/NAME")

The exports load on first use, so that a stage imports, and depends on, only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tokmill.legacy import add_old_modules

__all__ = [
    "Counts",
    "Report",
    "Tokenizer",
    "TokmillError",
    "compare",
    "count_words",
    "extend",
    "load",
    "open_chunks",
    "train_bpe",
    "train_unigram",
    "train_wordpiece",
    "trim",
]

if TYPE_CHECKING:
    from tokmill.api.comparing import Report, compare
    from tokmill.api.counts import Counts, count_words
    from tokmill.api.loading import load
    from tokmill.api.tokenizer import Tokenizer
    from tokmill.api.training import extend, train_bpe, train_unigram, train_wordpiece, trim
    from tokmill.chunks.reader import open_chunks
    from tokmill.core.errors import TokmillError

    __version__: str
else:  # mypy would take any misspelled name for one that this gives

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("tokmill")
        if name not in __all__:
            raise AttributeError(f"module 'tokmill' has no attribute {name!r}")
        return getattr(import_module(f"tokmill.{_HOMES.get(name, 'api.training')}"), name)


_HOMES = {
    "Report": "api.comparing",
    "compare": "api.comparing",
    "Counts": "api.counts",
    "count_words": "api.counts",
    "Tokenizer": "api.tokenizer",
    "load": "api.loading",
    "open_chunks": "chunks.reader",
    "TokmillError": "core.errors",
}


def __dir__() -> list[str]:
    return __all__


add_old_modules()
