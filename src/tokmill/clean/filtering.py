"""The first task of clean: decide about each row of a raw shard, without regard to other shards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from tokmill.clean.batch import Batch, EditCounts
from tokmill.clean.duplicates import save_hashes, saving_origins
from tokmill.clean.filters import FILTERS, length
from tokmill.clean.filters.filter import Check, Drop
from tokmill.clean.filters.language import language_of
from tokmill.clean.filters.own import EDITED, OwnCheck, OwnFilter, own_check
from tokmill.clean.lines import LineRemover
from tokmill.clean.originals import fetched_hashes, identity, save_fetched
from tokmill.clean.quality.judging import apply_quality
from tokmill.clean.quality.scripts import ScriptCounts, Scripts
from tokmill.clean.quality.settings import RULES, Quality
from tokmill.clean.repairs import Repairs, repair_steps, withheld
from tokmill.clean.repeated_lines import RepeatedLines, remove_lines
from tokmill.clean.verdicts import (
    CHANGES,
    EVIDENCE,
    LABELS,
    STAYS,
    VERDICT,
    VERDICTS,
    Example,
    write_some_rows,
)
from tokmill.core.arrays import Array, numbers, string_column, write_array
from tokmill.core.errors import SettingError
from tokmill.core.files import write_json
from tokmill.core.settings import Share, Size
from tokmill.core.work.keys import Stored
from tokmill.core.work.process import in_main_thread
from tokmill.documents.columns import MESSAGES, TEXT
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
_FILTERS = [each.settings for each in reversed(FILTERS)]


class Clean(OwnFilter, Quality, *_FILTERS, RepeatedLines, Repairs):  # type: ignore[misc]
    """In this order: repairs, repeated lines, filters, quality rules, duplicates."""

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

    @property
    def skipped_labels(self) -> list[str]:
        """By `repeated_lines`."""
        return self.left_alone if self.repeated_lines_skip is None else self.repeated_lines_skip

    def settled(self, has_own_heldout: bool) -> Self:
        by_default = "holdout" not in self.model_fields_set
        return self.model_copy(update={"holdout": 0.0}) if has_own_heldout and by_default else self


@dataclass(frozen=True)
class Filtered:
    # By label, and by the step that edited them
    repaired: dict[str, dict[str, int]]  # documents
    removed: dict[str, dict[str, int]]  # bytes
    examples: list[Example]
    reasons: list[str]  # REASONS, and then those of the quality rules and the user's filter
    scripts: dict[str, Scripts]  # by label, where quality rules apply
    unknown: list[str]  # attributes that the user's filter has set in vain


def runs_in_python(settings: Clean) -> bool:
    """Whether filtering holds the GIL for long."""
    slow = (each.make(settings) for each in FILTERS if not each.quick)
    return bool(
        repair_steps(settings) or any(slow) or settings.filter or settings.label_by_language
    )


def filter_rows(
    folder: Path, shard: Shard, settings: Clean, own: Stored | None, lines: Stored | None
) -> Filtered:
    """`own` is the file of the user's filter, and `lines` has the hashes of those to remove."""
    if settings.has_pattern or any(each.may_hang and each.make(settings) for each in FILTERS):
        return in_main_thread(_filter, folder, shard, settings, own, lines)
    return _filter(folder, shard, settings, own, lines)


def _filter(
    folder: Path, shard: Shard, settings: Clean, own: Stored | None, lines: Stored | None
) -> Filtered:
    # A benchmark is repaired too, or `replace` would hide quotations. Passages are, later on.
    repairs = {} if shard.use == "parallel" or shard.is_frozen else repair_steps(settings)
    checks: list[Check] = [lambda document: ASIDE[str(shard.use)]] if shard.is_aside else []
    findings, labels, language, function = _Findings(shard, settings), list[str](), None, None
    if not (shard.is_aside or shard.is_frozen):
        checks = [check for each in FILTERS if (check := each.make(settings))]
        language = partial(language_of, settings=settings) if settings.label_by_language else None
        taken = {*REASONS, *RULES, *FETCH_REASONS}
        function = own and own_check(
            own, str(settings.filter), shard.columns, taken, findings.unknown
        )
    remover = lines and LineRemover(np.fromfile(lines.path, np.uint64))
    for batch in map(Batch, saving_origins(folder, shard)):
        batch.repair(repairs)
        if remover:
            remove_lines(batch, remover, settings.skipped_labels, drops=settings.min_chars > 0)
        _check(batch, batch.rows, checks, language)
        checked = len(batch.edits)
        if not shard.is_frozen:
            # The user's held-out text only loses the same lines, so that its copies are found.
            apply_quality(batch, settings, findings.scripts, drops=not shard.is_heldout)
        if function:
            _ask(batch, function)
        if edited := [row for row in batch.edited(checked) if row not in batch.drops]:
            _check(batch, [batch.rows[row] for row in edited], [length.check_of(settings)])
        findings.add(batch)
        labels += batch.labels if language else ()
    if language:
        write_json(folder / LABELS, labels)
    return findings.save(folder)


