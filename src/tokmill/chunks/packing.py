"""The last task of chunk: plan which stretch goes into which row, fill those, write a shard.

concat     |aaaaabbb|bbccc...|    every row full, documents cut anywhere
best_fit   |aaaaaccc|bbbbb...|    only documents longer than a row are cut
windows    |<aaaa>..|<aaa>...|    one document a row, overlapping, cut between words
none       |aaaaa|bbbbb|ccc|
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks.blocks import DocumentError, copy_runs
from tokmill.chunks.formats import FORMATS
from tokmill.chunks.formats.npy import save
from tokmill.chunks.formats.parquet import write_pairs
from tokmill.chunks.gather import Contents, Gathered
from tokmill.chunks.indexed import write_index
from tokmill.chunks.rows import SEGMENT, SIDE_FOLDERS, STEM, RowFigures, Rows, filled_lengths
from tokmill.chunks.settings import INDEXED, Packing, Tail
from tokmill.core.arrays import Array, batches, offsets_of


class Plan(NamedTuple):
    """Segments in the order in which they are written: one entry in each array for each."""

    rows: Array
    documents: Array
    starts: Array  # within the document
    lengths: Array


def _repeat(counts: Array) -> tuple[Array, Array]:
    """
    >>> [each.tolist() for each in _repeat(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    items = np.repeat(np.arange(len(counts)), counts)
    return items, np.arange(len(items)) - offsets_of(counts)[items]


def one_each(lengths: Array) -> Plan:
    documents = np.flatnonzero(lengths)
    return Plan(np.arange(len(documents)), documents, np.zeros_like(documents), lengths[documents])


def concat(lengths: Array, width: int) -> Plan:
    offsets = offsets_of(lengths)
    first_rows = offsets[:-1] // width
    documents, nth = _repeat(((offsets[1:] - 1) // width - first_rows + 1) * (lengths > 0))
    rows = first_rows[documents] + nth
    begins = np.maximum(offsets[documents], rows * width)
    ends = np.minimum(offsets[documents + 1], (rows + 1) * width)
    return Plan(rows, documents, begins - offsets[documents], ends - begins)


def broken_at(order: Iterable[Array], size: int) -> Iterator[Array]:
    """With every entry cut in two that reaches over a multiple of `size` tokens."""
    before = 0
    for entries in order:
        plan = concat(np.append(before, entries["length"]), size)
        plan = Plan(*(each[plan.documents > 0] for each in plan))
        parts = entries[plan.documents - 1]
        parts["position"] += plan.starts
        parts["start"], parts["length"] = plan.starts, plan.lengths
        before = (before + int(plan.lengths.sum())) % size
        yield parts


def best_fit(lengths: Array, width: int) -> Plan:
    """Longest first, each stretch goes into the fullest row that still has room for it."""
    documents, nth = _repeat(-(-lengths // width))
    sizes = np.minimum(width, lengths[documents] - nth * width)
    homes = np.arange(len(sizes))  # a row is named after the stretch that opens it
    gaps: list[int] = []  # the distinct amounts of room that rows have, in order
    rows_with: dict[int, list[int]] = {}
    order = np.argsort(-sizes, kind="stable")[np.count_nonzero(sizes == width) :]
    for item, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        home, gap = item, width
        if (index := bisect_left(gaps, size)) < len(gaps):
            gap = gaps[index]
            home = homes[item] = rows_with[gap].pop()
            if not rows_with[gap]:
                del gaps[index], rows_with[gap]
        if left := gap - size:
            if left not in rows_with:
                insort(gaps, left)
            rows_with.setdefault(left, []).append(home)
    order = np.argsort(homes, kind="stable")  # so rows stay close to the documents' order
    rows = np.cumsum(np.diff(homes[order], prepend=-1) > 0) - 1
    return Plan(rows, documents[order], nth[order] * width, sizes[order])


def best_fit_nearby(lengths: Array, width: int, span: int) -> Plan:
    """Among the documents of about `span` tokens at a time, so that none moves further."""
    plans, rows = [], 0
    for start, stop in batches(offsets_of(lengths), span):
        plan = best_fit(lengths[start:stop], width)
        plans.append(plan._replace(rows=plan.rows + rows, documents=plan.documents + start))
        rows += int(plan.rows.max(initial=-1)) + 1
    return (
        Plan(*map(np.concatenate, zip(*plans, strict=True))) if plans else best_fit(lengths, width)
    )


def windows(offsets: Array, word_ids: Array, width: int, stride: int) -> Plan:
    """Only a word that is longer than a window is cut."""
    segments = []
    for document, (begin, end) in enumerate(pairwise(offsets.tolist())):
        if end - begin <= width:
            if end > begin:
                segments.append((document, 0, end - begin))
            continue
        edges = [0, *(np.flatnonzero(np.diff(word_ids[begin:end])) + 1).tolist(), end - begin]
        start = stop = 0
        while stop < end - begin:
            word_end = edges[bisect_right(edges, stop)]  # this window must get at least so far
            earliest = max(stop - stride, start + 1, word_end - width) if stop else 0
            start = min(stop, edges[bisect_left(edges, earliest)])
            last_edge = edges[bisect_right(edges, start + width) - 1]
            stop = last_edge if last_edge > stop else start + width
            segments.append((document, start, stop - start))
    documents, starts, lengths = np.array(segments, np.int64).reshape(-1, 3).T
    return Plan(np.arange(len(segments)), documents, starts, lengths)


MAX_WINDOW_TOKENS = 100_000_000  # of one document, which is packed in memory
STRETCHES, LEAST_ROWS = 40, 16  # of a shard, within which `best_fit` may move a mixture's documents


class Layout(NamedTuple):
    """All that shapes a shard, but for its documents."""

    format: str
    packing: Packing
    length: int
    stride: int
    tail: Tail | None
    pad: int
    prefix: list[int]  # the tokenizer's template around a window
    suffix: list[int]
    pairs: bool  # whether each document is a preference pair
    mixed: bool  # whether the order of the documents holds a mixture's shares


def window_tokens(entries: Array, layout: Layout) -> Array:
    """About how many ids are stored for each document, with overlap, template and padding."""
    lengths, template = entries["length"], len(layout.prefix) + len(layout.suffix)
    width = layout.length - template
    rows = (lengths > 0) - (-np.maximum(0, lengths - width) // (width - layout.stride))
    stored: Array = lengths + np.maximum(0, rows - 1) * layout.stride + rows * template
    if layout.tail == "pad":
        stored = rows * layout.length
    if stored.max(initial=0) > MAX_WINDOW_TOKENS:
        raise DocumentError(
            "stride",
            f"{{}}, with {lengths.max():,} tokens, would become {stored.max():,} in windows, "
            f"and the limit is {MAX_WINDOW_TOKENS:,}; lower it, or set clean.max_chars",
            int(entries["document"][lengths.argmax()]),
        )
    return stored


def _plan(lengths: Array, values: dict[str, Array], layout: Layout) -> Plan:
    if layout.packing == "none":
        return one_each(lengths)
    if layout.packing == "windows":
        width = layout.length - len(layout.prefix) - len(layout.suffix)
        return windows(offsets_of(lengths), values["word_ids"], width, layout.stride)
    if layout.packing == "best_fit" and layout.mixed:
        span = max(LEAST_ROWS * layout.length, int(lengths.sum()) // STRETCHES)
        return best_fit_nearby(lengths, layout.length, span)
    plan = (concat if layout.packing == "concat" else best_fit)(lengths, layout.length)
    if layout.tail == "drop":
        kept = plan.rows < lengths.sum() // layout.length
        return Plan(*(each[kept] for each in plan))
    return plan


def _fill(contents: Gathered, plan: Plan, layout: Layout) -> Rows:
    given = contents.values
    segments, entries = np.zeros(len(plan.rows), SEGMENT), contents.entries[plan.documents]
    segments["row"], segments["length"] = plan.rows, plan.lengths
    segments["document"], segments["source"] = entries["document"], entries["source"]
    segments["start"] = entries["start"] + plan.starts
    before = offsets_of(plan.lengths)[:-1]
    segments["column"] = before - before[np.searchsorted(plan.rows, plan.rows)] + len(layout.prefix)
    filled = filled_lengths(segments, len(layout.suffix))
    offsets = offsets_of(np.full_like(filled, layout.length) if layout.tail == "pad" else filled)
    if layout.packing == "concat" and offsets[-1] <= contents.offsets[-1]:  # nothing moves
        return Rows(
            {k: each[: offsets[-1]] for k, each in given.items()}, offsets, segments, filled
        )
    blanks = {"ids": layout.pad, "mask": 0, "word_ids": -1}
    values = {name: np.full(offsets[-1], blanks[name], each.dtype) for name, each in given.items()}
    starts = contents.offsets[plan.documents] + plan.starts
    for name, target in values.items():
        copy_runs(
            given[name], starts, target, offsets[plan.rows] + segments["column"], plan.lengths
        )
    for index, token in enumerate(layout.prefix):
        values["ids"][offsets[:-1] + index] = token
    for index, token in enumerate(layout.suffix, -len(layout.suffix)):
        values["ids"][offsets[:-1] + filled + index] = token
    return Rows(values, offsets, segments, filled)


def _with_padding_masked(rows: Rows) -> Rows:
    """A trainer that is given no labels learns every id, the padding too."""
    runs = np.stack([rows.filled, np.diff(rows.offsets) - rows.filled], 1).ravel()
    mask = np.repeat(np.tile(np.array([1, 0], np.uint8), len(rows.filled)), runs)
    return rows._replace(values=rows.values | {"mask": mask})


def _write(folder: Path, rows: Rows, layout: Layout) -> None:
    kind = FORMATS[layout.format]
    write = write_pairs if layout.pairs else kind.write
    needs_labels = kind.has_columns and layout.tail == "pad" and "mask" not in rows.values
    write(folder / STEM, _with_padding_masked(rows) if needs_labels else rows)
    save(folder / "segments" / f"{STEM}.npy", rows.segments)
    for name, side in SIDE_FOLDERS.items():
        if name in rows.values and not kind.has_columns:
            shape = (-1, layout.length) if kind.row_ends == "fixed" else (-1,)
            save(folder / side / f"{STEM}.npy", rows.values[name].reshape(shape))


def pack_shards(folder: Path, contents: Contents, layout: Layout) -> list[RowFigures]:
    return [_pack(own, each, layout) for own, each in contents.shards(folder)]


def _pack(folder: Path, contents: Gathered, layout: Layout) -> RowFigures:
    plan = _plan(contents.entries["length"], contents.values, layout)
    available, placed = int(contents.offsets[-1]), int(plan.lengths.sum())
    if not placed:
        return RowFigures(dropped=available)
    rows = _fill(contents, plan, layout)
    if layout.format == INDEXED:
        entries = contents.entries[plan.documents]
        write_index(
            folder / STEM, rows.segments, entries["block"], entries["position"] + plan.starts
        )
    else:
        _write(folder, rows, layout)
    filled, windows = int(rows.filled.sum()), layout.packing == "windows"
    return RowFigures(
        tokens=filled - available if windows else 0,  # those that encoding has not counted
        rows=len(rows.filled),
        padding=int(rows.offsets[-1]) - filled,
        dropped=max(0, available - placed),
        overlap=placed - available if windows else None,
        template=filled - placed if windows else None,
        labelled=int(np.count_nonzero(rows.values["mask"])) if "mask" in rows.values else None,
    )
