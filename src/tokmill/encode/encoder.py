"""Encode documents as plain text, with our kernels where they are exact, else with the library.

The library's own switch for that does not cover a model that holds the same string in its
vocabulary, so we give the special tokens names that no text has.

Llama 2 and its kin have no split. But no token of theirs runs from a word on into the marks that
stand for the spaces after it, so a text can be cut before each run of marks.

Plain means that text which spells a special token stays text, and that nothing is added.
"""

import os
import re
import threading
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.cache import first_use
from tokmill.core.spans import Ids, Spans, Texts, checked
from tokmill.core.work.keys import Stored
from tokmill.encode.added import NONE, Fragments, finders
from tokmill.encode.reference import Reference
from tokmill.encode.word_cache import WordCache
from tokmill.encode.word_models import KERNELS, word_model
from tokmill.models.families import Bpe, Unigram, read_model
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.split.normalize import Normalizer
from tokmill.split.pattern import Chain, Choice, Repeat, UnsupportedError, one_of
from tokmill.split.replace import IF_LACKING, Marker
from tokmill.split.rules import MARK, WordRules, sequence
from tokmill.split.scan import scan
from tokmill.split.splitter import (
    LIBRARY_ONLY,
    Splitter,
    Where,
    check_texts,
    disagreement,
    fast_splitter,
    sample_of,
    why_slow,
)
from tokmill.split.transducer import compile_automaton

SECRET = os.urandom(12).hex()  # no text can spell it, and no output holds it


def hidden_name(token_id: int) -> str:
    return f"<{SECRET}:{token_id}>"


def plain_model(model: Model) -> Model:
    """The same model, but that it adds nothing, and each special token has its `hidden_name`."""
    if model.specials:
        model = model.renamed({text: hidden_name(index) for text, index in model.specials.items()})
    if isinstance(model, Bpe):
        model = replace(model, dropout=None)  # it would make every run differ
    return replace(model, post_processor=None)


def free_cuts(model: Model) -> Splitter | None:
    rules = model.rules
    is_cut = any(step.get("split") for step in rules.splits)
    if is_cut or rules.is_byte_level or not rules.marks_spaces or MARK not in model.own_ids:
        return None
    if isinstance(model, Bpe):
        if model.ignore_merges:
            return None
    elif not (isinstance(model, Unigram) and model.adds_up_exactly):
        return None  # the scores of the text before a word would round its own
    inner = (text for text in model.own_ids if MARK in text.lstrip(MARK))
    joined = {ord(each) for text in inner for each in re.findall(f"([^{MARK}]){MARK}", text)}
    if any(f">{MARK}" in text and "<0x" in text for text in model.own_ids):
        return None  # a merge joins a byte's token to the mark
    mark, other = (one_of([ord(MARK)], negated=each) for each in (False, True))
    marks = Repeat(mark, 1, None)
    rest = Repeat(Choice((Chain((one_of(joined), marks)), other)), 1, None)
    word = Choice((Chain((Repeat(mark, 0, None), rest)), marks))
    return partial(scan, compile_automaton(word))


LOST_BYTES = "{:,} bytes are lost, since the tokenizer's alphabet lacks them"
UNKNOWN = "{:,} words or characters became the unknown token"
CACHE_BYTES = 160_000_000  # for each thread; a full cache starts again from nothing


class Encoded(NamedTuple):
    documents: Ids
    # If asked for: where each word's first token is. A word with no tokens may repeat one.
    word_starts: Array | None


