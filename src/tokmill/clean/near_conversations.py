"""Check the conversations that MinHash has linked, by what differs between them.

A long passage makes all questions about it look alike. So a linked conversation is dropped only if
it adds nothing, turn for turn, to one earlier conversation of its group that stays.
"""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokmill.clean.ngrams import ngrams
from tokmill.clean.turns import SYSTEM, parts_of, text_in
from tokmill.core.arrays import Array, read_range, write_array
from tokmill.core.spans import Texts
from tokmill.core.work.keys import Stored
from tokmill.documents.messages import PREFERENCE

# Of each linked conversation: the first of its group, its own number, and its bytes in TURNS.
LINKED = np.dtype([("group", "<i8"), ("number", "<i8"), ("start", "<i8"), ("stop", "<i8")])
INDEX, TURNS, LINKS = "index.bin", "turns.bin", "links.bin"

WORDS = 5
PAD = " xq" * (WORDS - 1) + " "  # so that a word at a turn's edge is in as many 5-grams as others
NEW_SHARE = 0.25  # of an answer's 5-grams; with more that are new, it is another answer
SHORT = 20  # 5-grams; answers with fewer, such as labels, may well fit two questions
EDGE = 16  # 5-grams at each end of a user's turn, where the question about a passage stands
# So many new words in a row make another prompt
IN_A_ROW, BEFORE_SHORT = 5, 3
CANDIDATES = 3
REMEMBERED = 500_000  # 5-grams of one group, in about 50 MB. Past that, it starts anew


class _Grams(NamedTuple):
    hashes: Array  # they differ with the turn's place and role, and with the side of a pair
    first: Array  # of each part
    answers: Array  # whether each part is one
    limits: Array  # in a prompt, how many new 5-grams in a row up to this one make it another


def _grams(line: bytes) -> _Grams:
    turns, tools = json.loads(line)
    parts, places = [("system", text_in(tools), 0)] if tools else [], dict[object, int]()
    for turn in turns:
        role, side = "system" if turn["role"] in SYSTEM else turn["role"], turn.get(PREFERENCE)
        places[role, side] = place = places.get((role, side), 0) + 1
        salt = place * 8 + (role == "user") + 2 * (role == "assistant") + 4 * (side == "rejected")
        parts += [(role, text, salt) for text in [*parts_of(turn)] or [""]]
    roles, texts, salts = zip(*parts, strict=True)
    padded = Texts.from_strings(f"{PAD}{text}{PAD}" for text in texts)
    hashes, first, edges = ngrams(padded, WORDS, any_number=False)
    sizes, answers = np.diff(first), np.array(roles) == "assistant"
    is_short = sizes[answers].sum() < SHORT
    # One word is in five 5-grams, but a character of a script without spaces is in more.
    spans = np.arange(1, len(hashes) + 1) - edges[:, 1].searchsorted(edges[:, 0], "right")
    spans = np.maximum(spans, WORDS)
    limits = spans * (WORDS - 1 + (BEFORE_SHORT if is_short else IN_A_ROW)) // WORDS
    for role, start, stop in zip(roles, first, first[1:], strict=False):
        own = limits[start:stop]
        if role == "assistant" or (role == "system" and not is_short):
            own[:] = len(hashes) + 1
        elif role == "user" and is_short:
            own[:EDGE] = own[-EDGE:] = 1
    return _Grams(hashes + np.repeat(np.array(salts, np.uint64), sizes), first, answers, limits)


def _adds_to(own: _Grams, known: Array) -> bool:
    """`known` has the sorted 5-grams of another conversation."""
    is_new = known[known.searchsorted(own.hashes) % len(known)] != own.hashes
    shares = np.add.reduceat(is_new, own.first[:-1], dtype=int) / np.diff(own.first)
    places = np.arange(len(is_new))
    in_a_row = places - np.maximum.accumulate(np.where(is_new, -1, places))
    return bool((shares[own.answers] > NEW_SHARE).any() or (in_a_row >= own.limits).any())


def check_links(folder: Path, shards: list[Stored], part: int, parts: int) -> None:
    """Link each true copy in some of the groups to its original."""
    indexes = (np.fromfile(each.path / INDEX, LINKED) for each in shards)
    chosen = [index[index["group"] % parts == part] for index in indexes]
    homes, entries = np.repeat(range(len(shards)), [*map(len, chosen)]), np.concatenate(chosen)

    def grams(at: int) -> _Grams:
        path, (_, _, start, stop) = shards[homes[at]].path / TURNS, entries[at].tolist()
        return _grams(read_range(path, np.uint8, start, stop).tobytes())

    known = lru_cache(16)(lambda at: np.sort(grams(at).hashes))
    links, group, owners = list[int](), None, dict[int, int]()  # by 5-gram, the first to have it
    for at in map(int, np.argsort(entries["group"], kind="stable")):
        if entries["group"][at] != group or len(owners) > REMEMBERED:
            group, owners = entries["group"][at], {}
        hashes = (own := grams(at)).hashes.tolist()
        # What many share, an early one has first. So the latest owners are the most alike.
        alike = sorted({*map(owners.get, hashes, [-1] * len(hashes))} - {-1})[-CANDIDATES:]
        original = next((each for each in alike if not _adds_to(own, known(each))), None)
        if original is None:
            owners |= {each: at for each in hashes if each not in owners}
        else:
            links += entries["number"][[at, original]].tolist()
    write_array(folder / LINKS, np.array(links, np.int64))
