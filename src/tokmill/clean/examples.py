"""A few examples for each source and reason of clean, with the evidence for them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from tokmill.clean.benchmarks import MATCH, MATCHES, searched
from tokmill.clean.duplicates import ROWS, originals
from tokmill.clean.filtering import AVOIDED, DUPLICATE, IN_HELDOUT, NEAR_DUPLICATE
from tokmill.clean.steps import Cleaning
from tokmill.clean.turns import viewed
from tokmill.clean.verdicts import EXAMPLE_CHARS, EXAMPLES, Example
from tokmill.core.arrays import offsets_of, read_range
from tokmill.documents.documents import Documents, Origin

Place = tuple[int, int]  # a shard, and a row of it


def _first_few(cleaning: Cleaning) -> list[tuple[Example, Place | None]]:
    """The repairs, and then the drops."""
    found: list[tuple[Example, Place | None]] = []
    found += [(example, None) for each in cleaning.shards for example in each.first.examples]
    for shard, each in enumerate(cleaning.shards):
        results = each.written.result
        found += zip(results.examples, ((shard, row) for row in results.example_rows), strict=True)
    seen, kept = Counter[tuple[str, str]](), []
    for example, place in found:
        seen[example.source, example.reason] += 1
        if seen[example.source, example.reason] <= EXAMPLES:
            kept.append((example, place))
    return kept


def _read(cleaning: Cleaning, places: list[Place]) -> dict[Place, tuple[Origin, bytes]]:
    """With all its text that is searched for quotations. Each shard is read once."""
    wanted, found = defaultdict(list), {}
    for shard, row in places:
        wanted[shard].append(row)
    for shard, own in wanted.items():
        for rows, documents in cleaning.shards[shard].filtered.documents():
            for row in (each for each in own if each in rows):
                one = Documents(documents.table.slice(row - rows.start, 1))
                [whole] = viewed(one, searched).to_bytes()
                found[shard, row] = one.origin(0), whole
    return found


def _quoted(cleaning: Cleaning, shard: int, row: int) -> tuple[Place, slice]:
    """The benchmark's record that a row matches, and which of its own bytes do."""
    overlap = cleaning.shards[shard].overlap
    assert overlap
    at = int(np.fromfile(overlap.folder / ROWS, np.uint32).searchsorted(row))
    [(record, start, stop)] = read_range(overlap.folder / MATCHES, MATCH, at, at + 1).tolist()
    shards = [each.filtered.shard for each in cleaning.shards]
    starts = offsets_of([each.amount.documents * (each.use == "avoid") for each in shards])
    home = int(starts.searchsorted(record, "right")) - 1
    return (home, int(record - starts[home])), slice(start, stop)


def _where_they_differ(*texts: str) -> list[str]:
    """Two texts, each from a little before the first word that is not the same in both."""
    starts = [0, 0]
    for pair in zip(*(re.finditer(r"\w{1,30}|$", each) for each in texts), strict=False):
        if pair[0][0].casefold() != pair[1][0].casefold():
            starts = [max(0, word.start() - 60) for word in pair]
            break
    return [text[at : at + EXAMPLE_CHARS] for text, at in zip(texts, starts, strict=True)]


def first_examples(cleaning: Cleaning) -> list[Example]:
    examples, order = _first_few(cleaning), cleaning.order
    reasons = {place: example.reason for example, place in examples if place}
    exact = [place for place in reasons if reasons[place] in (DUPLICATE, IN_HELDOUT)]
    firsts = originals(cleaning.hashes, [(order.index(shard), row) for shard, row in exact])
    others = {place: (order[home], row) for place, (home, row) in zip(exact, firsts, strict=True)}
    matches = dict[Place, slice]()
    for place, reason in reasons.items():
        if reason == NEAR_DUPLICATE and cleaning.near:
            home, row = cleaning.near.original(order.index(place[0]), place[1])
            others[place] = order[home], row
        elif reason == AVOIDED:
            others[place], matches[place] = _quoted(cleaning, *place)
    near = [place for place in others if reasons[place] == NEAR_DUPLICATE]
    read = _read(cleaning, [*others.values(), *matches, *near])

    def shown(example: Example, place: Place) -> Example:
        if place not in others:
            return replace(example, evidence=cleaning.shards[place[0]].first.evidence.get(place[1]))
        origin, whole = read[others[place]]
        other = f"{origin} of {origin.source}" if origin.file else str(origin)
        if place in matches:
            quoted = read[place][1][matches[place]].decode()[:EXAMPLE_CHARS]
            return replace(example, evidence=f"{other} has: {quoted}")
        if place in exact:
            return replace(example, evidence=f"the same as {other}")
        own, original = _where_they_differ(read[place][1].decode(), whole.decode())
        return replace(example, text=own, evidence=f"a near copy of {other}: {original}")

    return [shown(each, place) if place else each for each, place in examples]
