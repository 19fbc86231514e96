"""Leave out the tokens of scripts that a trimmed model is not for."""

from collections.abc import Sequence

import numpy as np

from tokmill.core.unicode import members
from tokmill.count.counts import Counts
from tokmill.encode.inspection import text_tokens
from tokmill.models.model import Model
from tokmill.split.scripts import class_of, main_script
from tokmill.train.characters import character_counts

SHARED = ("Common", "Inherited")  # digits, punctuation, emoji, accents
NOTABLE = 0.01  # of the corpus's characters


def without_other_scripts(
    model: Model, tokens: set[str], fixed: set[str], counts: Counts, scripts: Sequence[str]
) -> tuple[set[str], list[str]]:
    """The `tokens` that are `fixed`, or hold nothing of another script; and warnings.

    Any part of such a token is one too, so BPE can still make it.
    """
    if not scripts:
        return tokens, []
    inside = members(class_of([*scripts, *SHARED]))
    characters = {*map(chr, np.flatnonzero(inside).tolist())}
    starts = {each[:end] for each in map(str.encode, characters) for end in range(1, len(each))}

    def belongs(content: bytes) -> bool:
        # A byte-level token may begin within a character, and may end with the start of one.
        text = content.decode(errors="surrogateescape")
        loose = "".join(each for each in text if "\udc80" <= each <= "\udcff")
        start = loose.encode(errors="surrogateescape").lstrip(bytes(range(0x80, 0xC0)))
        return characters.issuperset({*text} - {*loose}) and (not start or start in starts)

    texts = text_tokens(model)
    kept = {token for token in tokens if token in fixed or belongs(texts[token])}
    totals = character_counts(counts)
    if (share := totals[~inside].sum() / max(1, totals.sum())) < NOTABLE:
        return kept, []
    commonest = np.argsort(-totals * ~inside, kind="stable")[:1].tolist()
    name = main_script([*map(chr, commonest)])
    return kept, [
        f"{share:.0%} of the corpus is in other scripts, and is now spelled in single characters "
        f"or bytes; to keep its tokens, add {name or 'its script'} to scripts"
    ]
