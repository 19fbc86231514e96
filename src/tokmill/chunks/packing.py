"""How documents become rows. A packing only plans: it says which stretch goes where.

concat     |aaaaabbb|bbccc...|    every row full, documents cut anywhere
best_fit   |aaaaaccc|bbbbb...|    only documents longer than a row are cut
windows    |<aaaa>..|<aaa>...|    one document a row, overlapping, cut between words
none       |aaaaa|bbbbb|ccc|
"""

from bisect import bisect_left, bisect_right, insort
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, batches, offsets_of


class Plan(NamedTuple):
    """Segments in the order in which they are written: one entry in each array for each."""

    rows: Array
    documents: Array
    starts: Array  # within the document
    lengths: Array


def _repeat(counts: Array) -> tuple[Array, Array]:
    """
    >>> [each.tolist() for each in _repeat(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    items = np.repeat(np.arange(len(counts)), counts)
    return items, np.arange(len(items)) - offsets_of(counts)[items]


def one_each(lengths: Array) -> Plan:
    documents = np.flatnonzero(lengths)
    return Plan(np.arange(len(documents)), documents, np.zeros_like(documents), lengths[documents])


def concat(lengths: Array, width: int) -> Plan:
    offsets = offsets_of(lengths)
    first_rows = offsets[:-1] // width
    documents, nth = _repeat(((offsets[1:] - 1) // width - first_rows + 1) * (lengths > 0))
    rows = first_rows[documents] + nth
    begins = np.maximum(offsets[documents], rows * width)
    ends = np.minimum(offsets[documents + 1], (rows + 1) * width)
    return Plan(rows, documents, begins - offsets[documents], ends - begins)


def best_fit(lengths: Array, width: int) -> Plan:
    """Longest first, each stretch goes into the fullest row that still has room for it."""
    documents, nth = _repeat(-(-lengths // width))
    sizes = np.minimum(width, lengths[documents] - nth * width)
    homes = np.arange(len(sizes))  # a row is named after the stretch that opens it
    gaps: list[int] = []  # the distinct amounts of room that rows have, in order
    rows_with: dict[int, list[int]] = {}
    order = np.argsort(-sizes, kind="stable")[np.count_nonzero(sizes == width) :]
    for item, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        home, gap = item, width
        if (index := bisect_left(gaps, size)) < len(gaps):
            gap = gaps[index]
            home = homes[item] = rows_with[gap].pop()
            if not rows_with[gap]:
                del gaps[index], rows_with[gap]
        if left := gap - size:
            if left not in rows_with:
                insort(gaps, left)
            rows_with.setdefault(left, []).append(home)
    order = np.argsort(homes, kind="stable")  # so rows stay close to the documents' order
    rows = np.cumsum(np.diff(homes[order], prepend=-1) > 0) - 1
    return Plan(rows, documents[order], nth[order] * width, sizes[order])


def best_fit_nearby(lengths: Array, width: int, span: int) -> Plan:
    """Among the documents of about `span` tokens at a time, so that none moves further."""
    plans, rows = [], 0
    for start, stop in batches(offsets_of(lengths), span):
        plan = best_fit(lengths[start:stop], width)
        plans.append(plan._replace(rows=plan.rows + rows, documents=plan.documents + start))
        rows += int(plan.rows.max(initial=-1)) + 1
    return (
        Plan(*map(np.concatenate, zip(*plans, strict=True))) if plans else best_fit(lengths, width)
    )


def windows(offsets: Array, word_ids: Array, width: int, stride: int) -> Plan:
    """Only a word that is longer than a window is cut."""
    segments = []
    for document, (begin, end) in enumerate(pairwise(offsets.tolist())):
        if end - begin <= width:
            if end > begin:
                segments.append((document, 0, end - begin))
            continue
        edges = [0, *(np.flatnonzero(np.diff(word_ids[begin:end])) + 1).tolist(), end - begin]
        start = stop = 0
        while stop < end - begin:
            word_end = edges[bisect_right(edges, stop)]  # this window must get at least so far
            earliest = max(stop - stride, start + 1, word_end - width) if stop else 0
            start = min(stop, edges[bisect_left(edges, earliest)])
            last_edge = edges[bisect_right(edges, start + width) - 1]
            stop = last_edge if last_edge > stop else start + width
            segments.append((document, start, stop - start))
    documents, starts, lengths = np.array(segments, np.int64).reshape(-1, 3).T
    return Plan(np.arange(len(segments)), documents, starts, lengths)
