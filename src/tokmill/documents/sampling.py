"""Draw documents by a hash of their content, or of their numbers."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import xxhash

from tokmill.core.arrays import Array
from tokmill.core.records import total_by_name
from tokmill.core.spans import Texts
from tokmill.core.work.tasks import in_threads
from tokmill.documents.shards import Shard


def content_draw(
    text: bytes | memoryview, purpose: Literal["holdout", "source", "words", "parallel", "fim"]
) -> float:
    """A number in [0, 1) that depends on the text alone; each purpose draws independently."""
    seed = {"holdout": 1, "source": 2, "words": 3, "parallel": 4, "fim": 5}[purpose]
    return (xxhash.xxh3_64_intdigest(text, seed) >> 11) / 2**53


def _scramble(values: Array) -> Array:
    """SplitMix64's finaliser. It is one-to-one, so no two documents tie."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values


def seeded_hashes(numbers: Array, seed: int) -> Array:
    """Our own, since NumPy's generators may give other numbers in another version."""
    start = _scramble(np.array([seed + 1], np.uint64))
    return _scramble(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + start)


def drawn(texts: Texts, share: float) -> Texts:
    """About a share of the texts, for counting words: the same ones wherever they stand."""
    if share >= 1:
        return texts
    return Texts.from_bytes(
        [each for each in texts.to_bytes() if content_draw(each, "words") < share]
    )


MAX_SHARDS = 64


def _far_apart(shards: list[Shard]) -> list[Shard]:
    """At even steps; and one for each label that those lack."""
    chosen = set(range(0, len(shards), max(1, -(-len(shards) // MAX_SHARDS))))
    labels = {label for at in chosen for label in shards[at].by_label}
    for at, shard in enumerate(shards):
        if not labels.issuperset(shard.by_label):
            chosen.add(at)
            labels.update(shard.by_label)
    return [shards[at] for at in sorted(chosen)]


def draw(
    shards: list[Shard], limit: int, *, spread: bool = True, least: int = 0
) -> Iterator[tuple[str, Texts]]:
    """About `limit` bytes, with their labels. If `spread`, from a few shards that are far apart.

    A label whose share comes to under `least` bytes gives about that many.
    """
    shards = _far_apart(shards) if spread else shards
    share = limit / max(1, sum(shard.amount.bytes for shard in shards))
    sizes = total_by_name({k: v.bytes for k, v in each.by_label.items()} for each in shards)
    shares = {label: max(share, least / max(1, size)) for label, size in sizes.items()}

    def read(shard: Shard) -> list[tuple[str, Texts]]:
        return [(label, drawn(texts, shares[label])) for label, texts in shard.texts_by_label()]

    for batches in in_threads(read, shards):
        yield from ((label, batch) for label, batch in batches if len(batch.data))
