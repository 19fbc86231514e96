"""`text`: JSON Lines whose rows are slices of the input, each of at most `length` tokens.

A row ends where a token and a character end together, so the rows join back into the input.
A slice can encode to more tokens on its own than it did in place; it is then made shorter.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tokmill.chunks.blocks import Part, load
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError
from tokmill.core.manifest import Json
from tokmill.vocab.encoder import Encoder, load_encoder
from tokmill.words.spans import Spans

CHANNELS = {"ids": "uint8", "ends": "uint8"}


def _row_length(text: Array, ends: Array, length: int, encoder: Encoder) -> int:
    """The bytes of the next row."""
    window = 8 * length
    while (totals := np.cumsum(ends[:window]))[-1] <= length and window < len(text):
        window *= 4
    room = int(np.searchsorted(totals, length, side="right"))
    at_tokens = [*(np.flatnonzero(ends[:room]) + 1).tolist(), *[room] * (room == len(text))]
    first = at_tokens[0] if at_tokens else room
    at_characters = [
        size for size in range(1, first + bool(room and not at_tokens)) if text[size] & 0xC0 != 0x80
    ]
    for size in reversed(at_characters + at_tokens):
        if len(encoder.encode(Spans.of(text, np.array([0, size]))).documents.ids) <= length:
            return size
    character = text[:4].tobytes().decode(errors="ignore")[0]
    raise TokmillError(f"length: {character!r} alone takes more than {length} tokens; raise length")


def cut_text(
    folder: Path,
    parts: Sequence[Part],
    tokenizer: Path,
    content_hash: str,
    length: int,
    drop_tail: bool,
) -> Json:
    encoder = load_encoder(tokenizer, content_hash)
    values = load(parts, CHANNELS, whole=True).values
    text, ends = values["ids"], values["ends"]
    rows = dropped = 0
    with (folder / "shard.jsonl").open("wb") as out:
        while len(text):
            size = _row_length(text, ends, length, encoder)
            if drop_tail and size == len(text) and ends.sum() < length:
                dropped = int(ends.sum())
                break
            row = json.dumps({"text": text[:size].tobytes().decode()}, ensure_ascii=False)
            # Python's splitlines takes these for line ends.
            row = (
                row.replace("\u2028", r"\u2028")
                .replace("\u2029", r"\u2029")
                .replace("\x85", r"\u0085")
            )
            out.write(row.encode() + b"\n")
            text, ends, rows = text[size:], ends[size:], rows + 1
    return {"rows": rows, "dropped": dropped}
