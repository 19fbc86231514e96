"""Find near duplicates across shards, by MinHash as FineWeb does.

A document's sketch is the least value of its 5-grams under each of 112 hash functions, in 14 bands
of 8. Two documents with one equal band are linked, and the first of each linked group stays, as
in duplicates.py. Linked conversations are then checked one by one: see near_conversations.py.

The search takes 230 bytes of disk for each document.
"""

from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from tokmill.clean.duplicates import (
    HAS_COPIES,
    LINKS,
    Duplicates,
    Line,
    by_shard,
    join_groups,
    links_of,
)
from tokmill.clean.hashes import Fields, concatenate, entry, partitioned, write_sorted
from tokmill.clean.near_conversations import INDEX, LINKED, TURNS, WORDS, check_links
from tokmill.clean.ngrams import ngrams
from tokmill.clean.turns import SYSTEM, parts_of, viewed
from tokmill.clean.verdicts import STAYS, FilteredShard
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.jit.kernel import at, kernel, mix, shift_right, wide
from tokmill.core.records import Json
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Work
from tokmill.core.work.tree import MERGED, Node
from tokmill.documents.columns import MESSAGES, TOOLS

BANDS, PER_BAND = 14, 8
BAND: Fields = (("high", "<u8"), ("number", "<i8"))
SKETCHES = "bands.bin"
CHECKS_PER_TASK = 5000
SPREAD = np.uint64(0x9E3779B97F4A7C15)  # it is odd, so no two numbers times it are equal


@kernel
def _sketch(values: Array, first: Array, factors: Array, terms: Array, bands: Array) -> None:
    for text in range(len(first) - 1):
        own = values[at(first, text) : at(first, text + 1)]
        for band in range(BANDS):
            whole = band + 1
            for function in range(band * PER_BAND, (band + 1) * PER_BAND):
                factor, term, least = factors[function], terms[function], np.uint32(0xFFFFFFFF)
                for index in range(len(own)):
                    least = min(least, np.uint32(own[index] * factor + term))
                whole = mix((whole ^ wide(least)) * 0x1E3779B97F4A7C15)
            bands[text, band] = whole ^ shift_right(whole, 32)


def bands_of(texts: Texts) -> tuple[Array, Array]:
    """A row for each text, and whether it has enough words to be compared."""
    hashes, first, _ = ngrams(texts, WORDS, any_number=True)
    seeds = [xxhash.xxh32_intdigest(bytes([n])) for n in range(2 * BANDS * PER_BAND)]
    factors, terms = np.array(seeds, np.uint32).reshape(2, -1)
    bands = np.empty((texts.size, BANDS), np.int64)
    _sketch(
        (hashes >> np.uint64(32)).astype(np.uint32), first, factors | np.uint32(1), terms, bands
    )
    return bands.view(np.uint64), np.diff(first) > 0


def _exchange(turns: list[Json], tools: Any) -> str:
    """Without the system prompt and the tools, which any number of conversations may share."""
    return "\n".join(
        part for turn in turns if turn["role"] not in SYSTEM for part in parts_of(turn)
    )


def sketch_rows(folder: Path, filtered: FilteredShard) -> None:
    stays, found = filtered.verdicts()["reason"] == STAYS, [np.empty(0, entry(BAND))]
    for rows, documents in filtered.documents():
        bands, is_long = bands_of(viewed(documents, _exchange))
        bands[documents.lengths(MESSAGES) > 0] ^= np.uint64(1)  # linked only to conversations
        chosen = np.flatnonzero(is_long & stays[rows.start : rows.stop])
        found.append(entries := np.empty(len(chosen) * BANDS, entry(BAND)))
        entries["high"], entries["number"] = (
            bands[chosen].ravel(),
            np.repeat(chosen + rows.start, BANDS),
        )
    write_sorted(folder / SKETCHES, np.concatenate(found))


def gather_linked(
    folder: Path, filtered: FilteredShard, copies: Duplicates, groups: Stored, start: int
) -> None:
    """Write a shard's linked conversations, to be checked; and its other links, which hold."""
    count, own = filtered.shard.amount.documents, copies.read()
    numbers, firsts = np.arange(start, start + count), np.arange(start, start + count)
    firsts[own.rows] = own.originals
    has_copies = read_range(groups.path / HAS_COPIES, np.uint8, start, start + count)
    is_linked = has_copies | (firsts != numbers)
    is_talk, sizes = np.zeros(count, bool), []
    with (folder / TURNS).open("wb") as turns:
        for rows, documents in filtered.documents() if filtered.shard.amount.conversations else ():
            messages, tools = documents.values(MESSAGES), documents.values(TOOLS)
            for row in np.flatnonzero(is_linked[rows.start : rows.stop]).tolist():
                if messages[row]:
                    sizes.append(turns.write(f"[{messages[row]}, {tools[row] or 'null'}]".encode()))
                    is_talk[rows[row]] = True
    index = np.empty(len(sizes), entry(LINKED))
    index["high"], index["document"] = firsts[is_talk].astype(np.uint64) * SPREAD, numbers[is_talk]
    index["number"], index["size"] = offsets_of(sizes)[:-1], sizes
    write_sorted(folder / INDEX, index)
    write_array(folder / LINKS, np.stack([numbers, firsts], 1)[(firsts != numbers) & ~is_talk])


def _checked(
    shards: Sequence[FilteredShard], groups: Saved[list[Line]], work: Work
) -> list[Stored]:
    """The links that are left when those of conversations are checked."""
    starts, whole = offsets_of([x.shard.amount.documents for x in shards]).tolist(), groups.stored()
    calls = zip(shards, by_shard(groups), repeat(whole), starts, strict=False)
    gathered = work.run(gather_linked, [*calls])
    [turns] = work.run(concatenate, [([each.stored(TURNS) for each in gathered],)])
    nodes = [Node.of([each], INDEX, each.files[TURNS].size) for each in gathered]
    parts = partitioned(nodes, LINKED, work, CHECKS_PER_TASK * entry(LINKED).itemsize)
    checked = work.run(
        check_links, [(each, turns.stored(MERGED)) for each in parts], holds_gil=len(parts) > 1
    )
    return [each.stored(LINKS) for each in gathered + checked]


def search(
    shards: Sequence[FilteredShard], origins: list[Stored | None], work: Work
) -> list[Duplicates]:
    has_turns = any(each.shard.amount.conversations for each in shards)
    saved = work.run(sketch_rows, [(each,) for each in shards], holds_gil=has_turns)
    sizes = [each.shard.amount.documents for each in shards]
    nodes = [Node.of([each], SKETCHES, size) for each, size in zip(saved, sizes, strict=True)]
    [groups] = work.run(join_groups, [(links_of(nodes, BAND, work), sizes, origins)])
    if has_turns:
        [groups] = work.run(join_groups, [(_checked(shards, groups, work), sizes, origins)])
    return by_shard(groups)
