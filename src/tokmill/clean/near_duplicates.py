"""Find near duplicates across shards, by MinHash as FineWeb does.

A document's sketch is the least value of its 5-grams under each of 112 hash functions, in 14 bands
of 8. Two documents with one equal band are linked, and the first of each linked group stays. As for
exact duplicates, the bands are searched in partitions, whose number does not change the answer.
Linked conversations are then checked one by one: see near_conversations.py.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tokmill.clean.duplicates import ROWS, STARTS, Duplicates, hash_slice, partitions
from tokmill.clean.near_conversations import INDEX, LINKED, LINKS, TURNS, WORDS, check_links
from tokmill.clean.ngrams import ngrams
from tokmill.clean.turns import SYSTEM, parts_of, viewed
from tokmill.clean.verdicts import STAYS, FilteredShard
from tokmill.core.arrays import Array, offsets_of, read_range, write_array
from tokmill.core.jit.kernel import at, helper, kernel, mix, shift_right, wide
from tokmill.core.records import Json
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.columns import MESSAGES, TOOLS

BANDS, PER_BAND = 14, 8
BAND = np.dtype([("high", "<u8"), ("row", "<u4")])
SKETCHES, ORIGINALS = "bands.bin", "originals.bin"
HAS_COPIES = "has_copies.bin"  # a flag for each document
LINKS_AT_ONCE = 1 << 20
CHECKS_PER_TASK, MAX_CHECKING_TASKS = 5000, 256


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
    stays, found = filtered.verdicts()["reason"] == STAYS, [np.empty(0, BAND)]
    for rows, documents in filtered.documents():
        bands, is_long = bands_of(viewed(documents, _exchange))
        bands[documents.lengths(MESSAGES) > 0] ^= np.uint64(1)  # linked only to conversations
        chosen = np.flatnonzero(is_long & stays[rows.start : rows.stop])
        found.append(entries := np.empty(len(chosen) * BANDS, BAND))
        entries["high"], entries["row"] = (
            bands[chosen].ravel(),
            np.repeat(chosen + rows.start, BANDS),
        )
    entries = np.concatenate(found)
    write_array(folder / SKETCHES, entries[np.argsort(entries["high"], kind="stable")])


def find_links(
    folder: Path, sketches: list[Stored], starts: list[int], part: int, parts: int
) -> None:
    """Link each document to the first with the same band. `starts` numbers each shard's first."""
    highs, numbers = [], []
    for sketch, start in zip(sketches, starts, strict=False):
        entries = hash_slice(sketch.path, part, parts, BAND)
        highs.append(entries["high"])
        numbers.append(entries["row"].astype(np.int64) + start)
    order = np.argsort(high := np.concatenate(highs), kind="stable")
    high, number = high[order], np.concatenate(numbers)[order]
    is_repeat = np.append(False, high[1:] == high[:-1])[: len(high)]
    firsts = number[~is_repeat][np.cumsum(~is_repeat) - 1]
    write_array(folder / LINKS, np.stack([number[is_repeat], firsts[is_repeat]], 1))


@helper
def _root(back: Array, number: int) -> int:
    """`back` says how far before a document an earlier one of its group lies; 0 for the first."""
    while at(back, number):
        earlier = number - at(back, number)
        back[number] += at(back, earlier)
        number = earlier
    return number


@kernel
def _join(back: Array, links: Array) -> None:
    for index in range(0, len(links), 2):
        one, other = _root(back, at(links, index)), _root(back, at(links, index + 1))
        back[max(one, other)] = abs(one - other)


@kernel
def _roots(back: Array, numbers: Array) -> None:
    for index in range(len(numbers)):
        numbers[index] = _root(back, at(numbers, index))


