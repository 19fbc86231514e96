"""Merge what every shard has saved, so that the files opened grow in step with the shards.

A step that needs the whole corpus is divided by key into partitions. If each read from every shard,
the opens would grow with the square of the corpus. So neighbouring shards are first merged in
groups, and those groups again, until a few nodes are left. Each merge is saved work, and a group
ends where the hashes of its members say. So one new shard redoes one path from the leaves up.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Saved, Task, Work

FAN_IN = 24  # the most nodes that a task reads
MERGED = "merged.bin"  # what a merge writes


class Node(NamedTuple):
    """Entries in order of key. Each file has an equal stretch of all possible keys."""

    files: list[Stored]
    size: int  # in bytes
    span: int = 0  # how many numbers it takes up, if its entries number something from 0

    @classmethod
    def of(cls, saved: Sequence[Saved[Any]], name: str, span: int = 0) -> "Node":
        size = sum(each.files[name].size for each in saved)
        return cls([each.stored(name) for each in saved], size, span)


class Partition(NamedTuple):
    """One of `total` equal stretches of the keys, and the files that hold its entries."""

    number: int
    total: int
    sources: list[tuple[Stored, int]]  # in order; each with what to add to its numbers

    def keys(self, limit: int) -> range:
        """Its own, of the keys below `limit`.

        >>> [Partition(number, 3, []).keys(8) for number in range(3)]
        [range(0, 3), range(3, 6), range(6, 8)]
        """
        return range(*(-(-each * limit // self.total) for each in (self.number, self.number + 1)))


def partitions(nodes: Sequence[Node], total: int) -> list[Partition]:
    firsts = [*accumulate((node.span for node in nodes), initial=0)]

    def files(node: Node, number: int) -> list[Stored]:
        count = len(node.files)
        return node.files[number * count // total : -(-(number + 1) * count // total)]

    return [
        Partition(
            number,
            total,
            [(each, firsts[at]) for at, node in enumerate(nodes) for each in files(node, number)],
        )
        for number in range(total)
    ]


def of_size(nodes: Sequence[Node], size: int) -> list[Partition]:
    """Partitions that read at most about so many bytes each."""
    return partitions(nodes, 1 + sum(node.size for node in nodes) // max(1, size))


def _groups(nodes: list[Node]) -> list[list[Node]]:
    """Cut before the highest hash, again and again. Of equal ones, that nearest the middle."""
    if (count := len(nodes)) <= FAN_IN:
        return [nodes]
    cut = max(range(1, count), key=lambda at: (nodes[at].files[0].hash, -abs(2 * at - count)))
    return _groups(nodes[:cut]) + _groups(nodes[cut:])


def reduced(
    nodes: list[Node], merge: Task[None], arguments: tuple[Any, ...], size: int, work: Work
) -> list[Node]:
    """At most FAN_IN nodes. `merge` takes a partition of `size` bytes, and writes MERGED."""
    while len(nodes) > FAN_IN:
        groups = [(group, of_size(group, size)) for group in _groups(nodes)]
        saved = iter(work.run(merge, [(each, *arguments) for _, own in groups for each in own]))
        nodes = [
            Node.of([next(saved) for _ in own], MERGED, sum(node.span for node in group))
            for group, own in groups
        ]
    return nodes
