"""What of a text does not come back from its ids.

Characters are compared as bags, so their order does not matter. One that comes back in another
case or normal form is not lost; one that loses its accent, or is in an unknown token, is.
"""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

from tokmill.core.spans import Ids, Texts
from tokmill.encode.encoder import Encoder


class Loss(NamedTuple):
    characters: dict[str, int]  # how often each is lost, but for whitespace
    spaces: int  # how many fewer whitespace characters there are

    @property
    def bytes(self) -> int:
        return sum(len(each.encode()) * count for each, count in self.characters.items())


@cache
def _folder() -> Any:
    from tokenizers import normalizers  # Python's own tables differ from version to version

    return normalizers.Sequence([normalizers.NFKD(), normalizers.Lowercase()])


@cache
def _folded(character: str) -> Counter[str]:
    return Counter(each for each in _folder().normalize_str(character) if not each.isspace())


def loss_of(text: str, decoded: str) -> Loss:
    """
    >>> loss_of("Café  ﬁ мир", "cafe fi")
    Loss(characters={'é': 1, 'м': 1, 'и': 1, 'р': 1}, spaces=2)
    """
    before, after, spare = Counter(text), Counter(decoded), Counter[str]()
    spaces = [sum(n for each, n in bag.items() if each.isspace()) for bag in (before, after)]
    for character, count in (after - before).items():
        spare.update({part: count * times for part, times in _folded(character).items()})
    lost = {}
    for character, count in (before - after).items():
        parts = _folded(character)
        found = min([count, *(spare[part] // times for part, times in parts.items())])
        spare.subtract({part: found * times for part, times in parts.items()})
        if found < count:
            lost[character] = count - found
    return Loss(lost, max(0, spaces[0] - spaces[1]))


def losses(encoder: Encoder, batch: Texts, ids: Ids) -> dict[int, Loss]:
    """For each document that does not decode to exactly its text, by its place in the batch."""
    rows, unknown, decode = ids.to_lists(), encoder.model.unknown_id, encoder.library.decode
    # A separator that the split removes says no more than the space that stands for it.
    removed = (each for each in encoder.model.rules.splits if each.get("behavior") == "Removed")
    separators = [*filter(None, (each["pattern"].get("String") for each in removed))]
    found = {}
    every = zip(batch.to_text(), encoder.library.decode_batch(rows, False), strict=True)
    for index, (text, decoded) in enumerate(every):
        if text == decoded:
            continue
        if unknown in rows[index]:
            decoded = decode([each for each in rows[index] if each != unknown], False)
        for separator in separators:
            text = text.replace(separator, " ")
        found[index] = loss_of(text, decoded)
    return found
