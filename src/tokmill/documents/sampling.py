"""Draw some of a corpus's documents, by a hash of their content."""

from collections.abc import Iterator
from typing import Literal

import xxhash

from tokmill.core.records import total_by_name
from tokmill.core.spans import Texts
from tokmill.core.work.tasks import in_threads
from tokmill.documents.shards import Shard


def content_draw(
    text: bytes | memoryview, purpose: Literal["holdout", "source", "words", "parallel"]
) -> float:
    """A number in [0, 1) that depends on the text alone; each purpose draws independently."""
    seed = {"holdout": 1, "source": 2, "words": 3, "parallel": 4}[purpose]
    return (xxhash.xxh3_64_intdigest(text, seed) >> 11) / 2**53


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
