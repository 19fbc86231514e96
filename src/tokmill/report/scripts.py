"""Which of a text's tokens go to its words in one writing system.

Tokens are counted where they stand. Encoded on its own, each stretch of such words would be the
start of a text, which SentencePiece and its kin give one more space.
"""

from collections.abc import Iterable

import numpy as np

from tokmill.core.arrays import Array, batches, offsets_of
from tokmill.core.spans import BATCH_BYTES, Ids, Spans, Texts
from tokmill.models.families import BYTE_TOKENS
from tokmill.models.model import Model
from tokmill.report.sample import stretches_of
from tokmill.split.rules import MARK
from tokmill.split.scan import scan

END = -1  # stands after each document, so that no stretch reaches into the next


def spellings(model: Model, tokens: dict[str, bytes]) -> Spans:
    """Each id's text. One that has none, such as the unknown token, is a zero byte; so is END.

    `tokens` are its `text_tokens`.
    """
    texts = [b"\0"] * (model.size + 1)
    prefix, suffix = (
        (getattr(model, name, None) or "").encode()
        for name in ("continuing_subword_prefix", "end_of_word_suffix")
    )
    mark = MARK.encode() if model.rules.marks_spaces else b" "
    for token, text in tokens.items():
        text = text.removeprefix(prefix).removesuffix(suffix).replace(mark, b" ")
        texts[model.ids[token]] = text or b"\0"
    for each in model.added:
        texts[each.id] = b"\0" if each.special else each.content.encode()
    for byte, token in enumerate(BYTE_TOKENS if getattr(model, "byte_fallback", False) else ()):
        if token in model.ids:
            texts[model.ids[token]] = bytes([byte])
    return Spans.from_bytes(texts)


def tokens_by_script(spelled: Spans, documents: Ids, scripts: Iterable[str]) -> dict[str, Array]:
    """For each document, how many of its tokens hold some of a stretch of the script's words."""
    found = {name: [np.empty(0, np.int64)] for name in scripts}
    for start, stop in batches(documents.offsets, BATCH_BYTES // 4):
        edges = documents.offsets[start : stop + 1]
        ids = documents.ids[edges[0] : edges[-1]].astype(np.int64)
        ids = np.insert(ids, edges[1:] - edges[0], END)
        tokens, ends = spelled.select(ids).packed(), np.flatnonzero(ids == END)
        # A lost byte leaves part of a character, and each byte of that becomes a question mark.
        valid = tokens.data.tobytes().decode(errors="surrogateescape").encode(errors="replace")
        text = Texts.from_bytes([valid])
        owners = np.repeat(np.arange(tokens.size, dtype=np.int32), tokens.ends - tokens.starts)
        for name, counts in found.items():
            words = scan(stretches_of(name), text).spans
            first, after = owners[words.starts], owners[words.ends - 1] + 1
            first[1:] = np.maximum(first[1:], after[:-1])  # one token may reach into two stretches
            before = offsets_of(after - first)[first.searchsorted(ends)]
            counts.append(np.diff(before, prepend=0))
    return {name: np.concatenate(counts) for name, counts in found.items()}
