"""Draw some of a corpus's text, by content, so the same text wherever it stands."""

from collections.abc import Iterator

from tokmill.core.records import total_by_name
from tokmill.core.spans import Texts
from tokmill.core.tasks import in_threads
from tokmill.corpus.documents import drawn
from tokmill.corpus.shards import Shard

MAX_SHARDS = 64


def draw(
    shards: list[Shard], limit: int, *, spread: bool = True, least: int = 0
) -> Iterator[tuple[str, Texts]]:
    """About `limit` bytes, with their labels. If `spread`, from a few shards that are far apart.

    A label whose share comes to under `least` bytes gives about that many.
    """
    if spread:
        shards = shards[:: max(1, -(-len(shards) // MAX_SHARDS))]
    share = limit / max(1, sum(shard.amount.bytes for shard in shards))

    sizes = total_by_name({k: v.bytes for k, v in each.by_label.items()} for each in shards)
    shares = {label: max(share, least / max(1, size)) for label, size in sizes.items()}

    def read(shard: Shard) -> list[tuple[str, Texts]]:
        return [(label, drawn(texts, shares[label])) for label, texts in shard.texts_by_label()]

    for batches in in_threads(read, shards):
        yield from ((label, batch) for label, batch in batches if len(batch.data))
