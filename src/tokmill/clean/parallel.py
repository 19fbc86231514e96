"""Parallel text: the same passages in every language, in two halves.

One half steers training with `balance: parity`. The other is for reports, so no training document
may equal one of its texts.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from tokmill.clean.duplicates import save_hashes
from tokmill.clean.repairs import Repairs, repair_steps
from tokmill.core.arrays import string_column
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.phrases import plural, some
from tokmill.core.work.process import in_main_thread
from tokmill.documents.columns import TEXT
from tokmill.documents.figures import ParallelFigures
from tokmill.documents.sampling import content_draw
from tokmill.documents.shards import PARALLEL_FILES, Half, Shard
from tokmill.fetch.readers.parallel import CONTEXT, from_passage

Passages = dict[str, dict[str, str]]  # by key, then by label


@dataclass(frozen=True)
class Gathered:
    figures: ParallelFigures
    warnings: list[str]


def _passages(shards: list[Shard]) -> tuple[Passages, int]:
    """Of two texts for one passage and label the first holds. Also counts those that differ."""
    passages: Passages = {}
    rivals = 0
    for shard in shards:
        for row in (each for documents in shard.documents() for each in documents.values(TEXT)):
            key, texts = from_passage(row)
            known = passages.setdefault(key, {})
            for label in (each for each in texts if texts[each].strip()):
                rivals += known.setdefault(label, texts[label]) != texts[label]
    return passages, rivals


def _repaired(columns: list[list[str]], repairs: Repairs) -> list[list[str]]:
    try:
        for step in repair_steps(repairs).values():
            columns = [[*map(step, column)] for column in columns]
    except TimeoutError:
        raise SettingError(
            "replace", "a regex is stuck on the parallel text; simplify it"
        ) from None
    return columns


def gather_parallel(folder: Path, shards: list[Shard], repairs: Repairs) -> Gathered:
    """Write both halves, and the hashes of the texts that are for reports."""
    passages, rivals = _passages(shards)
    present = Counter(label for texts in passages.values() for label in texts)
    labels = sorted(present)
    if len(labels) < 2:
        raise TokmillError(
            f"the parallel text has {plural(len(labels), 'language')}; each record needs the same "
            "passage under several labels"
        )
    halves: dict[Half, list[dict[str, str]]] = {half: [] for half in PARALLEL_FILES}
    for key, texts in passages.items():
        if len(texts) == len(labels):
            # Without its context, so that one English text does not end in both halves.
            is_first = content_draw(key.rpartition(CONTEXT)[2].encode(), "parallel") < 0.5
            halves["steering" if is_first else "report"].append(texts)
    complete = sum(map(len, halves.values()))
    sparse = (f"{each} has {present[each]:,}" for each in sorted(labels, key=present.__getitem__))
    told = f"{complete:,} of {plural(len(passages), 'parallel passage')} have every language"
    advice = f"({some(sparse, 3)}); choose languages with field, or for gettext with where"
    if not all(halves.values()):
        raise TokmillError(f"only {told}, which cannot fill two halves {advice}, or add passages")
    (folder / "parallel").mkdir()
    for half, rows in halves.items():
        columns = [[row[label] for row in rows] for label in labels]
        if repair_steps(repairs):
            columns = in_main_thread(_repaired, columns, repairs)
        encoded = [[text.encode() for text in column] for column in columns]
        table = pa.Table.from_arrays([*map(string_column, encoded)], labels)
        pq.write_table(
            table, str(folder / PARALLEL_FILES[half]), compression="zstd", store_schema=False
        )
        if half == "report":
            digests = [xxhash.xxh3_128_digest(text) for column in encoded for text in column]
            save_hashes(folder, b"".join(digests), np.arange(len(digests)))
    figures = ParallelFigures(
        labels, len(halves["steering"]), len(halves["report"]), len(passages) - complete, rivals
    )
    warnings = [f"only {told}, and the others are left out {advice}"]
    return Gathered(figures, warnings if complete < len(passages) / 2 else [])
