"""The first task of chunk: encode one clean shard into a block of ids."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chat.conversations import ChatEncoding, ConversationEncoder, not_all_pairs
from tokmill.chat.masks import Labelled
from tokmill.chunks.blocks import Batch, Channels, Filled, framed, with_newlines, write_block
from tokmill.chunks.fim import Infilling, rearranged
from tokmill.chunks.rows import RowFigures
from tokmill.core.arrays import Array
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.tasks import on_spare_cores
from tokmill.documents.shards import Shard
from tokmill.encode.encoder import Encoder, load_encoder
from tokmill.split.splitter import literal_marks


class Encoding(NamedTuple):
    """All that shapes a block, but for the shard, the chat template and `fim`."""

    tokenizer: Stored
    slow: bool  # whether the library must encode, even where our kernels could
    channels: Channels
    newline: bool  # after each document's text
    bos: int | None
    eos: int | None


def encode_shard(
    folder: Path, shard: Shard, encoding: Encoding, chat: ChatEncoding | None, fim: Infilling | None
) -> Filled:
    """With no `chat`, conversations count as plain text."""
    encoder = load_encoder(encoding.tokenizer, encoding.slow)
    unknown_id = encoder.model.unknown_id

    def batches() -> Iterator[Batch]:
        first = None
        for texts, batch in _encoded(shard, encoder, encoding, chat, fim):
            first = first or texts
            ids, lost = batch.values["ids"], encoder.lost_bytes(texts)
            unknown = 0 if unknown_id is None else int(np.count_nonzero(ids == unknown_id))
            figures = replace(batch.figures, tokens=len(ids), unknown=unknown, lost_bytes=lost)
            marks = literal_marks(texts, encoder.model.rules)
            yield batch._replace(figures=replace(figures, space_marks=marks))
        if first:  # only now, when the library's process has long been ready
            encoder.check(first, shard.origin_of)

    return write_block(folder, shard, encoding.channels, batches())


def _encoded(
    shard: Shard,
    encoder: Encoder,
    encoding: Encoding,
    chat: ChatEncoding | None,
    fim: Infilling | None,
) -> Iterator[tuple[Texts, Batch]]:
    if not (chat or fim):
        every = map(with_newlines, shard.texts()) if encoding.newline else shard.texts()
        yield from on_spare_cores(lambda texts: (texts, _plain(texts, encoder, encoding)), every)
        return
    line_end = encoder.encode_texts(["\n"])[0] if encoding.newline else []
    talks = chat and ConversationEncoder(encoder, chat, encoding.bos, encoding.eos, line_end)
    done = 0
    for batch in (batch for documents in shard.documents() for batch in documents.batches()):
        texts = with_newlines(batch.texts) if encoding.newline else batch.texts
        documents, found, counts = list(batch), dict[int, list[Labelled]](), Counter[str]()
        spelled = Counter[str]()
        if talks:
            rows = [row for row, each in enumerate(documents) if each.messages]
            found.update(zip(rows, talks([documents[row] for row in rows]), strict=True))
            counts, talks.counts = talks.counts, Counter()
            spelled, talks.spelled = talks.spelled, Counter()
            if talks.settings.pairs and len(found) < len(documents):
                raise not_all_pairs(next(each for each in documents if not each.messages))
        if fim:
            rows = [n for n, each in enumerate(documents) if n not in found and fim.chooses(each)]
            chosen = [documents[row].text for row in rows]
            pieces = rearranged(chosen, fim, encoder, encoding.bos, encoding.eos)
            found.update(zip(rows, ([*map(_learned, each)] for each in pieces), strict=True))
            counts["fim"] = len(rows)
        figures = RowFigures(documents=len(batch), spelled_tokens={**spelled} or None, **counts)
        yield texts, _with_others(found, texts, done, encoder, encoding, figures)
        done += len(batch)


def _plain(texts: Texts, encoder: Encoder, encoding: Encoding) -> Batch:
    encoded = encoder.encode(texts, word_starts="word_ids" in encoding.channels)
    (ids, offsets), bos, eos = encoded.documents, encoding.bos, encoding.eos
    values = {"ids": framed(ids, offsets, bos, eos, encoding.channels["ids"])}
    lengths = np.diff(offsets)
    if "mask" in encoding.channels:
        values["mask"] = np.ones(len(values["ids"]), np.uint8)
    if encoded.word_starts is not None:
        starts = np.zeros(len(ids) + 1, np.int32)
        starts[encoded.word_starts] = 1
        words = np.cumsum(starts)
        words = words[:-1] - np.repeat(words[offsets[:-1]], lengths)
        values["word_ids"] = framed(words, offsets, None, None if eos is None else -1, "int32")
    lengths = lengths + (bos is not None) + (eos is not None)
    return Batch(values, lengths, RowFigures(documents=len(lengths)))


def _learned(ids: Array) -> Labelled:
    return Labelled(ids, np.ones(len(ids), np.uint8))


def _with_others(
    found: dict[int, list[Labelled]],
    texts: Texts,
    first: int,
    encoder: Encoder,
    encoding: Encoding,
    figures: RowFigures,
) -> Batch:
    """The texts that are not `found` are plain. `first` is the first one's number in its shard."""
    plain = _plain(texts.select(~np.isin(np.arange(texts.size), [*found])), encoder, encoding)
    others = map(_learned, np.split(plain.values["ids"], np.cumsum(plain.lengths)))
    own = [found[row] if row in found else [next(others)] for row in range(texts.size)]
    sequences = [sequence for each in own for sequence in each]
    values = {
        "ids": np.concatenate([np.empty(0, np.int32), *(each.ids for each in sequences)]),
        "mask": np.concatenate([np.empty(0, np.uint8), *(each.mask for each in sequences)]),
    }
    lengths = np.array([len(each.ids) for each in sequences], np.int64)
    return Batch(values, lengths, figures, np.repeat(first + np.arange(len(own)), [*map(len, own)]))
