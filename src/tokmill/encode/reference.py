"""The library's ids for the safety net, from a process of its own.

The library holds the GIL while it loads a tokenizer, for 0.2 s with 65,536 tokens. Over there, that
goes on while this process makes its own tables. So this file imports little.
"""

import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any

from tokmill.core.work.process import Worker


class Reference:
    """Safe to share between threads."""

    def __init__(self, file: str) -> None:
        self._file, self._worker, self._lock = file, Worker(), threading.Lock()
        self._worker.start(_library_ids, file, [])
        self._is_loading = True

    def encode(self, texts: list[str]) -> list[list[int]] | None:
        """With special tokens left as text. None if the process has failed: ask the library."""
        with self._lock, suppress(Exception):  # the library raises nothing more exact
            if self._is_loading:
                self._is_loading = False
                self._worker.result()
            return self._worker.call(_library_ids, self._file, texts)
        return None


@cache
def _library(file: str) -> Any:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(file)
    tokenizer.encode_special_tokens = True
    return tokenizer


def _library_ids(file: str, texts: list[str]) -> list[list[int]]:
    return [each.ids for each in _library(file).encode_batch_fast(texts, add_special_tokens=False)]
