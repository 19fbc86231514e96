"""Fill in the middle (arXiv 2207.14255): cut a text in three, and put the middle last.

    prefix P suffix S middle M      for half of the pieces; lower case is a marker
    prefix suffix S middle P M      for the others

The cuts fall between characters, and the parts are encoded apart, as they will be when the model
is used. A hash of the text decides everything, so no order or seed changes the ids.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash

from tokmill.chunks.settings import Fim
from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError
from tokmill.core.spans import Texts
from tokmill.documents.documents import Document
from tokmill.documents.sampling import content_draw
from tokmill.encode.encoder import Encoder
from tokmill.models.model import Model
from tokmill.split.rules import WordRules, sequence


class Infilling(NamedTuple):
    """All that shapes the ids."""

    rate: float
    sources: list[str] | None
    markers: list[int]  # prefix, suffix, middle
    length: int  # of a row

    @classmethod
    def of(cls, settings: Fim, model: Model, tokenizer: str, length: int) -> "Infilling":
        added = {each.content: each.id for each in model.added}
        names = {name: getattr(settings, name) for name in ("prefix", "suffix", "middle")}
        if lacking := {name: token for name, token in names.items() if token not in added}:
            own = [
                token for token in added if "fim" in token.lower() and token not in names.values()
            ]
            instead = f"name its own ({', '.join(own)}), or " if own else ""
            raise SettingError(
                f"fim.{next(iter(lacking))}",
                f"tokenizers.{tokenizer} has no special token {next(iter(lacking.values()))}; "
                f"{instead}set add_special_tokens: {[*lacking.values()]} there",
            )
        return cls(
            settings.rate, settings.sources, [*map(added.__getitem__, names.values())], length
        )

    def chooses(self, document: Document) -> bool:
        applies = len(document.content) and (not self.sources or document.source in self.sources)
        return bool(applies) and content_draw(document.content, "fim") < self.rate


@lru_cache(1)
def _adding_no_space(encoder: Encoder) -> Encoder:
    """A space before each part would be one that the text does not have."""
    model, off = encoder.model, {"add_prefix_space": False, "prepend_scheme": "never"}
    normalizers = [step for step in model.rules.normalizers if step["type"] != "Prepend"]
    splits = [step | {k: v for k, v in off.items() if k in step} for step in model.rules.splits]
    if (normalizers, splits) == (model.rules.normalizers, model.rules.splits):
        return encoder
    rules = WordRules(sequence(normalizers, "normalizers"), sequence(splits, "pretokenizers"))
    return Encoder(replace(model, rules=rules), slow=bool(encoder.why_slow))


def _parts(text: str) -> tuple[list[str], bool]:
    """Prefix, middle and suffix; and whether the suffix goes first."""
    rest, one = divmod(xxhash.xxh3_128_intdigest(text.encode()), len(text) + 1)
    rest, other = divmod(rest, len(text) + 1)
    start, stop = sorted((one, other))
    return [text[:start], text[start:stop], text[stop:]], rest % 2 == 1


def rearranged(
    texts: list[str], fim: Infilling, encoder: Encoder, bos: int | None, eos: int | None
) -> list[list[Array]]:
    """For each text, the ids of its pieces. One that would not fit a row is cut up further."""
    (prefix, suffix, middle), encoder = ([each] for each in fim.markers), _adding_no_space(encoder)
    first, last = ([] if each is None else [each] for each in (bos, eos))
    room = fim.length - len(first) - len(last) - len(fim.markers)
    done: list[dict[int, Array]] = [{} for _ in texts]  # by where each piece starts
    waiting = [(number, 0, text) for number, text in enumerate(texts)]
    while pieces := waiting:
        cuts, waiting = [_parts(text) for _, _, text in pieces], []
        every = Texts.from_strings([part for parts, _ in cuts for part in parts])
        ids, offsets = encoder.encode(every).documents
        for at, (number, start, text) in enumerate(pieces):
            edges = offsets[3 * at : 3 * at + 4].tolist()
            if (size := edges[3] - edges[0]) > room and len(text) > 1:
                count = min(len(text), -(-size * 11 // (10 * room)))  # most then fit at once
                ends = pairwise(len(text) * each // count for each in range(count + 1))
                waiting += [(number, start + a, text[a:b]) for a, b in ends]
                continue
            p, m, s = (ids[a:b] for a, b in pairwise(edges))
            parts = (suffix, s, middle, p, m) if cuts[at][1] else (p, suffix, s, middle, m)
            done[number][start] = np.concatenate(
                [first + prefix, *parts, last], dtype=np.int32, casting="unsafe"
            )
    return [[each[start] for start in sorted(each)] for each in done]
