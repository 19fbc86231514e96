"""The last task of chunk: pack a stretch of the encoded documents, and write one shard."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.chunks import packing
from tokmill.chunks.blocks import Channels, DocumentError, Part, Sequences, load
from tokmill.chunks.copying import copy_runs
from tokmill.chunks.figures import Tally
from tokmill.chunks.formats import FORMATS
from tokmill.chunks.formats.npy import save
from tokmill.chunks.formats.parquet import write_pairs
from tokmill.chunks.rows import SEGMENT, SIDE_FOLDERS, STEM, Rows, filled_lengths
from tokmill.chunks.settings import Packing, Tail
from tokmill.core.arrays import Array, offsets_of

MAX_WINDOW_TOKENS = 100_000_000  # of one document, which is packed in memory
STRETCHES, LEAST_ROWS = 40, 16  # of a shard, within which `best_fit` may move a mixture's documents


class Layout(NamedTuple):
    """All that shapes a shard, but for its documents."""

    channels: Channels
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


def window_tokens(lengths: Array, numbers: Array, layout: Layout) -> Array:
    """About how many ids are stored for each document, with overlap, template and padding."""
    template = len(layout.prefix) + len(layout.suffix)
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
            int(numbers[lengths.argmax()]),
        )
    return stored


def _plan(documents: Sequences, layout: Layout) -> packing.Plan:
    if layout.packing == "none":
        return packing.one_each(documents.lengths)
    if layout.packing == "windows":
        width = layout.length - len(layout.prefix) - len(layout.suffix)
        return packing.windows(
            documents.offsets, documents.values["word_ids"], width, layout.stride
        )
    if layout.packing == "best_fit" and layout.mixed:
        span = max(LEAST_ROWS * layout.length, int(documents.offsets[-1]) // STRETCHES)
        return packing.best_fit_nearby(documents.lengths, layout.length, span)
    pack = packing.concat if layout.packing == "concat" else packing.best_fit
    plan = pack(documents.lengths, layout.length)
    if layout.tail == "drop":
        kept = plan.rows < documents.offsets[-1] // layout.length
        return packing.Plan(*(each[kept] for each in plan))
    return plan


def _fill(documents: Sequences, plan: packing.Plan, layout: Layout) -> Rows:
    segments = np.zeros(len(plan.rows), SEGMENT)
    segments["row"], segments["length"] = plan.rows, plan.lengths
    segments["document"] = documents.numbers[plan.documents]
    segments["start"] = plan.starts + documents.skipped * (plan.documents == 0)
    before = offsets_of(plan.lengths)[:-1]
    segments["column"] = before - before[np.searchsorted(plan.rows, plan.rows)] + len(layout.prefix)
    filled = filled_lengths(segments, len(layout.suffix))
    offsets = offsets_of(np.full_like(filled, layout.length) if layout.tail == "pad" else filled)
    if layout.packing == "concat" and offsets[-1] <= documents.offsets[-1]:  # nothing moves
        return Rows(
            {name: each[: offsets[-1]] for name, each in documents.values.items()},
            offsets,
            segments,
            filled,
        )
    blanks = {"ids": layout.pad, "mask": 0, "word_ids": -1}
    values = {
        name: np.full(offsets[-1], blanks[name], dtype) for name, dtype in layout.channels.items()
    }
    starts, places = (
        documents.offsets[plan.documents] + plan.starts,
        offsets[plan.rows] + segments["column"],
    )
    for name, target in values.items():
        copy_runs(documents.values[name], starts, target, places, plan.lengths)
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


def pack_shard(folder: Path, parts: Sequence[Part], layout: Layout) -> Tally:
    documents = load(parts, layout.channels, whole=layout.packing != "concat")
    plan = _plan(documents, layout)
    available, placed = int(documents.offsets[-1]), int(plan.lengths.sum())
    if not placed:
        return Tally(dropped=available)
    rows = _fill(documents, plan, layout)
    del documents
    kind = FORMATS[layout.format]
    write = write_pairs if layout.pairs else kind.write
    needs_labels = kind.has_columns and layout.tail == "pad" and "mask" not in rows.values
    write(folder / STEM, _with_padding_masked(rows) if needs_labels else rows)
    save(folder / "segments" / f"{STEM}.npy", rows.segments)
    for name, side in SIDE_FOLDERS.items():
        if name in rows.values and not kind.has_columns:
            shape = (-1, layout.length) if kind.row_ends == "fixed" else (-1,)
            save(folder / side / f"{STEM}.npy", rows.values[name].reshape(shape))
    filled, windows = int(rows.filled.sum()), layout.packing == "windows"
    return Tally(
        tokens=filled - available if windows else 0,  # those that encoding has not counted
        rows=len(rows.filled),
        padding=int(rows.offsets[-1]) - filled,
        dropped=max(0, available - placed),
        overlap=placed - available if windows else None,
        template=filled - placed if windows else None,
        labelled=int(np.count_nonzero(rows.values["mask"])) if "mask" in rows.values else None,
    )
