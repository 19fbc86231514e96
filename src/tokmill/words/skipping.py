"""`skip`: cut texts at some strings, as a tokenizer cuts them at its special tokens."""

import re
from collections.abc import Sequence

from tokmill.core.spans import Texts


def without(texts: Texts, skipped: Sequence[str]) -> Texts:
    """The stretches between those strings. Of two at one place, the longer goes.

    >>> without(Texts.from_strings(["a<s>b<s>>c<", "s>"]), ["<s>", "<s>>"]).to_text()
    ['a', 'b', 'c<', 's>']
    """
    longest_first = sorted((each.encode() for each in skipped), key=len, reverse=True)
    pattern = re.compile(b"|".join(map(re.escape, longest_first)))
    if not (skipped and pattern.search(texts.data.data)):
        return texts
    return Texts.from_bytes([part for text in texts.to_bytes() for part in pattern.split(text)])