def _check(
    batch: Batch,
    documents: list[Document],
    checks: list[Check],
    label_of: Callable[[Document], str] | None = None,
) -> None:
    """Labels are given here too, so that a document's language is detected only once."""
    labels = []
    for document in documents:
        if label_of:
            labels.append(label_of(document))
        for check in () if document.row in batch.drops else checks:
            if found := check(document):
                batch.drops[document.row] = found if isinstance(found, Drop) else Drop(found, "")
                break
    if label_of:
        batch.labels = labels


def _ask(batch: Batch, function: OwnCheck) -> None:
    texts = {}
    for document in (each for each in batch.rows if each.row not in batch.drops):
        if isinstance(answer := function(document), str):
            batch.drops[document.row] = Drop(answer, "")
        elif answer is not None:
            texts[document.row] = answer
    batch.edit(EDITED, [*texts], [*texts.values()])


class _Findings:
    """Gathers what became of a shard's batches, for the later tasks."""

    def __init__(self, shard: Shard, settings: Clean) -> None:
        self.verdicts, self.hashes = np.zeros(shard.amount.documents, VERDICT), bytearray()
        self.verdicts["reason"], self.verdicts["held_out"] = STAYS, shard.is_heldout
        self.holdout, self.start = 0 if shard.is_heldout else settings.holdout, 0
        self.codes = {reason: code for code, reason in enumerate(REASONS)}
        self.edits = EditCounts(partial(withheld, settings=settings))
        self.files: dict[str, list[tuple[Array, pa.Table]]] = {CHANGES: [], EVIDENCE: []}
        self.is_frozen, self.fetched_rows, self.fetched = shard.is_frozen, list[int](), bytearray()
        self.scripts, self.unknown = ScriptCounts(), set[str]()

    def add(self, batch: Batch) -> None:
        start, self.start = self.start, self.start + len(batch.rows)
        self.hashes += b"".join(map(identity, batch.rows))
        for row, digest in fetched_hashes(batch, self.is_frozen):
            self.fetched_rows.append(start + row)
            self.fetched += digest
        if self.holdout:
            draws = [content_draw(each.content, "holdout") for each in batch.rows]
            self.verdicts["held_out"][start : self.start] = np.less(draws, self.holdout)
        if dropped := sorted(batch.drops):
            rows, drops = start + np.array(dropped), [batch.drops[row] for row in dropped]
            self.verdicts["reason"][rows] = [self._code(each.reason) for each in drops]
            evidence = string_column([each.evidence.encode() for each in drops])
            self.files[EVIDENCE].append((rows, pa.Table.from_arrays([evidence], [EVIDENCE])))
        if edited := batch.edited():
            self.edits.add(batch)
            table, rows = batch.documents.table, np.array(edited)
            table = table.select([name for name in (TEXT, MESSAGES) if name in table.column_names])
            self.files[CHANGES].append((start + rows, table.take(numbers(rows))))

    def _code(self, reason: str) -> int:
        if self.codes.setdefault(reason, len(self.codes)) == STAYS:
            problem = f"it gives too many reasons, such as {reason!r}; use a few fixed texts"
            raise SettingError("filter", problem)
        return self.codes[reason]

    def save(self, folder: Path) -> Filtered:
        for name, parts in self.files.items():
            write_some_rows(folder / name, parts)
        write_array(folder / VERDICTS, self.verdicts)
        save_hashes(folder, bytes(self.hashes), np.flatnonzero(self.verdicts["reason"] == STAYS))
        save_fetched(folder, self.fetched_rows, bytes(self.fetched))
        repaired, removed = (
            {label: dict(each) for label, each in counts.items()}
            for counts in (self.edits.documents, self.edits.bytes)
        )
        scripts, unknown = self.scripts.by_label(), sorted(self.unknown)
        return Filtered(repaired, removed, self.edits.examples, [*self.codes], scripts, unknown)
