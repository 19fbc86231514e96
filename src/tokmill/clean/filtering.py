"""The first task of clean: decide about each row of a raw shard, without regard to other shards."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import xxhash
from pydantic import Field

from tokmill.clean.duplicates import save_hashes, saving_origins
from tokmill.clean.filters import FILTERS
from tokmill.clean.filters.filter import Check, Drop
from tokmill.clean.filters.language import language_of
from tokmill.clean.filters.own import OwnFilter, own_check
from tokmill.clean.repairs import Repairs, repair, repair_steps, withheld
from tokmill.clean.verdicts import CHANGES, EXAMPLES, LABELS, STAYS, VERDICT, VERDICTS, Example
from tokmill.core.arrays import write_array
from tokmill.core.errors import SettingError
from tokmill.core.files import write_json
from tokmill.core.settings import Share, Size
from tokmill.core.work.keys import Stored
from tokmill.core.work.process import in_main_thread
from tokmill.documents.documents import Document
from tokmill.documents.figures import FETCH_REASONS
from tokmill.documents.sampling import content_draw
from tokmill.documents.shards import ASIDE, Shard

DUPLICATE, NEAR_DUPLICATE, IN_HELDOUT = "duplicate", "near_duplicate", "in_heldout"
AVOIDED, IN_PARALLEL = "avoided", "in_parallel"
REASONS = (
    *dict.fromkeys(reason for each in FILTERS for reason in each.reasons),
    *(DUPLICATE, NEAR_DUPLICATE, IN_HELDOUT, AVOIDED, IN_PARALLEL, *ASIDE.values()),
)
ALWAYS_COUNTED = (
    *(name for each in FILTERS if each.always_counted for name in each.reasons),
    DUPLICATE,
)


# pydantic lists the fields of the last base first.
class Clean(OwnFilter, *(each.settings for each in reversed(FILTERS)), Repairs):  # type: ignore[misc]
    """Repairs come first, then the filters, then duplicate removal."""

    dedup: bool = True
    """Drop exact duplicates across the corpus. The first one stays."""
    near_dedup: bool | None = None
    """Drop near copies across the corpus too, by MinHash. The first one stays."""
    holdout: Annotated[Share, Field(lt=1)] = 0.01
    """The share of documents kept out of training, drawn by content hash. By default none if
    a source has `use: heldout`."""
    holdout_min: Size | None = None
    """Hold out at least this much of each source, such as `200kB`, but at most a fifth of it.
    New data then changes which documents those are, so run `tokmill freeze` before you train."""

    def settled(self, has_own_heldout: bool) -> Self:
        by_default = "holdout" not in self.model_fields_set
        return self.model_copy(update={"holdout": 0.0}) if has_own_heldout and by_default else self


@dataclass(frozen=True)
class Filtered:
    repaired: dict[str, dict[str, int]]  # by label
    examples: list[Example]
    reasons: list[str]  # REASONS, and then those of the user's filter
    evidence: dict[int, str]  # by row, for the first few of each label and reason


def runs_in_python(settings: Clean) -> bool:
    """Whether filtering holds the GIL for long."""
    slow = (each.make(settings) for each in FILTERS if not each.quick)
    return bool(
        repair_steps(settings) or any(slow) or settings.filter or settings.label_by_language
    )


def filter_rows(folder: Path, shard: Shard, settings: Clean, own: Stored | None) -> Filtered:
    """`own` is the file of the user's filter."""
    has_pattern = any(not isinstance(each, str) for each in settings.replace or ())
    if has_pattern or any(each.may_hang and each.make(settings) for each in FILTERS):
        return in_main_thread(_filter, folder, shard, settings, own)
    return _filter(folder, shard, settings, own)


class _Verdicts:
    """Numbers the reasons, and keeps some of the evidence."""

    def __init__(self, checks: list[Check]) -> None:
        self.checks, self.reasons, self.codes = checks, list(REASONS), bytearray()
        self.evidence: dict[int, str] = {}
        self._shown = Counter[tuple[str, str]]()

    def add(self, document: Document, label: str | None) -> None:
        for check in self.checks:
            if found := check(document):
                self.codes.append(self._code(found, label or document.source))
                return
        self.codes.append(STAYS)

    def _code(self, found: str | Drop, label: str) -> int:
        if isinstance(found, Drop):
            self._shown[label, found.reason] += 1
            if self._shown[label, found.reason] <= EXAMPLES:
                self.evidence[len(self.codes)] = found.evidence
            found = found.reason
        if found not in self.reasons:
            if len(self.reasons) == STAYS:
                problem = f"it gives too many reasons, such as {found!r}; use a few fixed texts"
                raise SettingError("filter", problem)
            self.reasons.append(found)
        return self.reasons.index(found)


def _checks(shard: Shard, settings: Clean, own: Stored | None) -> list[Check]:
    if shard.is_aside:
        return [lambda document: ASIDE[str(shard.use)]]
    checks = [check for each in FILTERS if (check := each.make(settings))]
    if own:
        checks.append(
            own_check(own, str(settings.filter), shard.columns, taken=(*REASONS, *FETCH_REASONS))
        )
    return checks


def _filter(folder: Path, shard: Shard, settings: Clean, own: Stored | None) -> Filtered:
    # A benchmark is repaired too, or `replace` would hide quotations. Passages are, later on.
    steps, holdout = {} if shard.use == "parallel" else repair_steps(settings), settings.holdout
    found, held_out, hashes = _Verdicts(_checks(shard, settings, own)), bytearray(), bytearray()
    relabels = settings.label_by_language and not shard.is_aside
    repaired: dict[str, Counter[str]] = defaultdict(Counter)
    examples, labels, hide = [], [], partial(withheld, settings=settings)
    with (folder / CHANGES).open("w", encoding="utf-8") as changes:
        for original in (each for documents in saving_origins(folder, shard) for each in documents):
            document, applied = repair(original, steps) if steps else (original, [])
            if label := language_of(document, settings) if relabels else None:
                labels.append(label)
            if applied:
                print(json.dumps([len(held_out), document.text, document.messages]), file=changes)
                (counts := repaired[label or original.source]).update(applied)
                shown = [name for name in applied if counts[name] <= EXAMPLES]
                examples += [Example.of_repair(name, original, steps[name], hide) for name in shown]
            found.add(document, label)
            held_out.append(bool(holdout) and content_draw(document.content, "holdout") < holdout)
            hashes += _identity(document)
    if relabels:
        write_json(folder / LABELS, labels)
    verdicts = np.empty(len(held_out), VERDICT)
    verdicts["reason"], verdicts["held_out"] = found.codes, True if shard.is_heldout else held_out
    write_array(folder / VERDICTS, verdicts)
    save_hashes(folder, bytes(hashes), np.flatnonzero(verdicts["reason"] == STAYS))
    by_label = {label: dict(each) for label, each in repaired.items()}
    return Filtered(by_label, examples, found.reasons, found.evidence)


def _identity(document: Document) -> bytes:
    """Equal for duplicates. The same words with other roles or tools are another conversation."""
    if document.messages:
        whole = f"[{document.messages}, {document.tools or 0}]"
        if document.tools or '"tool_calls"' in whole:  # only these have keys in any order
            whole = json.dumps(json.loads(whole), sort_keys=True)
        return xxhash.xxh3_128_digest(whole.encode(), 1)
    return xxhash.xxh3_128_digest(document.content)
