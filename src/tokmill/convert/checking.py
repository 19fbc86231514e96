"""What the formats share: the sample on which each is compared with `tokenizers`, and refusals."""

import random
from collections.abc import Sequence
from itertools import zip_longest

from tokmill.core.errors import TokmillError
from tokmill.encode.inspection import PASSAGES, text_tokens
from tokmill.models.families import Unigram
from tokmill.models.model import Model
from tokmill.split.rules import MARK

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


def texts_around(tokens: list[str]) -> list[str]:
    """Added tokens as a chat prompt has them: beside letters, spaces, line ends and one another."""
    spread = tokens[:: max(1, len(tokens) // 100)]  # some models reserve thousands
    return [f"a{each}user\nb {each} c\n{each}\nd{each}{each}  e" for each in spread]


def library_ids(model: Model, texts: list[str]) -> list[list[int]]:
    return [each.ids for each in model.library().encode_batch_fast(texts, add_special_tokens=False)]


def ties(reader: str, model: Model) -> list[str]:
    if isinstance(model, Unigram) and not model.adds_up_exactly:
        return [
            f"{reader} rounds these scores otherwise, so it may take the other of two equal cuts"
        ]
    return []


def _is_tie(ids: list[int], expected: list[int], model: Model) -> bool:
    """Whether two Unigram cuts spell the same, and only rounding makes one the better."""
    if not isinstance(model, Unigram) or model.adds_up_exactly:
        return False
    one, other = ([model.vocab[index] for index in each] for each in (ids, expected))
    same = "".join(text for text, _ in one) == "".join(text for text, _ in other)
    return same and abs(sum(score for _, score in one) - sum(score for _, score in other)) < 0.001


def compare(reader: str, texts: list[str], got: Sequence[list[int]], model: Model) -> None:
    rows = zip(texts, got, library_ids(model, texts), strict=True)
    wrong = [row for row in rows if row[1] != row[2] and not _is_tie(row[1], row[2], model)]
    if wrong:
        _, ids, expected = min(wrong, key=lambda row: len(row[0]))
        names = {index: text for text, index in model.ids.items()}
        same = next(n for n, (one, other) in enumerate(zip_longest(ids, expected)) if one != other)
        theirs, ours = (
            [names.get(index) for index in each[same : same + 3]] for each in (ids, expected)
        )
        raise RefusedError(
            f"{reader} gave other ids for {len(wrong):,} of {len(texts):,} sample texts, such as "
            f"{theirs} in place of {ours}"
        )
