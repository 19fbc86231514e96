"""The tokens of a vocabulary that deserve a look."""

from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.spans import Texts
from tokmill.core.tasks import in_threads
from tokmill.encode import reach
from tokmill.encode.encoder import Encoder
from tokmill.models.fallback import BYTE_TOKENS
from tokmill.report.figures import OddToken, OddTokens
from tokmill.report.sample import size_of

RARE = 10  # a token seen fewer times in the training text
LISTED = 24
MUCH_TEXT = 10_000_000  # bytes; for less, this thread's warm word cache beats more threads


class Vocabulary(NamedTuple):
    odd: OddTokens  # some of each kind
    unreachable: int
    rare: int
    splitting: list[int]  # the ids that hold only part of some character


def _frequencies(encoder: Encoder, batches: list[Texts]) -> Array:
    size, run = encoder.model.size, in_threads if size_of(batches) > MUCH_TEXT else map

    def tally(texts: Texts) -> Array:
        return np.bincount(encoder.encode(texts).documents.ids, minlength=size)

    return sum(run(tally, batches), np.zeros(size, np.int64))


def look_over(encoder: Encoder, training: list[Texts]) -> Vocabulary:
    model, seen = encoder.model, _frequencies(encoder, training).tolist()
    content = {model.ids[token]: text for token, text in reach.text_tokens(model).items()}
    unreachable = sorted(model.ids[token] for token in reach.unreachable(encoder.plain))
    rare = [index for index in content.keys() - set(unreachable) if seen[index] < RARE]
    splitting = [
        index for index, text in content.items() if text.decode(errors="ignore").encode() != text
    ]
    if getattr(model, "byte_fallback", False):
        splitting += [model.ids[token] for token in BYTE_TOKENS[128:] if token in model.ids]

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
