"""Check the conversations that MinHash has linked, by what differs between them.

A long passage makes all questions about it look alike. So a linked conversation is dropped only if
it is, turn for turn, a small edit of one earlier conversation of its group that stays.

Both must have the same roles and marks. Each part is compared alone: the tool list, and a message's
text, reasoning and calls. If the sides of a preference pair differ only by small edits, a copy must
have exactly those sides. The linked conversations are copied to disk, and a group takes one core.
"""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from tokmill.clean.duplicates import LINKS
from tokmill.clean.hashes import Fields, read_partition
from tokmill.clean.ngrams import ngrams
from tokmill.clean.small_edits import Words, are_near, words_of
from tokmill.clean.turns import SYSTEM, parts_of, text_in
from tokmill.core.arrays import mapped, write_array
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.core.work.tree import Partition
from tokmill.documents.messages import PREFERENCE, SIDES

# Of each linked conversation: a hash of its group, where it starts in TURNS, its size there, and
# its number in the corpus.
LINKED: Fields = (("high", "<u8"), ("number", "<i8"), ("size", "<i8"), ("document", "<i8"))
INDEX, TURNS = "index.bin", "turns.bin"

WORDS = 5
CANDIDATES = 3
REMEMBERED = 500_000  # 5-grams of one group, in about 50 MB. Past that, it starts anew


class _Conversation(NamedTuple):
    outline: str  # all that must be equal in a copy
    parts: list[Words]

    def copies(self, other: "_Conversation") -> bool:
        return self.outline == other.outline and all(map(are_near, self.parts, other.parts))

    def hashes(self) -> list[int]:
        """Of its 5-grams and of the whole. They differ with the outline."""
        text = " ".join(map(" ".join, self.parts))
        grams = ngrams(Texts.from_strings([text]), WORDS, any_number=False).hashes
        seed = xxhash.xxh3_64_intdigest(self.outline.encode())
        return [*(grams ^ np.uint64(seed)).tolist(), xxhash.xxh3_64_intdigest(text.encode(), seed)]


def _parsed(line: bytes) -> _Conversation:
    turns, tools = json.loads(line)
    outline, parts = list[object](), [words_of(text_in(tools))]
    sides: dict[str, Words] = {side: [] for side in SIDES}
    for turn in turns:
        role, side = "system" if turn["role"] in SYSTEM else turn["role"], turn.get(PREFERENCE)
        parts += (own := [*map(words_of, parts_of(turn))])
        outline.append((role, side, role == "assistant" and turn.get("weight"), len(own)))
        if side in SIDES:
            sides[side] += (word for part in own for word in part)
    if are_near(*sides.values()):  # then a small edit is all that the pair teaches
        outline += (text for turn in turns if PREFERENCE in turn for text in parts_of(turn))
    return _Conversation(json.dumps(outline), parts)


def check_links(folder: Path, partition: Partition, turns: Stored) -> None:
    """Link each true copy in some of the groups to its original."""
    entries, every = read_partition(partition, LINKED), mapped(turns.path)[0]

    @lru_cache(16)
    def read(at: int) -> _Conversation:
        _, start, size, _ = entries[at].tolist()
        return _parsed(bytes(every[start : start + size]))

    links, group, owners = list[int](), None, dict[int, int]()  # by 5-gram, the first to have it
    for at in map(int, np.argsort(entries["high"], kind="stable")):
        if entries["high"][at] != group or len(owners) > REMEMBERED:
            group, owners = entries["high"][at], {}
        hashes = (own := read(at)).hashes()
        # What many share, an early one has first. So the latest owners are the most alike.
        alike = sorted({*map(owners.get, hashes, [-1] * len(hashes))} - {-1})[-CANDIDATES:]
        original = next((each for each in alike if own.copies(read(each))), None)
        if original is None:
            owners |= {each: at for each in hashes if each not in owners}
        else:
            links += entries["document"][[at, original]].tolist()
    write_array(folder / LINKS, np.array(links, np.int64))
