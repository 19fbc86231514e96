"""Documents on their way through the first task of clean, and the record of what became of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tokmill.clean.filters.filter import Drop
from tokmill.clean.repairs import Steps, repair
from tokmill.clean.verdicts import EXAMPLES, Example
from tokmill.core.arrays import Array, string_column
from tokmill.documents.columns import MESSAGES, SOURCE, TEXT
from tokmill.documents.documents import Document, Documents


class Edit(NamedTuple):
    """What one step did."""

    name: str
    rows: Sequence[int]
    before: Documents
    after: Documents


class Batch:
    """A step drops a row by adding to `drops`, and changes text only through `edit`."""

    def __init__(self, documents: Documents) -> None:
        self.documents, self.edits = documents, list[Edit]()
        self.drops: dict[int, Drop] = {}  # by row

    @cached_property
    def rows(self) -> list[Document]:
        """As they are now."""
        return [*self.documents]

    @cached_property
    def labels(self) -> list[str]:
        """Under which the rows are counted."""
        return self.documents.values(SOURCE)

    def stays(self) -> Array:
        mask = np.ones(len(self.documents), bool)
        mask[[*self.drops]] = False
        return mask

    def edit(
        self, name: str, rows: Sequence[int], texts: Sequence[bytes], messages: Sequence[str] = ()
    ) -> None:
        """Give some rows, in order, other texts. The manifest counts them under `name`."""
        if not len(rows):
            return
        columns = {TEXT: string_column(texts)}
        if any(messages):
            columns[MESSAGES] = string_column([each.encode() for each in messages])
        before, self.documents = self.documents, self.documents.with_rows(np.array(rows), columns)
        self.edits.append(Edit(name, rows, before, self.documents))
        vars(self).pop("rows", None)

    def repair(self, steps: Steps) -> None:
        applied = [repair(document, steps)[1] for document in self.rows] if steps else []
        for name in steps:
            new = [each[name] for each in applied if name in each]
            texts, messages = [bytes(each.content) for each in new], [each.messages for each in new]
            self.edit(name, [each.row for each in new], texts, messages)

    def edited(self, since: int = 0) -> list[int]:
        """The rows that were changed, by the edits from one on."""
        return sorted({row for each in self.edits[since:] for row in each.rows})


class EditCounts:
    """By label and step: the documents that it changed, the bytes that it removed, and examples."""

    def __init__(self, shown: Callable[[str], str]) -> None:
        """`shown` makes a text fit for an example."""
        self.shown, self.examples = shown, list[Example]()
        self.documents: dict[str, Counter[str]] = defaultdict(Counter)
        self.bytes: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, batch: Batch) -> None:
        for name, rows, before, after in batch.edits:
            removed = (before.lengths() - after.lengths()).tolist()
            for row in rows:
                self.documents[label := batch.labels[row]][name] += 1
                self.bytes[label][name] += removed[row]
                if self.documents[label][name] <= EXAMPLES:
                    texts = (self.shown(each.table[TEXT][row].as_py()) for each in (before, after))
                    self.examples.append(Example.of_edit(name, before.origin(row), *texts))
