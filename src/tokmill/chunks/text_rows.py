"""The tasks of `format: text`: JSON Lines whose rows are slices of at most `length` tokens.

A row ends where a token and a character end together, so the rows join back into the input.
A slice can encode to more tokens on its own than it did in place; it is then made shorter.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tokmill.chunks.blocks import Batch, DocumentError, Filled, with_newlines, write_block
from tokmill.chunks.formats.npy import save
from tokmill.chunks.gather import Contents, Gathered
from tokmill.chunks.rows import SEGMENT, STEM, RowFigures
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.documents.shards import Shard
from tokmill.encode.encoder import Encoder, load_encoder
from tokmill.split.splitter import check_texts

SUFFIX = ".jsonl"
CHANNELS = {"text": "uint8", "token_ends": "uint8"}  # each byte, and how many tokens end at it
LINE_ENDS = {ord(each): f"\\u{ord(each):04x}" for each in "\x85\u2028\u2029"}  # to splitlines


def mark_tokens(folder: Path, shard: Shard, tokenizer: Stored, slow: bool, newline: bool) -> Filled:
    """Make a clean shard into a block."""
    encoder = load_encoder(tokenizer, slow)
    widths = np.array(
        [] if encoder.model.rules.normalizers else encoder.model.token_widths(), np.int64
    )

    def batches() -> Iterator[Batch]:
        for index, texts in enumerate(shard.texts()):
            if index == 0:
                encoder.check(texts, shard.origin_of)
            texts = with_newlines(texts) if newline else texts
            ends = _token_ends(texts, encoder, widths)
            values = {"text": texts.data, "token_ends": ends}
            figures = RowFigures(documents=texts.size, tokens=int(ends.sum()))
            tokens = np.diff(offsets_of(ends)[np.append(0, texts.ends)])
            yield Batch(values, texts.ends - texts.starts, figures, tokens=tokens)

    return write_block(folder, shard, CHANNELS, batches())


def _token_ends(texts: Texts, encoder: Encoder, widths: Array) -> Array:
    """A token that ends inside a character counts at that character's last byte."""
    character_ends = np.flatnonzero(np.append(texts.data[1:] & 0xC0 != 0x80, len(texts.data) > 0))
    ends = np.cumsum(widths[encoder.encode(texts).documents.ids]) if len(widths) else widths
    if len(ends) and ends[-1] == len(texts.data):
        last_bytes = character_ends[np.searchsorted(character_ends, ends - 1)]
    else:
        check_texts(texts)
        strings = texts.to_text()
        encodings = encoder.library.encode_batch(strings, add_special_tokens=False)
        places = zip(offsets_of([*map(len, strings)]).tolist(), encodings, strict=False)
        characters = [first + max(end, 1) - 1 for first, each in places for _, end in each.offsets]
        last_bytes = character_ends[np.array(characters, np.int64)]
    return np.bincount(last_bytes, minlength=len(texts.data)).clip(max=255)


def _row_length(text: Array, ends: Array, length: int, encoder: Encoder) -> int:
    """The bytes of the next row; 0 if not even a character fits."""
    window = 8 * length
    while (totals := np.cumsum(ends[:window]))[-1] <= length and window < len(text):
        window *= 4
    room = int(np.searchsorted(totals, length, side="right"))
    at_tokens = (np.flatnonzero(ends[:room]) + 1).tolist()
    if room == len(text):
        at_tokens.append(room)
    # If not even the first token fits alone, the row ends between two of its characters.
    inside = range(1, at_tokens[0]) if at_tokens else range(1, room + 1)
    at_characters = [size for size in inside if text[size] & 0xC0 != 0x80]
    for size in reversed(at_characters + at_tokens):
        if len(encoder.encode(Texts.of(text, np.array([0, size]))).documents.ids) <= length:
            return size
    return 0


def cut_text(
    folder: Path, contents: Contents, tokenizer: Stored, slow: bool, length: int, drop_tail: bool
) -> list[RowFigures]:
    """Only the last shard may drop its tail."""
    encoder, last = load_encoder(tokenizer, slow), len(contents.counts) - 1
    return [
        _cut(own, each, encoder, length, drop_tail and number == last)
        for number, (own, each) in enumerate(contents.shards(folder))
    ]


def _cut(
    folder: Path, contents: Gathered, encoder: Encoder, length: int, drop_tail: bool
) -> RowFigures:
    text, ends = contents.values["text"], contents.values["token_ends"]
    edges, dropped = [0], 0
    with (folder / f"{STEM}{SUFFIX}").open("wb") as out:
        while len(text):
            if not (size := _row_length(text, ends, length, encoder)):
                character = text[:4].tobytes().decode(errors="ignore")[0]
                entry = contents.entries[np.searchsorted(contents.offsets, edges[-1], "right") - 1]
                problem = f"in {{}}, {character!r} alone takes more than {length} tokens"
                raise DocumentError("length", f"{problem}; raise length", int(entry["document"]))
            if drop_tail and size == len(text) and ends.sum() < length:
                dropped = int(ends.sum())
                break
            row = json.dumps({"text": text[:size].tobytes().decode()}, ensure_ascii=False)
            out.write((row if row.isascii() else row.translate(LINE_ENDS)).encode() + b"\n")
            text, ends = text[size:], ends[size:]
            edges.append(edges[-1] + size)
    save(folder / "segments" / f"{STEM}.npy", _segments(np.array(edges), contents))
    return RowFigures(rows=len(edges) - 1, dropped=dropped)


def _segments(edges: Array, contents: Gathered) -> Array:
    """As for ids, but in bytes. `edges` are those of the rows."""
    offsets = contents.offsets
    cuts = np.union1d(edges, offsets[offsets < edges[-1]])
    rows, inside = (np.searchsorted(each, cuts[:-1], "right") - 1 for each in (edges, offsets))
    segments = np.zeros(len(rows), SEGMENT)
    segments["row"], segments["column"] = rows, cuts[:-1] - edges[rows]
    segments["length"], segments["start"] = np.diff(cuts), cuts[:-1] - offsets[inside]
    for name in ("document", "source"):
        segments[name] = contents.entries[name][inside]
    return segments
