"""Draw some of a corpus's text, by content, so the same text wherever it stands."""

from collections.abc import Iterator

from tokmill.core.spans import Texts
from tokmill.core.tasks import in_threads
from tokmill.corpus.documents import drawn
from tokmill.corpus.shards import Shard

MAX_SHARDS = 64


def draw(shards: list[Shard], limit: int, *, spread: bool = True) -> Iterator[tuple[str, Texts]]:
    """About `limit` bytes, with their labels. If `spread`, from a few shards that are far apart."""
    if spread:
        shards = shards[:: max(1, -(-len(shards) // MAX_SHARDS))]
    share = limit / max(1, sum(shard.amount.bytes for shard in shards))

    def read(shard: Shard) -> list[tuple[str, Texts]]:
        return [(label, drawn(texts, share)) for label, texts in shard.texts_by_label()]

    for batches in in_threads(read, shards):
        yield from ((label, batch) for label, batch in batches if len(batch.data))
