"""Encode documents as plain text, with our kernels where they are exact, else with the library.

Plain means that text which spells a special token stays text. The library's own switch for that
does not cover a model that holds the same string, so we give the special tokens other names.
"""

import os
import re
import threading
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.manifest import Json
from tokmill.vocab.spec import FILE, library, read_spec
from tokmill.vocab.word_cache import WordCache
from tokmill.vocab.word_models import Ids, word_model
from tokmill.words.pattern import UnsupportedError
from tokmill.words.pipeline import Pipeline
from tokmill.words.spans import Spans
from tokmill.words.splitter import disagreement, fast_splitter, sample_of

CACHE_BYTES = 160_000_000  # for each thread; a full cache starts again from nothing
SECRET = os.urandom(12).hex()  # no text can spell it, and no output holds it


def hidden_name(token_id: int) -> str:
    return f"<{SECRET}:{token_id}>"


def hide_specials(spec: Json) -> Json:
    """The same tokenizer, but that each special token goes by its `hidden_name`."""
    names = {
        each["content"]: hidden_name(each["id"]) for each in spec["added_tokens"] if each["special"]
    }
    model = dict(spec["model"])
    if isinstance(model["vocab"], list):
        model["vocab"] = [[names.get(text, text), score] for text, score in model["vocab"]]
    elif names:
        model["vocab"] = {names.get(text, text): index for text, index in model["vocab"].items()}
    if model.get("unk_token"):
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
    if model["type"] == "BPE":
        model["dropout"] = None  # it would make every run differ
        skip = len(model.get("continuing_subword_prefix") or "")
        model["merges"] = [
            pair
            for pair in model["merges"]
            if not (pair[0] in names or pair[1] in names or pair[0] + pair[1][skip:] in names)
        ]
    added = [
        each | {"content": names.get(each["content"], each["content"])}
        for each in spec["added_tokens"]
    ]
    return spec | {"model": model, "added_tokens": added, "post_processor": None}


class Encoded(NamedTuple):
    documents: Ids
    word_starts: Array  # where each word's first token is; a word with no tokens may repeat one


class Encoder:
    """Safe to share between threads. It adds no BOS and no template."""

    def __init__(self, spec: Json, file: Path | None = None) -> None:
        """`file` holds `spec`, if any does."""
        self.spec, self._file = spec, file
        self.plain_spec = hide_specials(spec)
        self.pipeline = Pipeline.of(spec)
        self._local, self._lock = threading.local(), threading.Lock()
        self._budget = min(CACHE_BYTES, machine.memory_per_worker() // 2)
        self.why_slow = ""
        try:
            fast_splitter(self.pipeline)
            self._model = word_model(self.plain_spec)
            self._added = _ordinary_added_tokens(spec)
        except UnsupportedError as error:
            self.why_slow = str(error)

    @cached_property
    def _library(self) -> Any:
        tokenizer = library(self.plain_spec)
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _judge(self) -> Any:
        """The library on the untouched file, which loads sooner, if hiding cannot matter."""
        model, plain = self.spec["model"], self.plain_spec["model"]
        same = model["type"] == "BPE" and len(model["merges"]) == len(plain["merges"])
        if not (self._file and same) or model.get("ignore_merges") or model.get("dropout"):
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
        return (
            self.encode_with_library(documents) if self.why_slow else self._encode_fast(documents)
        )

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        return self.encode(Spans.from_bytes([text.encode() for text in texts])).documents.to_lists()

    def encode_with_library(self, documents: Spans) -> Encoded:
        encodings = self.library.encode_batch(documents.to_text(), add_special_tokens=False)
        ids = Ids.from_lists([each.ids for each in encodings])
        words = np.array([word for each in encodings for word in each.word_ids], np.int64)
        starts = np.append(np.diff(words, prepend=-1) != 0, False)
        starts[ids.offsets] = True
        return Encoded(ids, np.flatnonzero(starts[:-1]))

    def check(self, documents: Spans, where: object) -> None:
        """The safety net: stop unless the library gives the same ids for a sample."""
        if not self.why_slow:
            sample = sample_of(documents)
            with self._lock:
                judge = self._judge
            for text, ids in zip(
                sample.to_text(), self.encode(sample).documents.to_lists(), strict=True
            ):
                if ids != judge.encode(text, add_special_tokens=False).ids:
                    raise disagreement(where, "ids", text)

    def _encode_fast(self, documents: Spans) -> Encoded:
        local = self._local
        if not hasattr(local, "split") or local.cache.memory > self._budget:
            local.split, local.cache = fast_splitter(self.pipeline), WordCache(self._model)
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


def _ordinary_added_tokens(spec: Json) -> tuple[re.Pattern[bytes] | None, dict[bytes, int]]:
    """The added tokens that are not special, and so are looked for in text: the longest first."""
    tokens = [each for each in spec["added_tokens"] if not each["special"]]
    kinds = {each["normalized"] for each in tokens}
    if len(kinds) > 1 or (True in kinds and spec.get("normalizer")):
        raise UnsupportedError("added tokens that are matched after normalising")
    if any(each["lstrip"] or each["rstrip"] or each["single_word"] for each in tokens):
        raise UnsupportedError("added tokens that look at the text around them")
    ids = {each["content"].encode(): each["id"] for each in tokens}
    pattern = b"|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
    return re.compile(pattern) if ids else None, ids


def _around_added_tokens(
    documents: Spans, pattern: re.Pattern[bytes] | None, ids: dict[bytes, int]
) -> tuple[Spans, Array, dict[int, int]]:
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
    parts = Spans(documents.data, np.array(starts, np.int32), np.array(ends, np.int32))
    return parts, offsets_of(counts), added


_loaded: dict[str, Encoder] = {}
_loading = threading.Lock()


def load_encoder(folder: Path, content_hash: str) -> Encoder:
    """One encoder for all of a process's tasks, so that its word caches stay warm."""
    with _loading:
        if content_hash not in _loaded:
            _loaded.clear()
            _loaded[content_hash] = Encoder(read_spec(folder), folder / FILE)
        return _loaded[content_hash]
