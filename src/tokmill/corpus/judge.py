"""The first task of clean: decide about each row of a raw shard, without regard to other shards."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import xxhash
from pydantic import Field

from tokmill.core.arrays import write_array
from tokmill.core.settings import Share
from tokmill.core.time_limit import in_main_thread
from tokmill.corpus.documents import Document, content_draw
from tokmill.corpus.duplicates import save_hashes
from tokmill.corpus.filters import FILTERS
from tokmill.corpus.filters.filter import Check
from tokmill.corpus.repairs import Repairs, repair, repair_steps
from tokmill.corpus.shards import Shard
from tokmill.corpus.verdicts import CHANGES, EXAMPLES, STAYS, VERDICT, VERDICTS, Example

DUPLICATE, IN_HELDOUT = "duplicate", "in_heldout"
REASONS = (
    *dict.fromkeys(reason for each in FILTERS for reason in each.reasons),
    DUPLICATE,
    IN_HELDOUT,
)


# pydantic lists the fields of the last base first.
class Clean(*(each.settings for each in reversed(FILTERS)), Repairs):  # type: ignore[misc]
    """Repairs come first, then the filters, then duplicate removal."""

    dedup: bool = True
    """Drop exact duplicates across the corpus. The first one stays."""
    holdout: Annotated[Share, Field(lt=1)] = 0.01
    """The share of documents kept out of training, drawn by content hash. By default none if
    a source has `use: heldout`."""

    def settled(self, has_own_heldout: bool) -> Self:
        by_default = "holdout" not in self.model_fields_set
        return self.model_copy(update={"holdout": 0.0}) if has_own_heldout and by_default else self


@dataclass(frozen=True)
class Judged:
    repaired: dict[str, dict[str, int]]  # by label
    examples: list[Example]


def runs_in_python(settings: Clean) -> bool:
    """Whether judging holds the GIL for long."""
    slow = (each.make(settings) for each in FILTERS if not each.quick)
    return bool(repair_steps(settings)) or any(slow)


def judge_rows(folder: Path, shard: Shard, settings: Clean) -> Judged:
    if any(each.may_hang and each.make(settings) for each in FILTERS):
        return in_main_thread(_judge, folder, shard, settings)
    return _judge(folder, shard, settings)


def _judge(folder: Path, shard: Shard, settings: Clean) -> Judged:
    steps, holdout = repair_steps(settings), settings.holdout
    checks = [check for each in FILTERS if (check := each.make(settings))]
    reasons, held_out, hashes = bytearray(), bytearray(), bytearray()
    repaired: dict[str, Counter[str]] = defaultdict(Counter)
    examples = []
    with (folder / CHANGES).open("w", encoding="utf-8") as changes:
        for original in (each for documents in shard.documents() for each in documents):
            document, applied = repair(original, steps) if steps else (original, [])
            if applied:
                print(json.dumps([len(reasons), document.text, document.messages]), file=changes)
                (counts := repaired[original.source]).update(applied)
                shown = [name for name in applied if counts[name] <= EXAMPLES]
                examples += [Example.of_repair(name, original, document) for name in shown]
            reasons.append(_reason(document, checks))
            held_out.append(bool(holdout) and content_draw(document.content, "holdout") < holdout)
            hashes += _identity(document)
    verdicts = np.empty(len(reasons), VERDICT)
    verdicts["reason"], verdicts["held_out"] = reasons, True if shard.is_heldout else held_out
    write_array(folder / VERDICTS, verdicts)
    save_hashes(folder, bytes(hashes), np.flatnonzero(verdicts["reason"] == STAYS))
    return Judged({label: dict(each) for label, each in repaired.items()}, examples)


def _reason(document: Document, checks: list[Check]) -> int:
    for check in checks:
        if reason := check(document):
            return REASONS.index(reason)
    return STAYS


def _identity(document: Document) -> bytes:
    """Equal for duplicates. The same words with other roles or tools are another conversation."""
    if document.messages:
        whole = f"[{document.messages}, {document.tools or 0}]"
        if document.tools or '"tool_calls"' in whole:  # only these have keys in any order
            whole = json.dumps(json.loads(whole), sort_keys=True)
        return xxhash.xxh3_128_digest(whole.encode(), 1)
    return xxhash.xxh3_128_digest(document.content)
