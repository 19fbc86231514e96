"""A few examples for each source and reason of clean, with the evidence for them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from tokmill.clean.benchmarks import MATCH, MATCHES, searched
from tokmill.clean.filtering import AVOIDED, NEAR_DUPLICATE
from tokmill.clean.steps import Cleaning
from tokmill.clean.turns import viewed
from tokmill.clean.verdicts import EXAMPLE_CHARS, EXAMPLES, Example
from tokmill.core.arrays import offsets_of, read_range
from tokmill.documents.documents import Documents, Origin

Place = tuple[int, int]  # a shard, and a row of it


def _first_few(cleaning: Cleaning) -> list[tuple[Example, Place | None]]:
    """The edits, and then the drops."""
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


def _place(cleaning: Cleaning, number: int, among: list[int]) -> Place:
    """Of a document, by its number among some shards."""
    starts = offsets_of([cleaning.shards[at].filtered.shard.amount.documents for at in among])
    home = int(starts.searchsorted(number, "right")) - 1
    return among[home], int(number - starts[home])


def _where_they_differ(*texts: str) -> list[str]:
    """Two texts, each from a little before the first word that is not the same in both."""
    starts = [0, 0]
    for pair in zip(*(re.finditer(r"\w{1,30}|$", each) for each in texts), strict=False):
        if pair[0][0].casefold() != pair[1][0].casefold():
            starts = [max(0, word.start() - 60) for word in pair]
            break
    return [text[at : at + EXAMPLE_CHARS] for text, at in zip(texts, starts, strict=True)]


def first_examples(cleaning: Cleaning) -> list[Example]:
    examples, shards = _first_few(cleaning), cleaning.shards
    reasons = {place: example.reason for example, place in examples if place}
    benchmarks = [at for at, each in enumerate(shards) if each.filtered.shard.use == "avoid"]
    others, matches = dict[Place, Place](), dict[Place, slice]()
    for (shard, row), reason in reasons.items():
        if reason in (NEAR_DUPLICATE, AVOIDED):
            copies = shards[shard].repeats[reason].read()
            among = benchmarks if reason == AVOIDED else cleaning.order
            others[shard, row] = _place(
                cleaning, copies.originals[at := copies.rows.index(row)], among
            )
            if reason == AVOIDED and (overlap := shards[shard].overlap):
                match = read_range(overlap.folder / MATCHES, MATCH, at, at + 1)
                matches[shard, row] = slice(*match.item())
    near = [place for place in others if reasons[place] == NEAR_DUPLICATE]
    read = _read(cleaning, [*others.values(), *matches, *near])

    def shown(example: Example, place: Place) -> Example:
        if place not in others:
            return example
        origin, whole = read[others[place]]
        other = f"{origin} of {origin.source}" if origin.file else str(origin)
        if place in matches:
            quoted = read[place][1][matches[place]].decode()[:EXAMPLE_CHARS]
            return replace(example, evidence=f"{other} has: {quoted}")
        own, original = _where_they_differ(read[place][1].decode(), whole.decode())
        return replace(example, text=own, evidence=f"a near copy of {other}: {original}")

    return [*cleaning.commonest_lines, *(shown(x, place) if place else x for x, place in examples)]
