"""What the first task of clean hands to the last, for each raw shard."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmill.corpus.documents import Document

VERDICTS = "verdicts.bin"  # a VERDICT for each row
VERDICT = np.dtype([("reason", "u1"), ("held_out", "?")])  # the reason is an index, or STAYS
STAYS = 255
CHANGES = "changes.jsonl"  # [row, text, messages] for each row that a repair changed

EXAMPLES = 3  # kept for each reason and source
EXAMPLE_CHARS = 300


@dataclass(frozen=True)
class Example:
    """A document that was dropped or repaired."""

    source: str
    file: str
    record: int
    reason: str
    text: str
    repaired: str | None = None

    @classmethod
    def of_repair(cls, name: str, before: Document, after: Document) -> Self:
        """Shows the text around the first change."""
        pairs = enumerate(zip(before.text, after.text, strict=False))
        first = next((at for at, (old, new) in pairs if old != new), len(after.text))
        start = max(0, first - 60)
        window = slice(start, start + EXAMPLE_CHARS)
        return cls(*before.origin, name, before.text[window], after.text[window])