class Encoder:
    """Safe to share between threads."""

    def __init__(
        self, model: Model, reference: Reference | None = None, slow: bool = False
    ) -> None:
        """`reference` has the model's own file. `slow` leaves all to the library."""
        self.model, self.plain = model, plain_model(model)
        self._local = threading.local()
        self._budget = min(CACHE_BYTES, machine.memory_per_worker() // 2)
        self._missing, self.why_slow = model.missing_bytes, ""
        try:
            fast_splitter(model.rules)
            self._mark_first, self._split = _split_of_parts(model.rules)
            self._cut_freely = free_cuts(self.plain)
            self._encode_words = word_model(self.plain)
            self._find_early, self._find_late = finders(model)
        except UnsupportedError as error:
            self.why_slow = str(error)
        if slow:
            self.why_slow = LIBRARY_ONLY
        self._reference = None if self.why_slow else reference

    @cached_property
    def _library(self) -> Any:
        tokenizer = self.plain.library()
        tokenizer.encode_special_tokens = True
        return tokenizer

    @property
    def library(self) -> Any:
        with first_use():
            return self._library

    def encode(self, documents: Spans, *, word_starts: bool = False) -> Encoded:
        """Raises ValueError for text that is not UTF-8."""
        texts = checked(documents)
        if self.why_slow:
            return self.encode_with_library(texts, word_starts=word_starts)
        return self._encode_fast(texts, word_starts)

    def lost_bytes(self, texts: Texts) -> int:
        """How many bytes vanish from a batch, for lack of a token."""
        missing = self._missing
        return int(np.bincount(texts.data, minlength=256)[missing].sum()) if missing else 0

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        return self.encode(Texts.from_strings(texts)).documents.to_lists()

    def encode_with_library(self, documents: Spans, *, word_starts: bool = False) -> Encoded:
        check_texts(documents)
        encode = self.library.encode_batch if word_starts else self.library.encode_batch_fast
        encodings = encode(documents.to_text(), add_special_tokens=False)
        ids = Ids.from_lists([each.ids for each in encodings])
        if not word_starts:
            return Encoded(ids, None)
        words = np.array([word for each in encodings for word in each.word_ids], np.int64)
        starts = np.append(np.diff(words, prepend=-1) != 0, False)
        starts[ids.offsets] = True
        return Encoded(ids, np.flatnonzero(starts[:-1]))

    def check(self, documents: Spans, where: Where) -> None:
        """The safety net: stop unless the library gives the same ids for a sample."""
        if self.why_slow:
            return
        sample = sample_of(documents)
        texts, ours = sample.to_text(), self.encode(sample).documents.to_lists()
        # The reference's file hides no special token, so it may differ where we are right.
        if self._reference and self._reference.encode(texts) == ours:
            return
        expected = self.encode_with_library(sample).documents.to_lists()
        for text, ids, theirs in zip(texts, ours, expected, strict=True):
            if ids != theirs:
                raise disagreement(where, "ids", text)

    def _encode_fast(self, documents: Texts, word_starts: bool) -> Encoded:
        local = self._local
        if not hasattr(local, "cache") or local.cache.memory > self._budget:
            local.normalize = Normalizer(self.model.rules)
            local.cache = WordCache(self._encode_words, self.model.size)
        parts = self._find_early(Fragments.whole(documents))
        parts = self._find_late(parts._replace(texts=Texts(*local.normalize(parts.texts))))
        texts = parts.texts
        if self._mark_first:
            opens = np.isin(np.arange(texts.size), parts.first)
            texts = Texts(*self._mark_first(texts, only=opens))
        words, first_word = self._split(texts)
        marks = np.arange(words.size + 1) if word_starts else first_word
        if self._cut_freely:
            words, first_piece = self._cut_freely(words)
            marks = first_piece[marks]
        ids, places = local.cache.encode(words, marks)
        offsets, starts = (places[first_word], places[:-1]) if word_starts else (places, None)
        if (followed := parts.after != NONE).any():
            ends = offsets[1:][followed]
            ids = np.insert(ids, ends, parts.after[followed])
            offsets = offsets + offsets_of(followed)
            if starts is not None:
                starts = starts + np.searchsorted(ends, starts, side="right")
                starts = np.sort(np.append(starts, ends + np.arange(len(ends))))
        return Encoded(Ids(ids, offsets[parts.first]), starts)


def _split_of_parts(rules: WordRules) -> tuple[Marker | None, Splitter]:
    """For normalised text. A Metaspace may mark only a document's first part: that is set apart."""
    steps, marker = rules.splits, None
    if steps and steps[0].get("prepend_scheme") == "first":
        marker = Marker(steps[0]["replacement"], for_spaces=True, before=IF_LACKING)
        steps = [steps[0] | {"prepend_scheme": "never"}, *steps[1:]]
    return marker, fast_splitter(WordRules(None, sequence(steps, "pretokenizers")))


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
            reference = None if slow else Reference(str(tokenizer.path / TOKENIZER_FILE))
            _loaded[key] = Encoder(read_model(tokenizer.path), reference, slow)
        return _loaded[key]
