"""A tokenizer as a SentencePiece `.model`, if that gives the same ids. GGUF lists pieces alike."""

import base64
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.convert.checking import RefusedError, compare, sample_texts, ties
from tokmill.core.errors import first_line
from tokmill.core.files import replacing
from tokmill.core.records import Json
from tokmill.models.families import BYTE_TOKENS, Bpe, Unigram
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.rules import MARK, MARKING
from tokmill.split.scripts import split_name

# After MARKING: a run of marks becomes one, and none ends the text.
COLLAPSING: Json = {"type": "Replace", "pattern": {"Regex": "▁+(?![^▁])"}, "content": ""}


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
    steps = [step for step in rules.normalizers if step not in (*MARKING, COLLAPSING)]
    table = b""
    if steps and steps[0]["type"] == "Precompiled":  # what may follow only tidies spaces
        table = base64.b64decode(steps.pop(0)["precompiled_charsmap"])
        steps = [step for step in steps if step["type"] not in ("Strip", "Replace")]
    if steps:
        raise RefusedError(f"{reader} does not have the normaliser {steps[0]['type']}")
    prefix, collapse = (
        MARKING[0] in rules.normalizers,
        bool(table) or COLLAPSING in rules.normalizers,
    )
    for step in rules.splits:
        if step.get("replacement") == MARK:
            prefix |= step["prepend_scheme"] != "never"
        elif step["type"] == "WhitespaceSplit":
            collapse = True
        elif step.get("pattern") != {"String": " "}:  # no space is left for such a step
            raise RefusedError(f"{reader} cannot run the split {split_name(rules)}")
    return Spacing(prefix, collapse, table)


def leading_marks(reader: str, model: Model) -> list[str]:
    """A Metaspace puts no mark before a text that starts with one, and SentencePiece does."""
    schemes = {step.get("prepend_scheme") for step in model.rules.splits}
    if not schemes & {"first", "always"} or spacing_of(model, reader).collapse:
        return []
    return [f"{reader} puts one more {MARK} before a text that starts with a space"]


MODEL = "tokenizer.model"


def _message(tokenizer: Tokenizer) -> Any:
    from sentencepiece import sentencepiece_model_pb2 as definition

    model, message = tokenizer.model, definition.ModelProto()
    if not isinstance(model, Bpe | Unigram):
        raise RefusedError(f"SentencePiece has no {model.family} model")
    if model.rules.is_byte_level:
        raise RefusedError("SentencePiece runs only models over characters, and this is over bytes")
    if not model.rules.marks_spaces:
        raise RefusedError("SentencePiece runs only models with split: sentencepiece")
    if model.unknown_id is None:
        raise RefusedError("SentencePiece needs an unknown token")
    pieces, spacing = pieces_of(model), spacing_of(model, "SentencePiece")
    for text, score, kind in pieces:
        message.pieces.add(piece=text, score=score, type=kind)
    trainer, normalizer = message.trainer_spec, message.normalizer_spec
    trainer.model_type = trainer.BPE if isinstance(model, Bpe) else trainer.UNIGRAM
    trainer.vocab_size, trainer.byte_fallback = len(pieces), model.byte_fallback
    trainer.unk_id, trainer.unk_piece = model.unknown_id, pieces[model.unknown_id].text
    for role in ("bos", "eos", "pad"):
        index = model.ids.get(tokenizer.config.roles.get(f"{role}_token", ""), -1)
        setattr(trainer, f"{role}_id", index)
        if index >= 0 and pieces[index].kind == Kind.CONTROL:
            setattr(trainer, f"{role}_piece", pieces[index].text)
    normalizer.name = "user_defined" if spacing.table else "identity"
    normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces = spacing[:2]
    normalizer.precompiled_charsmap = spacing.table
    return message


def write_sentencepiece(path: Path, tokenizer: Tokenizer) -> list[str]:
    from sentencepiece import SentencePieceProcessor

    content, texts = _message(tokenizer).SerializeToString(), sample_texts(tokenizer.model)
    try:
        reader = SentencePieceProcessor(model_proto=content)
    except (RuntimeError, ValueError) as error:
        raise RefusedError(f"SentencePiece cannot load it ({first_line(error)})") from None
    if leading := leading_marks("SentencePiece", tokenizer.model):
        texts = [text.lstrip(f" {MARK}") for text in texts]
    compare("SentencePiece", texts, reader.encode(texts), tokenizer.model)
    with replacing(path) as draft:
        draft.write_bytes(content)
    tags = [each.content for each in tokenizer.model.added if not each.special]
    if any(step.get("prepend_scheme") == "first" for step in tokenizer.model.rules.splits):
        tags = []
    marks = [f"SentencePiece puts no ▁ after {tag}, and tokenizers does" for tag in tags[:1]]
    return leading + marks + ties("SentencePiece", tokenizer.model)
