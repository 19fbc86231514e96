"""How the first step of chunk and the last are done: for ids, or for `format: text`."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from tokmill.chat.conversations import ChatEncoding
from tokmill.chunks import text_rows
from tokmill.chunks.blocks import Channels, Filled
from tokmill.chunks.encode import Encoding, encode_shard
from tokmill.chunks.fim import Infilling
from tokmill.chunks.order import cut
from tokmill.chunks.packing import Layout, broken_at, pack_shards, window_tokens
from tokmill.chunks.rows import RowFigures
from tokmill.chunks.settings import Chunks, Phase
from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Task
from tokmill.documents.shards import Shard
from tokmill.models.tokenizer import TokenizerFigures, padding_id

Call = tuple[Any, ...]


class Route(Protocol):
    suffix: str  # of the files of rows
    channels: Channels
    template: tuple[list[int], list[int]]  # the ids that go before each row, and after it
    encode: Task[Filled]  # a clean shard into a block
    write: Task[list[RowFigures]]  # one or more shards of rows
    encodes_in_python: bool  # even with our kernels
    writes_in_python: bool

    def encoding(self, shard: Shard, split: str) -> Call: ...

    def shards(self, order: Iterable[Array], phase: Phase) -> Iterator[Call]:
        """For each shard its entries, and the other arguments of a `write` that ends with it."""


class IdRoute:
    def __init__(
        self,
        settings: Chunks,
        tokenizer: Stored,
        slow: bool,
        figures: TokenizerFigures,
        chat: ChatEncoding | None,
        fim: Infilling | None,
    ) -> None:
        """`chat` is for a corpus whose conversations go through the template."""
        self.settings, self.chat, self.fim = settings, chat, fim
        self.suffix = settings.kind.suffix
        self.channels = {"ids": str(settings.dtype_for(figures.vocab_size))}
        self.template: tuple[list[int], list[int]] = ([], [])
        self.encode: Task[Filled] = encode_shard
        self.write: Task[list[RowFigures]] = pack_shards
        self.encodes_in_python = bool(chat or fim)
        self.writes_in_python = settings.packing == "windows"
        ids, (prefix, suffix), bos = figures.token_ids, figures.template, None
        if chat:
            self.channels["mask"] = "uint8"
        if settings.packing == "windows":
            if (settings.stride or 0) + len(prefix) + len(suffix) >= settings.shortest:
                advice = "raise length, or lower stride"
                raise SettingError("", f"stride and the template's tokens fill the row; {advice}")
            self.channels["word_ids"] = "int32"
            self.template = prefix, suffix
        elif prefix == [ids.get("bos_token")]:
            bos = prefix[0]
        eos = ids["eos_token"] if settings.separator == "eos" else None
        newline = settings.separator == "newline"
        self._encoding = Encoding(tokenizer, slow, self.channels, newline, bos, eos)
        self.layout = Layout(
            settings.format,
            settings.packing,
            settings.length,
            settings.stride or 0,
            settings.tail,
            padding_id(ids) or 0,
            *self.template,
            pairs=bool(chat and chat.pairs),
            mixed=False,
        )

    def encoding(self, shard: Shard, split: str) -> Call:
        """A shard that has no use for the template or for `fim` does not depend on it."""
        chat = self.chat if shard.amount.conversations or self.layout.pairs else None
        fim = self.fim if split == "train" else None
        if fim and fim.sources and not shard.by_label.keys() & fim.sources:
            fim = None
        return shard, self._encoding, chat, fim

    def shards(self, order: Iterable[Array], phase: Phase) -> Iterator[Call]:
        length = phase.length or self.settings.length
        layout = self.layout._replace(length=length, mixed=bool(phase.mix or self.settings.mix))
        size = max(1, self.settings.shard_size // np.dtype(self.channels["ids"]).itemsize)
        if layout.packing == "concat":
            order = broken_at(order, size := max(1, size // length) * length)
        is_windows = layout.packing == "windows"
        cost = partial(window_tokens, layout=layout) if is_windows else itemgetter("length")
        return ((entries, layout) for entries in cut(order, size, cost))


class TextRoute:
    def __init__(self, settings: Chunks, tokenizer: Stored, slow: bool) -> None:
        self.settings, self.tokenizer, self.slow = settings, tokenizer, slow
        self.suffix, self.channels = text_rows.SUFFIX, text_rows.CHANNELS
        self.template: tuple[list[int], list[int]] = ([], [])
        self.encode: Task[Filled] = text_rows.mark_tokens
        self.write: Task[list[RowFigures]] = text_rows.cut_text
        self.encodes_in_python, self.writes_in_python = False, True

    def encoding(self, shard: Shard, split: str) -> Call:
        return shard, self.tokenizer, self.slow, self.settings.separator == "newline"

    def shards(self, order: Iterable[Array], phase: Phase) -> Iterator[Call]:
        every = cut(order, self.settings.shard_size, itemgetter("length"))
        for entries, following in pairwise(chain(every, [None])):
            drop = self.settings.tail == "drop" and following is None
            yield entries, self.tokenizer, self.slow, self.settings.length, drop
