"""What the first task of clean hands to the last, for each raw shard."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.work.keys import Stored
from tokmill.documents.columns import MESSAGES, SOURCE, TEXT
from tokmill.documents.documents import Document, Documents
from tokmill.documents.shards import Shard

VERDICTS = "verdicts.bin"  # a VERDICT for each row
VERDICT = np.dtype([("reason", "u1"), ("held_out", "?")])  # the reason is an index, or STAYS
STAYS = 255
CHANGES = "changes.jsonl"  # [row, text, messages] for each row that a repair changed
LABELS = "labels.json"  # each row's new label, if clean gives it one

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
    evidence: str | None = None  # such as the match, or the document that it copies

    @classmethod
    def of_repair(
        cls, name: str, document: Document, step: Callable[[str], str], shown: Callable[[str], str]
    ) -> Self:
        """Shows the text around the first change, and what that one repair makes of it."""
        before, after = shown(document.text), shown(step(document.text))
        pairs = enumerate(zip(before, after, strict=False))
        first = next((at for at, (old, new) in pairs if old != new), len(after))
        start = max(0, first - 60)
        window = slice(start, start + EXAMPLE_CHARS)
        return cls(*document.origin, name, before[window], after[window])


class FilteredShard(NamedTuple):
    """A raw shard, with what the first task wrote for it."""

    shard: Shard
    verdicts_file: Stored
    changes_file: Stored
    labels_file: Stored | None
    reasons: list[str]  # that the verdicts count from

    def verdicts(self) -> Array:
        return np.fromfile(self.verdicts_file.path, VERDICT)

    def documents(self) -> Iterator[tuple[range, Documents]]:
        """Some rows at a time, as the repairs have left them."""
        with self.changes_file.path.open("rb") as lines:
            changes = {row: (text, messages) for row, text, messages in map(json.loads, lines)}
        labels, rows = self.labels_file and json.loads(self.labels_file.path.read_bytes()), range(0)
        for raw in self.shard.documents():
            rows = range(rows.stop, rows.stop + len(raw))
            documents = _changed(raw, rows, changes)
            if labels:
                documents = documents.with_values(SOURCE, labels[rows.start : rows.stop])
            yield rows, documents


def _changed(documents: Documents, rows: range, changes: dict[int, tuple[str, str]]) -> Documents:
    """With what the repairs made of some rows."""
    if not any(row in rows for row in changes):
        return documents
    before = zip(documents.values(TEXT), documents.values(MESSAGES), strict=True)
    after = [changes.get(row, old) for row, old in zip(rows, before, strict=True)]
    if MESSAGES in documents.table.column_names:
        documents = documents.with_values(MESSAGES, [messages for _, messages in after])
    return documents.with_values(TEXT, [text for text, _ in after])
