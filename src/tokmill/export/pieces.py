"""A vocabulary as SentencePiece lists it, which GGUF does too: a text, a score and a kind."""

import base64
from enum import IntEnum
from typing import NamedTuple

from tokmill.export.checking import RefusedError
from tokmill.models.bpe import Bpe
from tokmill.models.fallback import BYTE_TOKENS
from tokmill.models.model import Model
from tokmill.models.unigram import Unigram
from tokmill.words.rules import MARK, MARKING
from tokmill.words.scripts import split_name


class Kind(IntEnum):
    NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


class Piece(NamedTuple):
    text: str
    score: float
    kind: Kind


class Spacing(NamedTuple):
    """How text is prepared."""

    prefix: bool  # whether a space goes before it
    collapse: bool = False  # whether a run of spaces becomes one
    table: bytes = b""  # a precompiled normaliser


def _scores(model: Model) -> dict[str, float]:
    """For BPE, the token that is made first has the highest."""
    if isinstance(model, Unigram):
        return dict(model.vocab)
    made = (
        dict.fromkeys(model.merged(*each) for each in model.merges)
        if isinstance(model, Bpe)
        else {}
    )
    order = [*made, *(text for text in model.own_ids if text not in made)]
    return {text: float(-rank) for rank, text in enumerate(order)}


def pieces_of(model: Model, size: int = 0) -> list[Piece]:
    """By id. Ids with no token, up to `size`, are filled."""
    pieces = [Piece(f"[PAD{n}]", 0.0, Kind.UNUSED) for n in range(max(size, model.size))]
    kinds = dict.fromkeys(BYTE_TOKENS if getattr(model, "byte_fallback", False) else (), Kind.BYTE)
    kinds |= {
        each.content: Kind.CONTROL if each.special else Kind.USER_DEFINED for each in model.added
    }
    scores, unknown = _scores(model), model.unknown_id
    for text, index in model.ids.items():
        kind = Kind.UNKNOWN if index == unknown else kinds.get(text, Kind.NORMAL)
        pieces[index] = Piece(text, scores[text] if kind == Kind.NORMAL else 0.0, kind)
    return pieces


def spacing_of(model: Model, reader: str) -> Spacing:
    """For a model that marks spaces."""
    rules = model.rules
    steps = [step for step in rules.normalizers if step not in MARKING]
    table = b""
    if steps and steps[0]["type"] == "Precompiled":  # what may follow only tidies spaces
        table = base64.b64decode(steps.pop(0)["precompiled_charsmap"])
        steps = [step for step in steps if step["type"] not in ("Strip", "Replace")]
    if steps:
        raise RefusedError(f"{reader} does not have the normaliser {steps[0]['type']}")
    prefix, collapse = MARKING[0] in rules.normalizers, bool(table)
    for step in rules.splits:
        if step.get("replacement") == MARK:
            prefix |= step["prepend_scheme"] != "never"
        elif step["type"] == "WhitespaceSplit":
            collapse = True
        elif step.get("pattern") != {"String": " "}:  # no space is left for such a step
            raise RefusedError(f"{reader} cannot run the split {split_name(rules)}")
    return Spacing(prefix, collapse, table)
