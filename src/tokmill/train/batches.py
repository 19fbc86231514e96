"""Counted words as training takes them: in batches for all cores, if they fit in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import Array, batches
from tokmill.core.errors import SettingError
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.phrases import size
from tokmill.core.spans import Ids, Spans, WordModel
from tokmill.core.work.tasks import in_threads
from tokmill.count.counts import CountFigures, Remainder, WordGroup
from tokmill.train.merge import kernels as kernels


class Symbols(NamedTuple):
    """Words as token ids: word `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array
    counts: Array


BATCH_BYTES = 500_000


def in_batches(groups: Iterable[WordGroup]) -> Iterator[WordGroup]:
    for words, times in groups:
        offsets = np.append(0, words.ends)
        for start, stop in batches(offsets, BATCH_BYTES):
            yield WordGroup(Spans.of(words.data, offsets[start : stop + 1]), times[start:stop])


def encoded(groups: Iterable[WordGroup], encode: WordModel) -> Iterator[Symbols]:
    return in_threads(lambda each: Symbols(*encode(each.words), each.counts), in_batches(groups))


@kernel
def _add_occurrences(ids: Array, offsets: Array, times: Array, totals: Array) -> None:
    for word in range(len(times)):
        for index in range(at(offsets, word), at(offsets, word + 1)):
            totals[np.uint64(at(ids, index))] += times[word]


def occurrences(words: Ids, times: Array, size: int) -> Array:
    """Of each token. They are whole numbers, which add up exactly in any order."""
    _add_occurrences(*words, times, totals := np.zeros(size))
    return totals


def usage(groups: Iterable[WordGroup], encode: WordModel, size: int) -> Array:
    """How often each token occurs."""
    found = in_threads(lambda x: occurrences(encode(x.words), x.counts, size), in_batches(groups))
    return sum(found, np.zeros(size))


BYTES_PER_CELL = 18  # a cell, 1.5 places, and the notes of a frequent pair
PARITY_BYTES_PER_CELL = 60  # it keeps every pair, and with global merges each word twice
BYTES_PER_TOKEN = 3000  # the pair table, the heap, and the vocabulary as Python and JSON text
MAX_CELLS = 2**31 - 16


def check_memory(
    counts: CountFigures, vocab_size: int, bytes_per_symbol: float = 1, balance: str | None = None
) -> int:
    """The most cells that the words can need. Stops, naming a remedy, if they will not fit."""
    budget, per_cell = machine.memory(), PARITY_BYTES_PER_CELL if balance else BYTES_PER_CELL

    def cells(row: Remainder) -> int:
        return int(row.bytes / bytes_per_symbol) + row.distinct

    def need(cell_count: int) -> int:
        return cell_count * per_cell + min(vocab_size, cell_count) * BYTES_PER_TOKEN

    def fits(cell_count: int) -> bool:
        return need(cell_count) <= budget and cell_count <= MAX_CELLS

    everything, *fewer = counts.by_min_count
    if fits(cells(everything)):
        return everything.bytes + everything.distinct
    share = 1.0
    while share > 1e-9 and not fits(int(cells(everything) * share)):
        share *= 0.9
    # Distinct words grow more slowly than text does, but no more slowly than its square root.
    sample = counts.bytes * share**2
    advice = (
        f"sample: {size(sample).replace(' ', '')}" if sample >= 1000 else "TOKMILL_MEMORY higher"
    )
    if row := next((row for row in fewer if row.distinct and fits(cells(row))), None):
        advice = f"min_count: {row.min_count} (about {size(need(cells(row)))}), or {advice}"
    limit = f"{size(budget)} is allowed (TOKMILL_MEMORY)"
    if cells(everything) > MAX_CELLS:
        limit = f"the merge loop holds at most {MAX_CELLS:,} symbols"
    raise SettingError(
        "words",
        f"training needs about {size(need(cells(everything)))} of memory, "
        f"and {limit}; set {advice}",
    )
