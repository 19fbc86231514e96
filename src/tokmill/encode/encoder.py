"""Encode documents as plain text, with our kernels where they are exact, else with the library.

Plain means that text which spells a special token stays text, and that nothing is added.
"""

import re
import threading
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.keys import Stored
from tokmill.core.spans import Spans, Texts, checked
from tokmill.encode.hidden import plain_model
from tokmill.encode.word_cache import WordCache
from tokmill.encode.word_models import KERNELS, Ids, word_model
from tokmill.models.bpe import Bpe
from tokmill.models.families import read_model
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.words.library_limit import check_texts
from tokmill.words.pattern import UnsupportedError
from tokmill.words.splitter import (
    LIBRARY_ONLY,
    Where,
    disagreement,
    fast_splitter,
    sample_of,
    why_slow,
)

LOST_BYTES = "{:,} bytes are lost, since the tokenizer's alphabet lacks them"
CACHE_BYTES = 160_000_000  # for each thread; a full cache starts again from nothing


class Encoded(NamedTuple):
    documents: Ids
    word_starts: Array  # where each word's first token is; a word with no tokens may repeat one


class Encoder:
    """Safe to share between threads."""

    def __init__(self, model: Model, file: Path | None = None, slow: bool = False) -> None:
        """`file` holds the model, if any does. `slow` leaves all to the library."""
        self.model, self._file = model, file
        self.plain = plain_model(model)
        self._local, self._lock = threading.local(), threading.Lock()
        self._budget = min(CACHE_BYTES, machine.memory_per_worker() // 2)
        self._missing, self.why_slow = model.missing_bytes, ""
        try:
            fast_splitter(model.rules)
            self._encode_words = word_model(self.plain)
            self._added = _ordinary_added_tokens(model)
        except UnsupportedError as error:
            self.why_slow = str(error)
        if slow:
            self.why_slow = LIBRARY_ONLY

    @cached_property
    def _library(self) -> Any:
        tokenizer = self.plain.library()
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _judge(self) -> Any:
        """The library on the untouched file, which loads sooner, if hiding cannot matter."""
        model, plain = self.model, self.plain
        if not (self._file and isinstance(model, Bpe) and isinstance(plain, Bpe)):
            return self._library
        if len(model.merges) != len(plain.merges) or model.ignore_merges or model.dropout:
            return self._library
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._file))
        tokenizer.encode_special_tokens = True
        return tokenizer

    @property
    def library(self) -> Any:
        with self._lock:
            return self._library

    def encode(self, documents: Spans) -> Encoded:
        """Raises ValueError for text that is not UTF-8."""
        texts = checked(documents)
        return self.encode_with_library(texts) if self.why_slow else self._encode_fast(texts)

    def lost_bytes(self, texts: Texts) -> int:
        """How many bytes vanish from a batch, for lack of a token."""
        missing = self._missing
        return int(np.bincount(texts.data, minlength=256)[missing].sum()) if missing else 0

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        return self.encode(Texts.from_strings(texts)).documents.to_lists()

    def encode_with_library(self, documents: Spans) -> Encoded:
        check_texts(documents)
        encodings = self.library.encode_batch(documents.to_text(), add_special_tokens=False)
        ids = Ids.from_lists([each.ids for each in encodings])
        words = np.array([word for each in encodings for word in each.word_ids], np.int64)
        starts = np.append(np.diff(words, prepend=-1) != 0, False)
        starts[ids.offsets] = True
        return Encoded(ids, np.flatnonzero(starts[:-1]))

    def check(self, documents: Spans, where: Where) -> None:
        """The safety net: stop unless the library gives the same ids for a sample."""
        if not self.why_slow:
            sample = sample_of(documents)
            ours = self.encode(sample).documents.to_lists()
            for text, ids in zip(sample.to_text(), ours, strict=True):
                # The untouched file would pass over a special token, and any added one within it.
                spelled = any(token in text for token in self.model.specials)
                with self._lock:
                    judge = self._library if spelled else self._judge
                if ids != judge.encode(text, add_special_tokens=False).ids:
                    raise disagreement(where, "ids", text)

    def _encode_fast(self, documents: Texts) -> Encoded:
        local = self._local
        if not hasattr(local, "split") or local.cache.memory > self._budget:
            local.split = fast_splitter(self.model.rules)
            local.cache = WordCache(self._encode_words)
        parts, first_part, added = _around_added_tokens(documents, *self._added)
        words, first_word = local.split(parts)
        ids, word_offsets = local.cache(words)
        part_offsets, word_starts = word_offsets[first_word], word_offsets[:-1]
        if added:  # each goes at the end of the part before it
            after = np.array(list(added))
            places = part_offsets[after + 1]
            ids = np.insert(ids, places, list(added.values()))
            word_starts = word_starts + np.searchsorted(places, word_starts, side="right")
            word_starts = np.sort(np.append(word_starts, places + np.arange(len(places))))
            part_offsets = part_offsets + np.searchsorted(after, np.arange(len(part_offsets)))
        return Encoded(Ids(ids, part_offsets[first_part]), word_starts)


def _ordinary_added_tokens(model: Model) -> tuple[re.Pattern[bytes] | None, dict[bytes, int]]:
    """The added tokens that are not special, and so are looked for in text: the longest first."""
    tokens = [each for each in model.added if not each.special]
    kinds = {each.normalized for each in tokens}
    if len(kinds) > 1 or (True in kinds and model.rules.normalizer):
        raise UnsupportedError("added tokens that are matched after normalising")
    if any(each.lstrip or each.rstrip or each.single_word for each in tokens):
        raise UnsupportedError("added tokens that look at the text around them")
    ids = {each.content.encode(): each.id for each in tokens}
    pattern = b"|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
    return re.compile(pattern) if ids else None, ids


def _around_added_tokens(
    documents: Texts, pattern: re.Pattern[bytes] | None, ids: dict[bytes, int]
) -> tuple[Texts, Array, dict[int, int]]:
    """The text between added tokens, each document's first part, and the id after a part."""
    view = documents.data.data
    if pattern is None or not pattern.search(view):
        return documents, np.arange(documents.size + 1), {}
    starts: list[int] = []
    ends: list[int] = []
    counts, added = [], {}
    for start, end in zip(documents.starts.tolist(), documents.ends.tolist(), strict=True):
        before = len(starts)
        starts.append(start)
        for found in pattern.finditer(view, start, end):
            added[len(ends)] = ids[bytes(found[0])]
            ends.append(found.start())
            starts.append(found.end())
        ends.append(end)
        counts.append(len(starts) - before)
    parts = Texts(documents.data, np.array(starts, np.int32), np.array(ends, np.int32))
    return parts, offsets_of(counts), added


def surely_slow(model: Model) -> str:
    """The usual reasons for `why_slow`, without the time that an encoder takes to load."""
    return why_slow(model.rules) or ("" if type(model) in KERNELS else f"a {model.family} model")


_loaded: dict[tuple[str, bool], Encoder] = {}
_loading = threading.Lock()


def load_encoder(tokenizer: Stored, slow: bool) -> Encoder:
    """From a folder. One encoder serves all of a process's tasks, so its word caches stay warm."""
    with _loading:
        if (key := (tokenizer.hash, slow)) not in _loaded:
            _loaded.clear()
            _loaded[key] = Encoder(
                read_model(tokenizer.path), tokenizer.path / TOKENIZER_FILE, slow
            )
        return _loaded[key]
