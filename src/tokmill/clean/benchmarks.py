"""Find the documents that share 13 words in a row with a benchmark."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokmill.clean.duplicates import ROWS, STARTS
from tokmill.clean.ngrams import ngrams
from tokmill.clean.verdicts import STAYS, FilteredShard
from tokmill.core.arrays import Array, offsets_of, write_array
from tokmill.core.work.keys import Stored

WORDS = 13
# `benchmark` is a place in `benchmark_names`; `record` counts on through all benchmarks' shards.
ENTRY = np.dtype([("hash", "<u8"), ("benchmark", "<u4"), ("record", "<u4")])
# Of each dropped row: the record that it quotes first, and the quotation's bytes in the row.
MATCH = np.dtype([("record", "<u4"), ("start", "<u4"), ("stop", "<u4")])
INDEX, SIEVE, MATCHES = "index.bin", "sieve.bin", "matches.bin"


@dataclass(frozen=True)
class Indexed:
    too_short: dict[str, int]  # by benchmark: records that nothing can match


@dataclass(frozen=True)
class Overlap:
    by_benchmark: dict[str, int]  # a document counts for each one that it matches


def benchmark_names(shards: list[FilteredShard]) -> list[str]:
    return [*dict.fromkeys(each.shard.source for each in shards)]


def index_benchmarks(folder: Path, shards: list[FilteredShard]) -> Indexed:
    """Each n-gram once for each benchmark that has it, sorted; and a sieve that others fail."""
    names, found, done = benchmark_names(shards), [np.empty(0, ENTRY)], 0
    too_short = dict.fromkeys(names, 0)
    for filtered in shards:
        name = filtered.shard.source
        for _, documents in filtered.documents():
            hashes, first, _ = ngrams(documents.texts, WORDS, any_number=False)
            found.append(entries := np.empty(len(hashes), ENTRY))
            entries["hash"], entries["benchmark"] = hashes, names.index(name)
            entries["record"] = np.repeat(np.arange(len(documents)) + done, np.diff(first))
            too_short[name] += int(np.count_nonzero(np.diff(first) == 0))
            done += len(documents)
    entries = np.concatenate(found)
    entries = entries[np.lexsort((entries["benchmark"], entries["hash"]))]
    keys = entries[["hash", "benchmark"]]
    entries = entries[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    sieve = np.zeros(16 << len(entries).bit_length(), bool)
    sieve[entries["hash"] & np.uint64(len(sieve) - 1)] = True
    write_array(folder / INDEX, entries)
    write_array(folder / SIEVE, sieve)
    return Indexed(too_short)


def _hits(hashes: Array, known: Array, sieve: Array) -> tuple[Array, Array]:
    """Pairs of an n-gram and an entry of the index that has it."""
    likely = np.flatnonzero(sieve[(hashes & np.uint64(len(sieve) - 1)).view(np.int64)])
    low, high = (known.searchsorted(hashes[likely], side) for side in ("left", "right"))
    offsets = offsets_of(high - low)
    places = np.repeat(low - offsets[:-1], high - low) + np.arange(offsets[-1])
    return np.repeat(likely, high - low), places


def find_overlap(folder: Path, filtered: FilteredShard, index: Stored, names: list[str]) -> Overlap:
    """Write the rows as duplicates.py does, and the first match of each."""
    entries, sieve = (
        np.fromfile(index.path / INDEX, ENTRY),
        np.memmap(index.path / SIEVE, bool, "r"),
    )
    known, stays = np.ascontiguousarray(entries["hash"]), filtered.verdicts()["reason"] == STAYS
    counts, dropped, matches = Counter[int](), [np.empty(0, np.uint32)], [np.empty(0, MATCH)]
    for rows, documents in filtered.documents():
        hashes, first, edges = ngrams(texts := documents.texts, WORDS, any_number=False)
        hits, places = _hits(hashes, known, sieve)
        owners = first.searchsorted(hits, "right") - 1
        hits, places, owners = (each[stays[owners + rows.start]] for each in (hits, places, owners))
        pairs = np.unique(owners * len(names) + entries["benchmark"][places])
        counts.update((pairs % len(names)).tolist())
        own, firsts = np.unique(owners, return_index=True)
        dropped.append((own + rows.start).astype(np.uint32))
        matches.append(found := np.empty(len(own), MATCH))
        found["record"] = entries["record"][places[firsts]]
        found["start"], found["stop"] = edges[hits[firsts]].T - texts.starts[own]
    write_array(folder / ROWS, *dropped)
    write_array(folder / STARTS, np.array([0, sum(map(len, dropped))], np.int64))
    write_array(folder / MATCHES, *matches)
    return Overlap({name: counts[number] for number, name in enumerate(names)})
