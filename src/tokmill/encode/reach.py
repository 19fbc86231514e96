"""Which tokens text can become."""

from tokmill.core.spans import Spans
from tokmill.encode.word_models import word_model
from tokmill.models.bpe import Bpe
from tokmill.models.fallback import BYTE_TOKENS
from tokmill.models.model import Model
from tokmill.models.unigram import Unigram
from tokmill.words.pattern import UnsupportedError


def text_tokens(model: Model) -> dict[str, bytes]:
    """The tokens that are stretches of text, with their bytes: no added, unknown or byte token."""
    names = {each.content for each in model.added}
    names.update(BYTE_TOKENS if getattr(model, "byte_fallback", False) else ())
    unknown = model.unknown_id
    return {
        token: model.token_bytes(token)
        for token, index in model.own_ids.items()
        if token not in names and index != unknown
    }


def unreachable(model: Model, known: dict[str, bytes] | None = None) -> list[str]:
    """The tokens that their own text does not encode to. No longer text can give them either.

    `known` is its `text_tokens`, if the caller has them.
    """
    if not isinstance(model, Bpe | Unigram):
        return []
    try:
        encode = word_model(model)
    except UnsupportedError:  # then it is not known
        return []
    tokens, ids = known or text_tokens(model), model.own_ids
    alone = encode(Spans.from_bytes([*tokens.values()])).to_lists()
    return [token for token, found in zip(tokens, alone, strict=True) if found != [ids[token]]]
