"""A tokenizer as a SentencePiece `.model`, if SentencePiece would give the same ids."""

from pathlib import Path
from typing import Any

from tokmill.core.errors import first_line
from tokmill.core.files import replacing
from tokmill.export.checking import RefusedError, compare, sample_texts, ties
from tokmill.export.pieces import Kind, pieces_of, spacing_of
from tokmill.models.bpe import Bpe
from tokmill.models.tokenizer import Tokenizer
from tokmill.models.unigram import Unigram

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
    compare("SentencePiece", texts, reader.encode(texts), tokenizer.model)
    with replacing(path) as draft:
        draft.write_bytes(content)
    tags = [each.content for each in tokenizer.model.added if not each.special]
    marks = [f"SentencePiece puts no ▁ after {tag}, and tokenizers does" for tag in tags[:1]]
    return marks + ties("SentencePiece", tokenizer.model)