def join_groups(folder: Path, links: list[Stored], starts: list[int]) -> None:
    """Write each shard's copies, and the first of each one's group. The groups lie in a file."""
    scratch, counts = folder / "groups.bin", []
    back = np.asarray(np.memmap(scratch, np.int64, "w+", shape=starts[-1] + 1))
    for each in links:
        with each.path.open("rb") as stream:
            while len(some := np.fromfile(stream, np.int64, 2 * LINKS_AT_ONCE)):
                _join(back, some)
    has_copies = np.memmap(folder / HAS_COPIES, bool, "w+", shape=starts[-1] + 1)
    with (folder / ROWS).open("wb") as rows, (folder / ORIGINALS).open("wb") as originals:
        for shard, start in enumerate(starts[:-1]):
            copies = np.flatnonzero(back[start : starts[shard + 1]])
            _roots(back, firsts := copies + start)
            has_copies[firsts] = True
            rows.write(copies.astype(np.uint32).data)
            originals.write(firsts.data)
            counts.append(len(copies))
    write_array(folder / STARTS, offsets_of(counts))
    has_copies.flush()
    scratch.unlink()


def gather_linked(
    folder: Path, filtered: FilteredShard, groups: Stored, shard: int, start: int
) -> None:
    """Write a shard's linked conversations, to be checked; and its other links, which hold."""
    count = filtered.shard.amount.documents
    numbers, firsts = np.arange(start, start + count), np.arange(start, start + count)
    own = read_range(groups.path / STARTS, np.int64, shard, shard + 2)
    copies = read_range(groups.path / ROWS, np.uint32, *own)
    firsts[copies] = read_range(groups.path / ORIGINALS, np.int64, *own)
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
    index, offsets = np.empty(len(sizes), LINKED), offsets_of(sizes)
    index["group"], index["number"] = firsts[is_talk], numbers[is_talk]
    index["start"], index["stop"] = offsets[:-1], offsets[1:]
    write_array(folder / INDEX, index)
    write_array(folder / LINKS, np.stack([numbers, firsts], 1)[(firsts != numbers) & ~is_talk])


class NearCopies(NamedTuple):
    folder: Path
    starts: Array

    def of(self, shard: int) -> Duplicates:
        return Duplicates.of([self.folder], shard)

    def original(self, shard: int, row: int) -> tuple[int, int]:
        """The shard and row of the first in a copy's group."""
        [start] = read_range(self.folder / STARTS, np.int64, shard, shard + 1)
        at = start + self.of(shard).rows().searchsorted(row)
        [number] = read_range(self.folder / ORIGINALS, np.int64, at, at + 1)
        home = int(self.starts.searchsorted(number, "right")) - 1
        return home, int(number - self.starts[home])


def _checked(
    shards: Sequence[FilteredShard], groups: Saved[None], starts: list[int], work: Work
) -> list[Stored]:
    """The links that are left when those of conversations are checked."""
    calls = [(each, groups.stored(), at, starts[at]) for at, each in enumerate(shards)]
    gathered = work.run(gather_linked, calls)
    linked = sum(each.files[INDEX].size for each in gathered) // LINKED.itemsize
    parts = min(1 + linked // CHECKS_PER_TASK, MAX_CHECKING_TASKS)
    stored = [each.stored() for each in gathered]
    checked = work.run(
        check_links, [(stored, part, parts) for part in range(parts)], holds_gil=parts > 1
    )
    return [each.stored(LINKS) for each in gathered + checked]


def search(shards: Sequence[FilteredShard], work: Work) -> NearCopies:
    has_turns = any(each.shard.amount.conversations for each in shards)
    saved = work.run(sketch_rows, [(each,) for each in shards], holds_gil=has_turns)
    sketches = [each.stored(SKETCHES) for each in saved]
    starts = offsets_of([each.shard.amount.documents for each in shards]).tolist()
    parts = partitions(sum(each.files[SKETCHES].size for each in saved) // BAND.itemsize)
    links = work.run(find_links, [(sketches, starts, part, parts) for part in range(parts)])
    [groups] = work.run(join_groups, [([each.stored(LINKS) for each in links], starts)])
    if has_turns:
        [groups] = work.run(join_groups, [(_checked(shards, groups, starts, work), starts)])
    return NearCopies(groups.folder, np.array(starts))
