"""What an export records in `config.json`, where it outlasts training and `save_pretrained`."""

from dataclasses import dataclass

import xxhash

from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.convert.network.tensors import Stored
from tokmill.core.files import digest
from tokmill.core.records import Json, from_json
from tokmill.models.model import Model

KEY = "tokmill"
UNCHECKED = "unchecked"  # in place of a stamp: the user vouches for the rows


@dataclass(frozen=True)
class Stamp:
    tokens: int
    tokens_hash: str
    untrained: int  # rows, for as long as the embeddings have the hash below
    embeddings_hash: str
    base_model: str | None = None  # the Hub repo at the start of it all


def read_stamp(config: Json) -> Stamp | None:
    if config.get(KEY) in (None, UNCHECKED):
        return None
    try:
        return from_json(Stamp, config[KEY])
    except ValueError:
        raise RefusedError(f'"{KEY}" in its {MODEL_CONFIG} is damaged; remove that key') from None


def tokens_hash(model: Model, count: int) -> str:
    """Of the first ids, so that tokens may be added after them."""
    return digest(sorted((index, token) for token, index in model.ids.items() if index < count))


def tensor_hash(tensor: Stored) -> str:
    found = xxhash.xxh3_128()
    for block in tensor.blocks():
        found.update(block)
    return found.hexdigest()
