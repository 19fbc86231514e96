"""Read a SentencePiece `.model` as a model that gives the same ids."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokmill.convert.bare import SAVE_IT, BadFileError, Bare, merges_of
from tokmill.convert.checking import RefusedError, compare, sample_texts
from tokmill.convert.sentencepiece import COLLAPSING, Kind, Piece
from tokmill.core.records import Json
from tokmill.models.families import NEVER, Bpe, Unigram, fallback_decoder
from tokmill.models.model import AddedToken, Model, numbered
from tokmill.split.presets import isolate
from tokmill.split.rules import MARK, MARKING, WordRules, sequence

TAG_SCORE = -0.1  # a user's symbol beats any other way to cut its text
RETRAIN = "give its tokenizer.json if there is one, or train it again with {}"
_WORDS: Json = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "never", "split": True}


def read_sentencepiece(path: Path, kind: str | None, config: Json) -> Bare:
    """`kind` names its class in transformers, which may number the pieces in a way of its own."""
    from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

    try:
        theirs = SentencePieceProcessor(model_proto=(content := path.read_bytes()) or b"?")
    except (RuntimeError, ValueError):
        problem = f"{path.name} is no SentencePiece model, tiktoken ranks or tokenizer.json"
        raise BadFileError(problem, "check the name, or copy the whole file again") from None
    message = sentencepiece_model_pb2.ModelProto.FromString(content)
    trainer = message.trainer_spec
    if trainer.model_type not in (trainer.BPE, trainer.UNIGRAM):
        problem = f"{path.name} is a model of whole words or single characters"
        raise BadFileError(problem, RETRAIN.format("model_type bpe or unigram"))
    if trainer.treat_whitespace_as_suffix:
        problem = f"{path.name} puts each space at the end of a token"
        raise BadFileError(problem, RETRAIN.format("treat_whitespace_as_suffix off"))
    pieces = [Piece(each.piece, each.score, Kind(each.type)) for each in message.pieces]
    model = _model(pieces, message)
    warnings = _check(path.name, theirs, model)
    if (renumbered := _as_its_class(pieces, kind, config)) != pieces:
        model = _model(pieces := renumbered, message)
    ids = {role: getattr(theirs, f"{role}_id")() for role in ("bos", "eos", "unk", "pad")}
    roles = {f"{role}_token": theirs.id_to_piece(n) for role, n in ids.items() if n >= 0}
    tags = [
        AddedToken(index, each.text, special=False)
        for index, each in enumerate(pieces)
        if each.kind == Kind.USER_DEFINED and isinstance(model, Bpe)
    ]
    return Bare(model, roles, warnings, tags)


def _rules(spec: Any, pieces: Sequence[Piece], tags: Sequence[str]) -> WordRules:
    steps: list[Json] = []
    if spec.precompiled_charsmap:
        table = base64.b64encode(spec.precompiled_charsmap).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": table})
    steps += MARKING if spec.add_dummy_prefix else MARKING[1:]
    if spec.remove_extra_whitespaces:
        steps.append(COLLAPSING)
        steps += [COLLAPSING | {"pattern": {"Regex": rf"\A{MARK}"}}] * (not spec.add_dummy_prefix)
    # If no token holds a later mark, cutting before each changes no id.
    splits = [] if any(MARK in each.text[1:] for each in pieces) else [_WORDS]
    if tags:
        escaped = (re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", each) for each in tags)
        splits.append(isolate("|".join(escaped)))
    return WordRules(sequence(steps, "normalizers"), sequence(splits, "pretokenizers"))


def _model(pieces: Sequence[Piece], message: Any) -> Model:
    trainer, spec = message.trainer_spec, message.normalizer_spec
    is_bpe = trainer.model_type == trainer.BPE
    # As added tokens, a user's symbols would get a mark after them.
    tags = [each.text for each in pieces if each.kind == Kind.USER_DEFINED and is_bpe]
    rules = _rules(spec, pieces, sorted(tags, key=len, reverse=True))
    decoder = fallback_decoder(rules)
    decoder["decoders"] = decoder["decoders"][: None if spec.add_dummy_prefix else -1]
    added = tuple(
        AddedToken(index, each.text)
        for index, each in enumerate(pieces)
        if each.kind in (Kind.CONTROL, Kind.UNKNOWN)
    )
    unknown = next(index for index, each in enumerate(pieces) if each.kind == Kind.UNKNOWN)
    shared: Json = {"rules": rules, "added": added, "decoder": decoder}
    shared["byte_fallback"] = trainer.byte_fallback
    if is_bpe:
        return Bpe(
            **shared,
            unk_token=pieces[unknown].text,
            fuse_unk=True,
            ignore_merges=bool(tags),
            vocab=numbered(each.text for each in pieces),
            merges=merges_of({x.text: -x.score for x in pieces if x.kind == Kind.NORMAL}),
        )
    scores = {Kind.USER_DEFINED: TAG_SCORE}
    vocab = [
        (x.text, x.score if x.kind == Kind.NORMAL else scores.get(x.kind, NEVER)) for x in pieces
    ]
    return Unigram(**shared, unk_id=unknown, vocab=vocab)


def _check(name: str, theirs: Any, model: Model) -> list[str]:
    """`tokenizers` runs a precompiled normaliser a little otherwise, which is only a warning."""
    specials = re.compile("|".join(map(re.escape, model.specials)))
    texts = [text for text in sample_texts(model) if not specials.search(text)]
    normalize = model.rules.library().normalizer.normalize_str
    odd = {text for text in texts if normalize(text) != theirs.normalize(text)}
    same = [text for text in texts if text not in odd]
    try:
        compare("SentencePiece", same, theirs.encode(same), model)
    except RefusedError as error:
        raise BadFileError(f"{name}: {error}", SAVE_IT) from None
    if not odd:
        return []
    text = min(odd, key=lambda each: (len(each), each))
    for side in (slice(1, None), slice(-1)):
        while normalize(text[side]) != theirs.normalize(text[side]):
            text = text[side]
    return [
        f"SentencePiece normalises {len(odd):,} of {len(texts):,} awkward sample texts otherwise, "
        f"such as {text!a}, and so gives them other ids"
    ]


def _as_its_class(pieces: list[Piece], kind: str | None, config: Json) -> list[Piece]:
    def controls(*texts: str) -> list[Piece]:
        return [Piece(x, 0, Kind.UNKNOWN if x == "<unk>" else Kind.CONTROL) for x in texts]

    if kind == "XLMRoberta":  # as fairseq numbered them
        return [*controls("<s>", "<pad>", "</s>", "<unk>"), *pieces[3:], *controls("<mask>")]
    if kind == "T5" and not any("<extra_id_" in each.text for each in pieces):
        numbers = reversed(range(config.get("extra_ids", 100)))
        return pieces + controls(*(f"<extra_id_{number}>" for number in numbers))
    return pieces
