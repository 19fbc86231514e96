"""What the readers of a bare vocabulary share. Such files say less than a tokenizer.json does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

from tokmill.core.records import Json
from tokmill.models.model import AddedToken, Model
from tokmill.split.rules import unspell

SAVE_IT = (
    "if transformers reads its folder, write a tokenizer.json with "
    "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(NEW), and give NEW"
)
SAMPLED_TOKENS = 2000


class BadFileError(ValueError):
    """Names a file, and what is wrong in it."""

    def __init__(self, problem: str, advice: str = "mend that file") -> None:
        super().__init__(problem)
        self.advice = advice


@dataclass(frozen=True)
class Bare:
    """A tokenizer as its own library runs it. A class of transformers may then rebuild it."""

    model: Model
    roles: Json = field(default_factory=dict)  # those that its file names
    warnings: Sequence[str] = ()
    tags: Sequence[AddedToken] = ()  # kept whole by its split, and by a class as added tokens
    has_own_split: bool = False  # which then no class replaces
    assumed: Sequence[str] = ()  # more warnings, unless a class rebuilds it


def merges_of(ranks: Mapping[str, float]) -> list[tuple[str, str]]:
    """The merges that do the same as joining, each time, the pair whose sum has the lowest rank.

    A token is always made in the way that its own text makes it, so one merge for each will do.
    Among equal ranks the leftmost pair is joined, and so the longer token grows first.

    >>> merges_of({"a": 0, "b": 1, "c": 2, "bc": 3, "ab": 4, "abc": 5, "cca": 6})
    [('b', 'c'), ('a', 'b'), ('a', 'bc')]
    """
    merges = []
    rank: Callable[[str, float], float] = ranks.get
    for token in sorted(ranks, key=lambda each: (ranks[each], -len(each))):
        parts = list(token)
        while len(parts) > 2:
            found = [rank(left + right, inf) for left, right in pairwise(parts)]
            if (best := min(found)) == inf:
                break
            at = found.index(best)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        if len(parts) == 2 and parts[0] in ranks and parts[1] in ranks:
            merges.append((parts[0], parts[1]))
    return merges


def wrong_split(model: Model, merges: Sequence[Sequence[str]]) -> list[str]:
    """A warning if a byte-level model's split cuts tokens apart, which its own would not do."""
    sample = (unspell("".join(pair)) for pair in merges[:: len(merges) // SAMPLED_TOKENS + 1])
    texts = [text for text in (each.decode(errors="replace") for each in sample) if "�" not in text]
    split = model.rules.library().pre_tokenizer.pre_tokenize_str
    # Some words, such as "'ll" under o200k, are cut only where they stand alone.
    cut = [text for text in texts if len(split(text)) > 1 and text[0] != "'"]
    if len(cut) <= max(2, len(texts) // 100):
        return []
    return [
        f"its split cuts {len(cut) / len(texts):.0%} of its tokens apart, such as {cut[0]!r}, so "
        "it was probably trained with another; set split to that one, such as llama3 or o200k"
    ]
