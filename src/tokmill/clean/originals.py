"""Know a document by its text as fetch stored it, whatever the edits make of that.

Each shard saves those hashes for its edited rows, and the search for copies of held-out text takes
them too. The corpus lists the ones that lead to its held-out text. `tokmill freeze` writes them
into its file, and from there a frozen shard takes them back.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xxhash

from tokmill.clean.batch import Batch
from tokmill.clean.duplicates import HASH
from tokmill.clean.hashes import entry, write_sorted
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError
from tokmill.core.files import fingerprint
from tokmill.core.work.keys import Stored
from tokmill.core.work.manifest import Artifact, damaged
from tokmill.documents.columns import FROZEN
from tokmill.documents.documents import Document
from tokmill.documents.figures import CleanFigures

FETCHED = "fetched.bin"  # of a shard: entries of HASH, any number for a row
ORIGINALS = "originals.bin"  # of a corpus: the hash of a held-out text, and of one that became it
DIGEST = 16  # bytes


def identity(document: Document) -> bytes:
    """Equal for duplicates. The same words with other roles or tools are another conversation.

    Users' frozen files hold these, so they must stay the same from release to release.
    """
    if document.messages:
        whole = f"[{document.messages}, {document.tools or 0}]"
        if document.tools or '"tool_calls"' in whole:  # only these have keys in any order
            whole = json.dumps(json.loads(whole), sort_keys=True)
        return xxhash.xxh3_128_digest(whole.encode(), 1)
    return xxhash.xxh3_128_digest(document.content)


def fetched_hashes(batch: Batch, is_frozen: bool) -> Iterator[tuple[int, bytes]]:
    """Rows that stay, each with a hash of what it was before."""
    if is_frozen:
        for row, listed in enumerate(batch.documents.values(FROZEN)):
            for each in str(listed or "").split():
                if not re.fullmatch("[0-9a-f]{32}", each):
                    raise TokmillError(
                        f"{batch.documents.origin(row)}: {FROZEN} is not as tokmill freeze wrote "
                        "it; restore the file"
                    )
                yield row, bytes.fromhex(each)
    elif batch.edits:
        before = [*batch.edits[0].before]
        yield from ((at, identity(before[at])) for at in batch.edited() if at not in batch.drops)


def save_fetched(folder: Path, rows: list[int], digests: bytes) -> None:
    entries = np.empty(len(rows), entry(HASH))
    entries["high"], entries["low"] = np.frombuffer(digests, "<u8").reshape(-1, 2).T
    entries["number"] = rows
    write_sorted(folder / FETCHED, entries)


def pairs_of(hashes: Stored, fetched: Stored, held_out: Array) -> bytes:
    """A shard's part of ORIGINALS. Copies count too: with other edits, they may be none."""
    now, before = (np.fromfile(each.path, entry(HASH)) for each in (hashes, fetched))
    before, places = before[held_out[before["number"]]], np.empty(len(held_out), np.int64)
    places[now["number"]] = np.arange(len(now))
    both = now[places[before["number"]]], before
    return np.stack([each[half] for each in both for half in ("high", "low")], 1).tobytes()


def read_originals(corpus: Artifact[CleanFigures]) -> dict[bytes, set[bytes]]:
    found: dict[bytes, set[bytes]] = {}
    if expected := corpus.manifest.files.get(ORIGINALS):
        if not (path := corpus.folder / ORIGINALS).is_file() or fingerprint(path) != expected:
            raise damaged(path)
        with path.open("rb") as file:
            while stored := file.read(DIGEST):
                found.setdefault(stored, set()).add(file.read(DIGEST))
    return found
