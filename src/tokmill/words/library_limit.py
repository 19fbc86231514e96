"""The longest document that may go through the `tokenizers` library, which needs much memory."""

from collections.abc import Iterable

from tokmill.core import machine
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import size
from tokmill.core.spans import Spans
from tokmill.documents.shards import Shard

MEMORY_PER_BYTE = 300  # of a document, at the library's peak
USUAL_MEMORY = 750_000_000  # for one document, unless TOKMILL_MEMORY allows more


def _limit() -> int:
    return max(USUAL_MEMORY, machine.stated_memory() or 0) // MEMORY_PER_BYTE


def _too_long(what: object, length: int) -> TokmillError:
    need = -(-length * MEMORY_PER_BYTE // 10**9)
    return TokmillError(
        f"{what} has {size(length)}, and the limit is {size(_limit())} for what goes through the "
        "tokenizers library; drop it with clean.max_chars, cut a text file up with documents, or "
        f"set TOKMILL_MEMORY={need}GB if each worker can have that much"
    )


def check_texts(texts: Spans) -> None:
    if (longest := int((texts.ends - texts.starts).max(initial=0))) > _limit():
        raise _too_long("a text", longest)


def check_shards(shards: Iterable[Shard]) -> None:
    """Before any work is done, and with the document's origin."""
    for shard in shards:
        if shard.amount.bytes <= _limit():
            continue
        for documents in shard.documents():
            lengths = documents.lengths()
            if lengths.max() > _limit():
                raise _too_long(documents.origin(int(lengths.argmax())), int(lengths.max()))
