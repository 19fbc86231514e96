"""What the formats share: the sample on which each is compared with `tokenizers`, and refusals."""

import random
from collections.abc import Sequence

from tokmill.core.errors import TokmillError
from tokmill.encode.passages import PASSAGES
from tokmill.encode.reach import text_tokens
from tokmill.models.model import Model
from tokmill.words.rules import MARK

SAMPLES = 2000
AWKWARD = [
    each.encode()
    for each in (" ", "  ", "\n", "\r\n", "\t", "'s", "1234567", "_", "é\u0301\xa0\u3000😀")
]


class RefusedError(TokmillError):
    """A format cannot hold a tokenizer. The message is the cause."""


def sample_texts(model: Model) -> list[str]:
    """Our passages, and the tokenizer's own tokens in random order, with awkward bits between."""
    draw = random.Random(0).random  # the one method that never changes between Pythons
    tokens = [*text_tokens(model).values()]
    if model.rules.marks_spaces:
        tokens = [each.replace(MARK.encode(), b" ") for each in tokens]
    kinds = [tokens, tokens, AWKWARD]

    def pick() -> bytes:
        some = kinds[int(draw() * len(kinds))]
        return some[int(draw() * len(some))]

    rows = ([pick() for _ in range(16)] for _ in range(SAMPLES))
    return [*PASSAGES.values(), *(b"".join(row).decode(errors="ignore") for row in rows)]


def library_ids(model: Model, texts: list[str]) -> list[list[int]]:
    return [each.ids for each in model.library().encode_batch_fast(texts, add_special_tokens=False)]


def compare(reader: str, texts: list[str], got: Sequence[list[int]], model: Model) -> None:
    rows = zip(texts, got, library_ids(model, texts), strict=True)
    if wrong := [text for text, ids, expected in rows if ids != expected]:
        raise RefusedError(
            f"{reader} gave other ids for {len(wrong):,} of {len(texts):,} sample texts, such as "
            f"{min(wrong, key=len)[:80]!r}"
        )
