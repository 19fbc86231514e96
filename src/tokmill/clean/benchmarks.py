"""Find the documents that share 13 words in a row with a benchmark.

Any calendar or table may have a run of numbers. So four of the 13 must be different words without a
digit. At a record's start or end one is enough, as in `Sort: 8, 3, 5, ...`.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tokmill.clean.duplicates import COPIES, Copies, Line, write_copies
from tokmill.clean.ngrams import VARIED, counted_ngrams, ngrams
from tokmill.clean.turns import SYSTEM, parts_of, text_in, viewed
from tokmill.clean.verdicts import STAYS, FilteredShard
from tokmill.core.arrays import Array, offsets_of, write_array
from tokmill.core.records import Json
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.documents.columns import MESSAGES

WORDS = 13
# `benchmark` is a place in `benchmark_names`; `record` counts on through all benchmarks' shards.
ENTRY = np.dtype([("hash", "<u8"), ("benchmark", "<u4"), ("record", "<u4")])
# Of each dropped row: its first quotation's bytes in `searched`.
MATCH = np.dtype([("start", "<u4"), ("stop", "<u4")])
INDEX, SIEVE, MATCHES = "index.bin", "sieve.bin", "matches.bin"
ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')  # JSON's


@dataclass(frozen=True)
class Indexed:
    too_short: dict[str, int]  # by benchmark: records that nothing can match


@dataclass(frozen=True)
class Overlap:
    by_benchmark: dict[str, int]  # a document counts for each one that it matches
    line: Line


def benchmark_names(shards: list[FilteredShard]) -> list[str]:
    return [*dict.fromkeys(each.shard.source for each in shards)]


def _and_unescaped(text: str) -> str:
    """JSON may stand within a text, as a tool call does, and hold JSON again.

    The text as it is counts too, since LaTeX looks like escapes.
    """
    forms = [text]
    for _ in range(2 * ("\\" in text)):
        forms.append(ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), forms[-1]))
    return "\n".join(dict.fromkeys(forms)).encode(errors="replace").decode()


def searched(turns: list[Json], tools: Any) -> str:
    """All of a conversation. What its turns say comes first, as a quotation may span several."""
    rest = [turn | {"content": None} for turn in turns if len(turn) > 2]
    return _and_unescaped(text_in([[turn["content"] for turn in turns], rest, tools]))


def _instructions(shards: list[FilteredShard]) -> set[str]:
    """The system prompts that several records have. They are no part of a question."""
    seen = Counter(
        turn["content"]
        for filtered in shards
        if filtered.shard.amount.conversations
        for _, documents in filtered.documents()
        for messages in documents.values(MESSAGES)
        for turn in json.loads(messages or "[]")
        if turn["role"] in SYSTEM
    )
    return {prompt for prompt, count in seen.items() if count > 1}


def _indexed(instructions: set[str], turns: list[Json], tools: Any) -> str:
    own = [
        each for each in turns if each["role"] not in SYSTEM or each["content"] not in instructions
    ]
    unsaid = [part for turn in own for part in parts_of(turn | {"content": ""})]
    return "\n".join([text_in([turn["content"] for turn in own]), *unsaid])


def _telling(texts: Texts) -> tuple[Array, Array]:
    """The n-grams that show a quotation, and each one's text.

    Any table may have a run of numbers. It counts among some words, or with any word if it starts
    or ends the record, as in `Sort: 8, 3, ...`.
    """
    (hashes, first, _), variety = counted_ngrams(texts, WORDS)
    owners = np.repeat(np.arange(texts.size), np.diff(first))
    places = np.arange(len(hashes))
    is_edge = (places == first[owners]) | (places == first[owners + 1] - 1)
    chosen = variety >= np.where(is_edge, 1, VARIED)
    return hashes[chosen], owners[chosen]


def index_benchmarks(folder: Path, shards: list[FilteredShard]) -> Indexed:
    """Each n-gram once for each benchmark that has it, sorted; and a sieve that others fail."""
    names, found, done = benchmark_names(shards), [np.empty(0, ENTRY)], 0
    too_short, view = dict.fromkeys(names, 0), partial(_indexed, _instructions(shards))
    for filtered in shards:
        name = filtered.shard.source
        for _, documents in filtered.documents():
            hashes, owners = _telling(viewed(documents, view))
            found.append(entries := np.empty(len(hashes), ENTRY))
            entries["hash"], entries["benchmark"] = hashes, names.index(name)
            entries["record"] = owners + done
            too_short[name] += len(documents) - len(np.unique(owners))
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
    counts, copies, matches = Counter[int](), Copies([], [], []), [np.empty(0, MATCH)]
    for rows, documents in filtered.documents():
        hashes, first, edges = ngrams(texts := viewed(documents, searched), WORDS, any_number=False)
        hits, places = _hits(hashes, known, sieve)
        owners = first.searchsorted(hits, "right") - 1
        hits, places, owners = (each[stays[owners + rows.start]] for each in (hits, places, owners))
        pairs = np.unique(owners * len(names) + entries["benchmark"][places])
        counts.update((pairs % len(names)).tolist())
        own, firsts = np.unique(owners, return_index=True)
        copies.rows.extend((own + rows.start).tolist())
        copies.originals.extend((quoted := entries[places[firsts]])["record"].tolist())
        copies.names.extend(names[each] for each in quoted["benchmark"])
        matches.append(found := np.empty(len(own), MATCH))
        found["start"], found["stop"] = edges[hits[firsts]].T - texts.starts[own]
    with (folder / COPIES).open("wb") as stream:
        line = write_copies(stream, copies)
    write_array(folder / MATCHES, *matches)
    return Overlap({name: counts[number] for number, name in enumerate(names)}, line)
