"""From clean shards to shards of rows, in three steps that are each saved per shard.

Documents are encoded into blocks, mixed or shuffled if that is asked for, then packed and written.
A `Route` says how the first step and the last are done: for ids, or for `format: text`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from tokmill.chat.conversations import ChatEncoding
from tokmill.chunks import text_rows
from tokmill.chunks.blocks import (
    Block,
    BlockSlice,
    Channels,
    DocumentError,
    Filled,
    cut_by_cost,
    cut_stream,
)
from tokmill.chunks.encode import Encoding, encode_shard
from tokmill.chunks.formats import FORMATS
from tokmill.chunks.mixing import mixed, with_sources
from tokmill.chunks.packing import Layout, pack_shard, window_tokens
from tokmill.chunks.rows import Portion, RowFigures
from tokmill.chunks.settings import Chunks, Mixture
from tokmill.chunks.shuffle import shuffled
from tokmill.core.errors import SettingError
from tokmill.core.records import total
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.shards import Shard, find_documents
from tokmill.encode.encoder import load_encoder
from tokmill.models.tokenizer import TokenizerFigures, padding_id


class Route(Protocol):
    suffix: str  # of the files of rows
    channels: Channels
    template: tuple[list[int], list[int]]  # the ids that go before each row, and after it

    def encode(self, shards: Sequence[Shard], work: Work) -> list[Saved[Filled]]: ...

    def write(self, blocks: Sequence[Block], work: Work) -> list[Saved[RowFigures]]: ...


class Written(NamedTuple):
    """One split."""

    figures: RowFigures
    by_source: dict[str, Portion]
    shards: list[Saved[RowFigures]]  # those that have rows


def _by_source(portions: Iterable[dict[str, Portion]]) -> dict[str, Portion]:
    found = defaultdict(list)
    for each in portions:
        for label, portion in each.items():
            found[label].append(portion)
    return {label: total(Portion, found[label]) for label in sorted(found)}


def _with_passes(used: Portion, available: Portion) -> Portion:
    return replace(used, passes=round(used.tokens / max(1, available.tokens), 4))


def build(
    splits: dict[str, list[Shard]],
    route: Route,
    seed: int | None,
    mixture: Mixture | None,
    work: Work,
) -> dict[str, Written]:
    """With no `seed`, the documents stay in their order. Only the training split is mixed."""
    encoded = iter(route.encode([shard for each in splits.values() for shard in each], work))
    written = {}
    for split, shards in splits.items():
        ours = [next(encoded) for _ in shards]
        firsts = accumulate((shard.amount.documents for shard in shards), initial=0)
        blocks = [Block.of(saved, first) for saved, first in zip(ours, firsts, strict=False)]
        sources, figures = (
            with_sources(shards, blocks, work),
            total(RowFigures, (each.result.figures for each in ours)),
        )
        used = available = _by_source(each.portions() for each in sources)
        if mixture and split == "train":
            quotas = mixture.quotas({label: each.tokens for label, each in available.items()})
            blocks, drawn = mixed(sources, mixture, quotas, route.channels, seed, work)
            whole = total(Portion, (used := _by_source(drawn)).values())
            figures = replace(figures, documents=whole.documents, tokens=whole.tokens)
        elif seed is not None:
            blocks = shuffled(blocks, route.channels, seed, work)
        try:
            packed = route.write(blocks, work)
        except DocumentError as error:
            _, document = find_documents(shards, [error.number])[error.number]
            problem = error.problem.replace("{}", str(document.origin(0)), 1)
            raise SettingError(error.setting, problem) from None
        by_source = {
            label: _with_passes(used.get(label, Portion()), each)
            for label, each in available.items()
        }
        figures = total(RowFigures, [figures, *(each.result for each in packed)])
        written[split] = Written(figures, by_source, [each for each in packed if each.result.rows])
    return written


class IdRoute:
    def __init__(
        self,
        settings: Chunks,
        tokenizer: Stored,
        slow: bool,
        figures: TokenizerFigures,
        chat: ChatEncoding | None,
    ) -> None:
        """`chat` is for a corpus whose conversations go through the template."""
        self.settings, self.chat = settings, chat
        self.suffix = FORMATS[settings.format].suffix
        self.channels = {"ids": str(settings.dtype_for(figures.vocab_size))}
        self.template: tuple[list[int], list[int]] = ([], [])
        ids, (prefix, suffix), bos = figures.token_ids, figures.template, None
        if chat:
            self.channels["mask"] = "uint8"
        if settings.packing == "windows":
            if (settings.stride or 0) + len(prefix) + len(suffix) >= settings.length:
                advice = "raise length, or lower stride"
                raise SettingError("", f"stride and the template's tokens fill the row; {advice}")
            self.channels["word_ids"] = "int32"
            self.template = prefix, suffix
        elif prefix == [ids.get("bos_token")]:
            bos = prefix[0]
        eos = ids["eos_token"] if settings.separator == "eos" else None
        newline = settings.separator == "newline"
        self.encoding = Encoding(tokenizer, slow, self.channels, newline, bos, eos)
        self.layout = Layout(
            self.channels,
            settings.format,
            settings.packing,
            settings.length,
            settings.stride or 0,
            settings.tail,
            padding_id(ids) or 0,
            *self.template,
            pairs=bool(chat and chat.pairs),
            mixed=bool(settings.mix),
        )

    def encode(self, shards: Sequence[Shard], work: Work) -> list[Saved[Filled]]:
        calls = [
            (
                shard,
                self.encoding,
                self.chat if shard.amount.conversations or self.layout.pairs else None,
            )
            for shard in shards
        ]
        if self.chat:
            return work.run(encode_shard, calls, holds_gil=True)
        slow = load_encoder(self.encoding.tokenizer, self.encoding.slow).why_slow
        return work.run(encode_shard, calls, holds_gil=bool(slow))

    def write(self, blocks: Sequence[Block], work: Work) -> list[Saved[RowFigures]]:
        settings = self.settings
        size = max(1, settings.shard_size // np.dtype(self.channels["ids"]).itemsize)
        if settings.packing == "windows":
            stretches = cut_by_cost(blocks, size, partial(window_tokens, layout=self.layout))
            return work.run(pack_shard, [(each, self.layout) for each in stretches], holds_gil=True)
        if settings.packing == "concat":
            size = max(1, size // settings.length) * settings.length
        return work.run(pack_shard, [(parts, self.layout) for parts in cut_stream(blocks, size)])


class TextRoute:
    def __init__(self, settings: Chunks, tokenizer: Stored, slow: bool) -> None:
        self.settings, self.tokenizer, self.slow = settings, tokenizer, slow
        self.suffix, self.channels = text_rows.SUFFIX, text_rows.CHANNELS
        self.template: tuple[list[int], list[int]] = ([], [])

    def encode(self, shards: Sequence[Shard], work: Work) -> list[Saved[Filled]]:
        newline = self.settings.separator == "newline"
        calls = [(shard, self.tokenizer, self.slow, newline) for shard in shards]
        slow = load_encoder(self.tokenizer, self.slow).why_slow
        return work.run(text_rows.mark_tokens, calls, holds_gil=bool(slow))

    def write(self, blocks: Sequence[Block], work: Work) -> list[Saved[RowFigures]]:
        stretches = list(cut_stream(blocks, self.settings.shard_size))
        calls = []
        for parts in stretches:
            drop = self.settings.tail == "drop" and _holds_end(parts, stretches[-1][-1].block)
            calls.append((parts, self.tokenizer, self.slow, self.settings.length, drop))
        return work.run(text_rows.cut_text, calls, holds_gil=True)


def _holds_end(parts: list[BlockSlice], last: Block) -> bool:
    """Whether the last document starts in these parts, which need not be the last."""
    return any(part.block == last and part.start <= last.last_start() < part.stop for part in parts)
