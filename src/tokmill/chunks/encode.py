"""The first task of chunk: encode one clean shard into a block."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import Channels, copy_runs
from tokmill.chunks.chat import ChatEncoder, ConversationError
from tokmill.core.arrays import Array, offsets_of, write_array
from tokmill.core.errors import TokmillError
from tokmill.core.manifest import Json
from tokmill.corpus.shards import Shard
from tokmill.vocab.config import Config
from tokmill.vocab.encoder import Encoded, Encoder, load_encoder
from tokmill.vocab.spec import id_count, is_byte_level_bpe, token_ids, unknown_id
from tokmill.vocab.word_models import missing_bytes
from tokmill.words.pipeline import unspell
from tokmill.words.spans import Spans, column_batches


class Encoding(NamedTuple):
    """All that shapes a block, but for the shard and the chat template."""

    tokenizer: str  # the hash of tokenizer.json
    channels: Channels
    newline: bool  # after each document's text
    bos: int | None
    eos: int | None


class Batch(NamedTuple):
    values: dict[str, Array]
    lengths: Array


def encode_shard(folder: Path, shard: Shard, tokenizer: Path, encoding: Encoding) -> Json:
    encoder = load_encoder(tokenizer, encoding.tokenizer)
    unknown, lacking = unknown_id(encoder.spec), missing_bytes(encoder.spec)
    counts = Counter(tokens=0, unknown=0, lost_bytes=0, empty_documents=0)
    lengths = []
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / f"{name}.bin").open("wb"))
            for name in encoding.channels
        }
        for texts, (values, sizes) in _batches(shard, encoder, tokenizer, encoding):
            for name, dtype in encoding.channels.items():
                files[name].write(values[name].astype(dtype, copy=False).data)
            lengths.append(sizes)
            counts["empty_documents"] += int(np.count_nonzero(sizes == 0))
            counts["tokens"] += int(values["ends"].sum() if "ends" in values else sizes.sum())
            if unknown is not None and "ends" not in values:
                counts["unknown"] += int(np.count_nonzero(values["ids"] == unknown))
            if lacking and "ends" not in values:
                counts["lost_bytes"] += int(np.bincount(texts.data, minlength=256)[lacking].sum())
    offsets = offsets_of(np.concatenate(lengths))
    write_array(folder / "offsets.bin", offsets)
    return {"units": int(offsets[-1]), "counts": dict(counts)}


def _batches(
    shard: Shard, encoder: Encoder, tokenizer: Path, encoding: Encoding
) -> Iterator[tuple[Spans, Batch]]:
    chat = None
    if shard.conversations and "mask" in encoding.channels:
        chat = ChatEncoder(encoder, Config.read(tokenizer))
    widths = _token_widths(encoder.spec) if "ends" in encoding.channels else None
    done = 0
    for table in shard.groups(None if chat else ("text",)):
        row = 0
        for texts in column_batches(table["text"]):
            if not done:
                encoder.check(texts, shard.path.name)
            if encoding.newline:
                texts = _with_newlines(texts)
            if widths is not None:
                batch = _token_ends(texts, encoder, widths)
            elif chat:
                rows = table.slice(row, texts.size)
                talks = zip(rows["messages"].to_pylist(), rows["tools"].to_pylist(), strict=True)
                batch = _with_conversations(
                    texts, list(talks), encoder, chat, encoding, (shard, done)
                )
            else:
                batch = _plain(encoder.encode(texts), encoding)
            yield texts, batch
            row, done = row + texts.size, done + texts.size


def _framed(
    values: Array, offsets: Array, before: int | None, after: int | None, dtype: str
) -> Array:
    """Each item with a value before it and one after it, where they are given."""
    values, extra = values.astype(dtype), (before is not None) + (after is not None)
    if not extra:
        return values
    edges = offsets + extra * np.arange(len(offsets))
    framed = np.empty(edges[-1], dtype)
    copy_runs(values, offsets, framed, edges + (before is not None), np.diff(offsets))
    if before is not None:
        framed[edges[:-1]] = before
    if after is not None:
        framed[edges[1:] - 1] = after
    return framed


def _with_newlines(texts: Spans) -> Spans:
    offsets = np.append(0, texts.ends)
    data = _framed(texts.data, offsets, None, ord("\n"), "uint8")
    return Spans.of(data, offsets + np.arange(len(offsets)))


def _plain(encoded: Encoded, encoding: Encoding) -> Batch:
    (ids, offsets), bos, eos = encoded.documents, encoding.bos, encoding.eos
    values = {"ids": _framed(ids, offsets, bos, eos, encoding.channels["ids"])}
    lengths = np.diff(offsets)
    if "mask" in encoding.channels:
        values["mask"] = np.ones(len(values["ids"]), np.uint8)
    if "word_ids" in encoding.channels:
        starts = np.zeros(len(ids) + 1, np.int32)
        starts[encoded.word_starts] = 1
        words = np.cumsum(starts)
        words = words[:-1] - np.repeat(words[offsets[:-1]], lengths)
        values["word_ids"] = _framed(words, offsets, None, None if eos is None else -1, "int32")
    return Batch(values, lengths + (bos is not None) + (eos is not None))


def _with_conversations(
    texts: Spans,
    talks: list[tuple[str, str]],
    encoder: Encoder,
    chat: ChatEncoder,
    encoding: Encoding,
    place: tuple[Shard, int],
) -> Batch:
    plain = _plain(
        encoder.encode(texts.select(np.array([not each for each, _ in talks]))), encoding
    )
    others = iter(np.split(plain.values["ids"], np.cumsum(plain.lengths)))
    ids, masks = [], []
    for row, (messages, tools) in enumerate(talks):
        if not messages:
            ids.append(next(others))
            masks.append(np.ones(len(ids[-1]), np.uint8))
            continue
        try:
            tokens, mask = chat.encode(messages, tools)
        except ConversationError as error:
            where = f"{place[0].path.name}, row {place[1] + row + 1}"
            raise TokmillError(f"{where}: {error}; mend the template or the conversation") from None
        before = [encoding.bos] if encoding.bos is not None and tokens[:1] != [encoding.bos] else []
        # Many templates end with EOS, or with EOS and a line end.
        after = (
            [encoding.eos] if encoding.eos is not None and encoding.eos not in tokens[-2:] else []
        )
        if encoding.newline:
            after = encoder.encode_texts(["\n"])[0]
        ids.append(np.array(before + tokens + after, np.int64))
        masks.append(np.pad(mask, (len(before), len(after))))
    return Batch(
        {"ids": np.concatenate(ids), "mask": np.concatenate(masks)}, np.array([*map(len, ids)])
    )


def _token_widths(spec: Json) -> Array:
    """The bytes of each token; none if tokens are not simply slices of the text."""
    if (
        not is_byte_level_bpe(spec)
        or spec["normalizer"]
        or '"add_prefix_space": true' in json.dumps(spec["pre_tokenizer"])
    ):
        return np.empty(0, np.int64)
    widths = np.zeros(id_count(spec), np.int64)
    for text, index in token_ids(spec).items():
        widths[index] = len(unspell(text))
    return widths


def _token_ends(texts: Spans, encoder: Encoder, widths: Array) -> Batch:
    """A token that ends inside a character counts at that character's last byte."""
    character_ends = np.flatnonzero(np.append(texts.data[1:] & 0xC0 != 0x80, len(texts.data) > 0))
    ends = np.cumsum(widths[encoder.encode(texts).documents.ids]) if len(widths) else widths
    if len(ends) and ends[-1] == len(texts.data):
        last_bytes = character_ends[np.searchsorted(character_ends, ends - 1)]
    else:
        strings = texts.to_text()
        encodings = encoder.library.encode_batch(strings, add_special_tokens=False)
        places = zip(offsets_of([*map(len, strings)]).tolist(), encodings, strict=False)
        characters = [first + max(end, 1) - 1 for first, each in places for _, end in each.offsets]
        last_bytes = character_ends[np.array(characters, np.int64)]
    counts = np.bincount(last_bytes, minlength=len(texts.data)).clip(max=255)
    return Batch({"ids": texts.data, "ends": counts}, texts.ends - texts.starts)
