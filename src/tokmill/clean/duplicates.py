"""Find duplicates across shards, from hashes alone.

Each shard saves the 128-bit hashes of its rows. The task of a partition links each row to the first
with its hash. One more task joins the links into groups, of which the first row stays. How the
hashes are divided does not change the answer. Documents go by their numbers in the whole corpus.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from tokmill.clean.hashes import Fields, entry, partitioned, read_partition, write_sorted
from tokmill.core.arrays import Array, flags, mapped, offsets_of, read_range, write_array
from tokmill.core.jit.kernel import at, helper, kernel
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Work
from tokmill.core.work.tree import Node, Partition
from tokmill.documents.columns import FILE, RECORD, SOURCE
from tokmill.documents.documents import Documents, Origin
from tokmill.documents.shards import Shard, open_writer

HASHES, ORIGINS = "hashes.bin", "origins.parquet"  # of a shard
HASH: Fields = (("high", "<u8"), ("low", "<u8"), ("number", "<i8"))
LINKS = "links.bin"  # pairs of a document and an earlier one
LINKS_AT_ONCE = 1 << 20
COPIES = "copies.jsonl"  # a line of `Copies` for each shard
HAS_COPIES = "has_copies.bin"  # a flag for each document


def save_hashes(folder: Path, digests: bytes, rows: Array) -> None:
    """Save the hashes of some rows; `digests` has 16 bytes for every row of the shard."""
    entries = np.empty(len(rows), entry(HASH))
    entries["high"], entries["low"] = np.frombuffer(digests, "<u8").reshape(-1, 2)[rows].T
    entries["number"] = rows
    write_sorted(folder / HASHES, entries)


def saving_origins(folder: Path, shard: Shard) -> Iterator[Documents]:
    """Its documents. Their origins are saved, so that copies can name them."""
    tables = []
    for documents in shard.documents():
        tables.append(documents.table.select([SOURCE, FILE, RECORD]))
        yield documents
    schema = pa.schema([(SOURCE, pa.string()), (FILE, pa.string()), (RECORD, pa.int64())])
    with open_writer(folder / ORIGINS, schema) as writer:
        if tables:
            writer.write_table(pa.concat_tables(tables))


class Copies(NamedTuple):
    """The rows of one shard that repeat something."""

    rows: list[int]
    originals: list[int]  # the number of what each one repeats
    names: list[str]  # of those, for people; empty if they have none


class Line(NamedTuple):
    """Where a shard's `Copies` lie in COPIES."""

    start: int
    stop: int
    hash: str  # without the numbers, which any new document moves


def write_copies(stream: IO[bytes], copies: Copies) -> Line:
    start, shown = stream.tell(), json.dumps([copies.rows, copies.names]).encode()
    stream.write(json.dumps(copies).encode() + b"\n")
    return Line(start, stream.tell(), xxhash.xxh3_128_hexdigest(shown))


@dataclass(frozen=True)
class Duplicates:
    """A shard's `Copies` as an argument, so that it is written again only if its own change."""

    folder: Path = field(compare=False)
    start: int = field(compare=False)
    stop: int = field(compare=False)
    hash: str

    def read(self) -> Copies:
        line = read_range(self.folder / COPIES, np.uint8, self.start, self.stop)
        return Copies(*json.loads(line.tobytes()))

    def rows(self) -> list[int]:
        return self.read().rows


def find_links(folder: Path, partition: Partition, fields: Fields, against: int | None) -> None:
    """With `against`, only the links from that number on to documents before it."""
    entries = read_partition(partition, fields)
    hashes = [entries[name] for name, _ in fields if name != "number"]
    order = np.lexsort(hashes[::-1])  # stable, so the first stays first
    is_repeat, numbers = np.arange(len(order)) > 0, entries["number"][order]
    for each in (column[order] for column in hashes):
        is_repeat[1:] &= each[1:] == each[:-1]
    firsts = numbers[~is_repeat][np.cumsum(~is_repeat) - 1]
    if against is not None:
        is_repeat = (firsts < against) & (numbers >= against)
    write_array(folder / LINKS, np.stack([numbers[is_repeat], firsts[is_repeat]], 1))


def links_of(
    shards: list[Node], fields: Fields, work: Work, against: int | None = None
) -> list[Stored]:
    calls = [(each, fields, against) for each in partitioned(shards, fields, work)]
    return [each.stored(LINKS) for each in work.run(find_links, calls)]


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


def _names(origins: Stored, wanted: Array) -> list[bytes]:
    with pq.ParquetFile(str(origins.path)) as file:
        columns = file.read(use_threads=False).filter(flags(wanted)).to_pydict().values()
    every = map(Origin, *columns)
    return [(f"{each} of {each.source}" if each.file else str(each)).encode() for each in every]


def join_groups(
    folder: Path, links: list[Stored], sizes: list[int], origins: list[Stored | None]
) -> list[Line]:
    """Write each shard's copies. What it keeps for each document lies in files, not in memory."""
    starts, scratch = offsets_of(sizes).tolist(), [folder / "groups", folder / "names"]
    back, name_starts = np.asarray(np.memmap(scratch[0], np.int64, "w+", shape=(2, starts[-1] + 1)))
    has_copies = np.memmap(folder / HAS_COPIES, bool, "w+", shape=starts[-1] + 1)
    for each in links:
        with each.path.open("rb") as pairs:
            while len(some := np.fromfile(pairs, np.int64, 2 * LINKS_AT_ONCE)):
                _join(back, some)

    def copies(start: int, stop: int) -> tuple[Array, Array]:
        if len(firsts := (rows := np.flatnonzero(back[start:stop])) + start):
            _roots(back, firsts)
        return rows, firsts

    for start, stop in pairwise(starts):
        has_copies[copies(start, stop)[1]] = True
    with scratch[1].open("wb") as stream:
        for (start, stop), own in zip(pairwise(starts), origins, strict=True):
            lengths, wanted = np.zeros(stop - start, np.int64), has_copies[start:stop]
            if own and wanted.any():
                lengths[wanted] = [*map(stream.write, _names(own, wanted))]
            name_starts[start : stop + 1] = name_starts[start] + offsets_of(lengths)
    names, lines = mapped(scratch[1])[0], []
    with (folder / COPIES).open("wb") as stream:
        for rows, firsts in map(copies, starts, starts[1:]):
            edges = zip(name_starts[firsts].tolist(), name_starts[firsts + 1].tolist(), strict=True)
            named = [str(names[start:stop], "utf-8") for start, stop in edges]
            lines.append(write_copies(stream, Copies(rows.tolist(), firsts.tolist(), named)))
    has_copies.flush()
    for each_file in scratch:
        each_file.unlink()
    return lines


def by_shard(groups: Saved[list[Line]]) -> list[Duplicates]:
    return [Duplicates(groups.folder, *line) for line in groups.result]


def search(
    shards: list[Node],
    origins: list[Stored | None],
    work: Work,
    against: int | None = None,
    others: Sequence[Node] = (),
) -> list[Duplicates]:
    """For each shard, given what `save_hashes` and `saving_origins` wrote for it.

    With `against`, so many shards at the start stay whole. The others lose only copies of those.
    `others` has more hashes for the rows of each shard, and spans nothing. A row may then match two
    of those at the start, of which the later one is listed as a copy too.
    """
    sizes = [each.span for each in shards]
    if others:
        shards = [each for pair in zip(others, shards, strict=True) for each in pair]
    links = links_of(shards, HASH, work, against and sum(sizes[:against]))
    return by_shard(*work.run(join_groups, [(links, sizes, origins)]))
