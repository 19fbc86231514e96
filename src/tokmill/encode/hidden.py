"""Keep text that spells a special token from becoming that token.

The library's own switch for that does not cover a model that holds the same string in its
vocabulary, so we give the special tokens names that no text has.
"""

import os
from dataclasses import replace

from tokmill.models.bpe import Bpe
from tokmill.models.model import Model

SECRET = os.urandom(12).hex()  # no text can spell it, and no output holds it


def hidden_name(token_id: int) -> str:
    return f"<{SECRET}:{token_id}>"


def plain_model(model: Model) -> Model:
    """The same model, but that it adds nothing, and each special token has its `hidden_name`."""
    if model.specials:
        model = model.renamed({text: hidden_name(index) for text, index in model.specials.items()})
    if isinstance(model, Bpe):
        model = replace(model, dropout=None)  # it would make every run differ
    return replace(model, post_processor=None)
