"""Look into a tokenizer: how it cuts a text, and which of its tokens text can become."""

from typing import Any, NamedTuple

from tokmill.core.spans import Spans
from tokmill.encode.word_models import word_model
from tokmill.models.families import BYTE_TOKENS, Bpe, Unigram
from tokmill.models.model import Model
from tokmill.split.pattern import UnsupportedError

PASSAGES = {
    "Prose": "The miller's daughter didn't wait for morning: she weighed every sack twice, "
    "then wrote the totals in her father's ledger.",
    "Code": "def mean(values):\n    if not values:\n        return None\n"
    "    return sum(values) / len(values)  # </script> & more\n",
    "Numbers": "On 2031-04-17, 1234567 grains weighed 45.678 kg, or $1,299.00 at 3.5%.",
    "Scripts": "Мельница стоит у реки. Ο μύλος είναι παλιός. 水车在河边转动。"
    "風車が回っている。 물레방아가 돈다. चक्की नदी के पास है। กังหันหมุนช้า الطاحونة قرب النهر 🌾",
}


class TokenSpan(NamedTuple):
    text: str
    ids: list[int]  # none for text that is dropped; several where tokens share a character


def token_spans(tokenizer: Any, text: str) -> list[TokenSpan]:
    """A text cut as a `tokenizers.Tokenizer` cuts it. The spans join back into the text."""
    encoding = tokenizer.encode(text, add_special_tokens=False)
    found: list[TokenSpan] = []
    done = 0
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        if found and (start < done or end <= done):
            found[-1] = TokenSpan(found[-1].text + text[done:end], [*found[-1].ids, token])
        else:
            if start > done:
                found.append(TokenSpan(text[done:start], []))
            found.append(TokenSpan(text[start:end], [token]))
        done = max(done, end)
    if done < len(text):
        found.append(TokenSpan(text[done:], []))
    return found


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
