"""Put documents to the rule sets."""

from itertools import groupby
from typing import Any

import numpy as np

from tokmill.clean.batch import Batch
from tokmill.clean.filters.filter import Drop, beyond
from tokmill.clean.quality import c4
from tokmill.clean.quality.rules import ratio
from tokmill.clean.quality.scripts import ScriptCounts
from tokmill.clean.quality.settings import RULE_SETS, Chosen, Quality
from tokmill.clean.quality.words import cut
from tokmill.core.arrays import Array, batches, offsets_of
from tokmill.core.spans import Texts
from tokmill.documents.columns import MESSAGES, SOURCE

EDITED = "edited by c4"
PIECE = 1_000_000  # bytes that are cut into words at once, which takes up to 64 times as many
FEW_SENTENCES = "c4.min_sentences"


def _pieces(texts: Texts) -> tuple[Texts, Array]:
    """A long text is cut, at a line end or a space if it has one. And each text's first piece."""
    cuts, owners = [], []
    for text in np.flatnonzero(texts.ends - texts.starts > PIECE).tolist():
        start = int(texts.starts[text])
        while texts.ends[text] - start > PIECE:
            window = texts.data[start : start + PIECE].tobytes()
            found = window.rfind(b"\n", PIECE // 2) + 1 or window.rfind(b" ", PIECE // 2) + 1
            start += found or PIECE
            while texts.data[start] & 0xC0 == 0x80:
                start -= 1
            cuts.append(start)
            owners.append(text)
    places, numbers = np.array(owners, np.int64), np.arange(texts.size)
    starts, ends = np.insert(texts.starts, places + 1, cuts), np.insert(texts.ends, places, cuts)
    return Texts(texts.data, starts, ends), numbers + places.searchsorted(numbers)


def counts_of(texts: Texts, rule_sets: list[Chosen]) -> list[Array]:
    """For each of some rule sets that edit nothing, a row of counts for each text."""
    pieces, firsts = _pieces(texts)
    kernels: list[Any] = [RULE_SETS[each.name].counts for each in rule_sets]
    found = []
    for start, stop in batches(offsets_of(pieces.ends - pieces.starts), PIECE):
        words = cut(pieces.select(slice(start, stop)))
        found.append([of(words, each.limits) for of, each in zip(kernels, rule_sets, strict=True)])
    return [np.add.reduceat(np.concatenate(each), firsts) for each in zip(*found, strict=True)]


def _objections(chosen: Chosen, counts: Array) -> dict[int, Drop]:
    """By text, that of the first rule that it fails."""
    rule_set, found, passes = RULE_SETS[chosen.name], {}, np.ones(len(counts), bool)
    for (name, rule), values in zip(rule_set.rules.items(), rule_set.values(counts), strict=True):
        if (limit := getattr(chosen.limits, name)) is not None:
            fails = passes & (values < limit if name.startswith("min_") else values > limit)
            passes, reason = passes & ~fails, f"{chosen.name}.{name}"
            for text, value in zip(
                fails.nonzero()[0].tolist(), values[fails].tolist(), strict=True
            ):
                found[text] = Drop(reason, beyond(rule.measure, value, limit))
    return found


def _judge(batch: Batch, rows: Array, rule_sets: list[Chosen], drops: bool) -> None:
    def passing(chosen: Chosen, counts: Array) -> Array:
        found, passes = _objections(chosen, counts), np.ones(len(rows), bool)
        passes[[*found]] = False
        for text in found if drops else ():
            batch.drops.setdefault(int(rows[text]), found[text])
        return passes

    for edits, group in groupby(rule_sets, lambda each: each.c4):  # those between share a pass
        run = [*group]
        if not len(rows := rows[batch.stays()[rows]]):
            return
        texts = batch.documents.texts.select(rows)
        if edits:
            left, counts = c4.remove_lines(texts, edits)
            changed = (passes := passing(run[0], counts)) & (counts[:, c4.CHANGED] > 0)
            lost = 1 - ratio(left.ends - left.starts, texts.ends - texts.starts)
            for text in np.flatnonzero(
                ~passes & (lost > 0.5) & (texts.ends > texts.starts) & drops
            ).tolist():
                reason, evidence = batch.drops[row := int(rows[text])]
                if reason == FEW_SENTENCES:
                    told = f"{evidence}, after c4 removed lines with {lost[text]:.0%} of the text"
                    batch.drops[row] = Drop(reason, told)
            batch.edit(EDITED, rows[changed].tolist(), left.select(changed).to_bytes())
        elif drops:
            for chosen, counts in zip(run, counts_of(texts, run), strict=True):
                passing(chosen, counts)


def apply_quality(batch: Batch, settings: Quality, scripts: ScriptCounts, *, drops: bool) -> None:
    """Conversations are left alone. If nothing `drops`, only the lines of c4 are removed."""
    if not (settings.quality or settings.quality_by_source):
        return
    own, before = settings.quality_by_source or {}, batch.documents
    rows = np.flatnonzero((before.lengths(MESSAGES) == 0) & batch.stays()).tolist()
    groups: dict[str | None, list[int]] = {} if own else {None: rows}
    for row in rows if own else ():
        labels = before.values(SOURCE)[row], batch.labels[row]  # from fetch, and any language
        groups.setdefault(next((each for each in labels if each in own), None), []).append(row)
    for label, alike in groups.items():
        if alike and (rule_sets := settings.quality if label is None else own[label]):
            edits = len(batch.edits)
            _judge(batch, chosen := np.array(alike), rule_sets, drops)
            if drops:
                after = batch.documents.texts.select(chosen) if batch.edits[edits:] else None
                names = [batch.labels[row] for row in alike]
                scripts.add(names, before.texts.select(chosen), after, batch.stays()[chosen])
