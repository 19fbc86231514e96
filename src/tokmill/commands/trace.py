"""tokmill trace: from some rows of chunks, or a training step, to the user's files and records."""

import json
from collections import Counter
from collections.abc import Iterator

from tokmill.chunks.reader import ChunkRows
from tokmill.chunks.rows import ChunkFigures
from tokmill.chunks.trace import origins
from tokmill.commands.show import find_built
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural, table
from tokmill.core.work.manifest import MANIFEST, open_artifact


def trace(
    target: str, wanted: range, split: str, step: int | None = None, phase: int | None = None
) -> Iterator[str]:
    """If a `step` is given, `wanted` has its rows."""
    folder = find_built(target)
    if not (folder / MANIFEST).is_file() or not open_artifact(folder).label.startswith("chunks/"):
        raise TokmillError(f"{target} holds no rows; give chunks/NAME")
    chunks, rows = open_artifact(folder, ChunkFigures), ChunkRows(folder, split, False, phase=phase)
    if wanted.start >= len(rows):
        steps = f", and so steps up to {(len(rows) - 1) // len(wanted):,}" * bool(
            step and len(rows)
        )
        where = split if phase is None else f"phase {phase}"
        raise TokmillError(
            f"{folder}: {where} has {plural(len(rows), 'row')}, numbered from 0{steps}"
        )
    wanted = range(wanted.start, max(wanted.start + 1, min(wanted.stop, len(rows))))
    segments = [rows.segments(row).tolist() for row in wanted]
    found = origins(chunks, split, [each[4] for row in segments for each in row])
    unit, sizes = "tokens" if chunks.figures.dtype else "bytes", Counter[str]()
    for row, own in zip(wanted, segments, strict=True):
        yield f"row {row:,} of {len(rows):,}: {plural(len({each[4] for each in own}), 'document')}"
        for _, column, length, _, number, _ in own:
            (source, file, record), kept = found[number]
            place = f"{file}:{record}" if file else "origin unknown until it is fetched again"
            fields = f"  {json.dumps(kept, ensure_ascii=False)}" if kept else ""
            yield f"  {unit} {column}:{column + length}  {source}  {place}{fields}"
            sizes[source] += length
    if step is not None:
        documents = Counter(origin.source for origin, _ in found.values())
        span = f"rows {wanted[0]:,} to {wanted[-1]:,}"
        yield f"step {step:,}: {span}, {plural(len(found), 'document')}"
        lines = [
            (label, f"{documents[label]:,}", f"{size:,}", f"{size / sizes.total():.1%}")
            for label, size in sizes.most_common()
        ]
        yield from (f"  {line}" for line in table([("source", "documents", unit, "share"), *lines]))
        yield f"The rows' fingerprint is {rows.fingerprint}; it should be the run's."
