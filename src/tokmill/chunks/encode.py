"""The first task of chunk: encode one clean shard into a block of ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Batch, Channels, Filled, write_block
from tokmill.chunks.copying import framed, with_newlines
from tokmill.chunks.figures import Tally
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError
from tokmill.core.keys import Stored
from tokmill.core.spans import Texts
from tokmill.corpus.columns import MESSAGES
from tokmill.corpus.documents import Document, Documents
from tokmill.corpus.shards import Shard
from tokmill.encode.chat import Chat, ChatEncoder, ConversationError
from tokmill.encode.encoder import Encoded, Encoder, load_encoder


class Encoding(NamedTuple):
    """All that shapes a block, but for the shard and the chat template."""

    tokenizer: Stored
    slow: bool  # whether the library must encode, even where our kernels could
    channels: Channels
    newline: bool  # after each document's text
    bos: int | None
    eos: int | None


class _Ids(NamedTuple):
    values: dict[str, Array]  # by channel
    lengths: Array


def encode_shard(folder: Path, shard: Shard, encoding: Encoding, chat: Chat | None) -> Filled:
    """With no `chat`, conversations count as plain text."""
    encoder = load_encoder(encoding.tokenizer, encoding.slow)
    unknown_id = encoder.model.unknown_id

    def batches() -> Iterator[Batch]:
        for index, (texts, (values, lengths)) in enumerate(
            _encoded(shard, encoder, encoding, chat)
        ):
            if index == 0:
                encoder.check(texts, shard.origin_of)
            unknown = 0 if unknown_id is None else np.count_nonzero(values["ids"] == unknown_id)
            lost = encoder.lost_bytes(texts)
            tally = Tally(tokens=int(lengths.sum()), unknown=int(unknown), lost_bytes=lost)
            yield Batch(values, lengths, tally)

    return write_block(folder, encoding.channels, batches())


def _encoded(
    shard: Shard, encoder: Encoder, encoding: Encoding, chat: Chat | None
) -> Iterator[tuple[Texts, _Ids]]:
    if chat is None:
        for texts in shard.texts():
            texts = with_newlines(texts) if encoding.newline else texts
            yield texts, _plain(encoder.encode(texts), encoding)
        return
    talker = ChatEncoder(encoder, chat)
    for batch in (batch for documents in shard.documents() for batch in documents.batches()):
        texts = with_newlines(batch.texts) if encoding.newline else batch.texts
        yield texts, _with_conversations(batch, texts, encoder, talker, encoding)


def _plain(encoded: Encoded, encoding: Encoding) -> _Ids:
    (ids, offsets), bos, eos = encoded.documents, encoding.bos, encoding.eos
    values = {"ids": framed(ids, offsets, bos, eos, encoding.channels["ids"])}
    lengths = np.diff(offsets)
    if "mask" in encoding.channels:
        values["mask"] = np.ones(len(values["ids"]), np.uint8)
    if "word_ids" in encoding.channels:
        starts = np.zeros(len(ids) + 1, np.int32)
        starts[encoded.word_starts] = 1
        words = np.cumsum(starts)
        words = words[:-1] - np.repeat(words[offsets[:-1]], lengths)
        values["word_ids"] = framed(words, offsets, None, None if eos is None else -1, "int32")
    return _Ids(values, lengths + (bos is not None) + (eos is not None))


def _with_conversations(
    batch: Documents, texts: Texts, encoder: Encoder, talker: ChatEncoder, encoding: Encoding
) -> _Ids:
    plain = _plain(encoder.encode(texts.select(batch.lengths(MESSAGES) == 0)), encoding)
    others = iter(np.split(plain.values["ids"], np.cumsum(plain.lengths)))
    line_end = encoder.encode_texts(["\n"])[0] if encoding.newline else []
    ids, masks = [], []
    for document in batch:
        if document.messages:
            tokens, mask = _conversation(document, talker, encoding, line_end)
        else:
            tokens = next(others)
            mask = np.ones(len(tokens), np.uint8)
        ids.append(tokens)
        masks.append(mask)
    values = {"ids": np.concatenate(ids), "mask": np.concatenate(masks)}
    return _Ids(values, np.array([*map(len, ids)]))


def _conversation(
    document: Document, talker: ChatEncoder, encoding: Encoding, line_end: list[int]
) -> tuple[Array, Array]:
    try:
        tokens, mask = talker.encode(document.messages, document.tools)
    except ConversationError as error:
        advice = "mend the template or the conversation"
        raise TokmillError(f"{document.origin}: {error}; {advice}") from None
    before, after = [], line_end
    if encoding.bos is not None and tokens[:1] != [encoding.bos]:
        before = [encoding.bos]
    # Many templates end with EOS, or with EOS and a line end.
    if encoding.eos is not None and encoding.eos not in tokens[-2:]:
        after = [encoding.eos]
    return np.array(before + tokens + after, np.int64), np.pad(mask, (len(before), len(after)))
