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
from tokmill.chunks.rows import RowFigures
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.tasks import on_spare_cores
from tokmill.documents.columns import MESSAGES
from tokmill.documents.documents import Documents
from tokmill.documents.shards import Shard
from tokmill.encode.encoder import Encoder, load_encoder
from tokmill.split.splitter import literal_marks


class Encoding(NamedTuple):
    """All that shapes a block, but for the shard and the chat template."""

    tokenizer: Stored
    slow: bool  # whether the library must encode, even where our kernels could
    channels: Channels
    newline: bool  # after each document's text
    bos: int | None
    eos: int | None


def encode_shard(
    folder: Path, shard: Shard, encoding: Encoding, chat: ChatEncoding | None
) -> Filled:
    """With no `chat`, conversations count as plain text."""
    encoder = load_encoder(encoding.tokenizer, encoding.slow)
    unknown_id = encoder.model.unknown_id

    def batches() -> Iterator[Batch]:
        first = None
        for texts, batch in _encoded(shard, encoder, encoding, chat):
            first = first or texts
            ids, lost = batch.values["ids"], encoder.lost_bytes(texts)
            unknown = 0 if unknown_id is None else int(np.count_nonzero(ids == unknown_id))
            figures = replace(batch.figures, tokens=len(ids), unknown=unknown, lost_bytes=lost)
            marks = literal_marks(texts, encoder.model.rules)
            yield batch._replace(figures=replace(figures, space_marks=marks))
        if first:  # only now, when the library's process has long been ready
            encoder.check(first, shard.origin_of)

    return write_block(folder, encoding.channels, batches())


def _encoded(
    shard: Shard, encoder: Encoder, encoding: Encoding, chat: ChatEncoding | None
) -> Iterator[tuple[Texts, Batch]]:
    if chat is None:
        every = map(with_newlines, shard.texts()) if encoding.newline else shard.texts()
        yield from on_spare_cores(lambda texts: (texts, _plain(texts, encoder, encoding)), every)
        return
    line_end = encoder.encode_texts(["\n"])[0] if encoding.newline else []
    conversations, done = (
        ConversationEncoder(encoder, chat, encoding.bos, encoding.eos, line_end),
        0,
    )
    for batch in (batch for documents in shard.documents() for batch in documents.batches()):
        texts = with_newlines(batch.texts) if encoding.newline else batch.texts
        yield texts, _with_conversations(batch, texts, done, encoder, conversations, encoding)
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


def _with_conversations(
    batch: Documents,
    texts: Texts,
    first: int,
    encoder: Encoder,
    conversations: ConversationEncoder,
    encoding: Encoding,
) -> Batch:
    """`first` is the number of the batch's first document in its shard."""
    documents = list(batch)
    plain = _plain(texts.select(batch.lengths(MESSAGES) == 0), encoder, encoding)
    others = iter(np.split(plain.values["ids"], np.cumsum(plain.lengths)))
    encoded = iter(conversations([each for each in documents if each.messages]))
    sequences, numbers = [], []
    for number, document in enumerate(documents, first):
        if document.messages:
            found = next(encoded)
        elif conversations.settings.pairs:
            raise not_all_pairs(document)
        else:
            found = [Labelled(ids := next(others), np.ones(len(ids), np.uint8))]
        sequences += found
        numbers += [number] * len(found)
    values = {
        "ids": np.concatenate([np.empty(0, np.int32), *(each.ids for each in sequences)]),
        "mask": np.concatenate([np.empty(0, np.uint8), *(each.mask for each in sequences)]),
    }
    lengths = np.array([len(each.ids) for each in sequences], np.int64)
    figures, conversations.counts = (
        RowFigures(documents=len(batch), **conversations.counts),
        Counter(),
    )
    return Batch(values, lengths, figures, np.array(numbers, np.int64))
