"""The tokens of a vocabulary that deserve a look."""

from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.spans import Texts
from tokmill.core.work.tasks import in_threads
from tokmill.encode import inspection
from tokmill.encode.encoder import Encoder
from tokmill.models.families import BYTE_TOKENS
from tokmill.report.figures import OddToken, OddTokens
from tokmill.report.sample import size_of

RARE = 10  # a token seen fewer times in the training text
LISTED = 24
MUCH_TEXT = 10_000_000  # bytes; for less, one thread with one word cache is as quick


class Vocabulary(NamedTuple):
    odd: OddTokens  # some of each kind
    unreachable: int
    rare: int
    splitting: list[int]  # the ids that hold only part of some character


def frequencies(encoder: Encoder, batches: list[Texts]) -> Array:
    size, run = encoder.model.size, in_threads if size_of(batches) > MUCH_TEXT else map

    def count(texts: Texts) -> Array:
        return np.bincount(encoder.encode(texts).documents.ids, minlength=size)

    return sum(run(count, batches), np.zeros(size, np.int64))


def look_over(encoder: Encoder, tokens: dict[str, bytes], in_training: Future[Array]) -> Vocabulary:
    """`tokens` are its `text_tokens`. `in_training` gives each token's frequency there."""
    model = encoder.model
    content = {model.ids[token]: text for token, text in tokens.items()}
    unreachable = sorted(
        model.ids[token] for token in inspection.unreachable(encoder.plain, tokens)
    )
    splitting = [
        index for index, text in content.items() if text.decode(errors="ignore").encode() != text
    ]
    if getattr(model, "byte_fallback", False):
        splitting += [model.ids[token] for token in BYTE_TOKENS[128:] if token in model.ids]
    seen = in_training.result().tolist()
    rare = [index for index in content.keys() - set(unreachable) if seen[index] < RARE]

    def listed(ids: list[int]) -> list[OddToken]:
        return [
            OddToken(i, content[i].decode(errors="backslashreplace"), len(content[i]), seen[i])
            for i in ids[:LISTED]
        ]

    odd = OddTokens(
        listed(unreachable),
        listed(sorted(rare, key=lambda index: (seen[index], -len(content[index]), index))),
        listed(sorted(content, key=lambda index: (-len(content[index]), index))),
    )
    return Vocabulary(odd, len(unreachable), len(rare), splitting)
