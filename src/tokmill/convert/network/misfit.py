"""Whether a network's rows are those of a tokenizer's tokens. Only an export's stamp says so, and
sizes can agree by chance, so the rows themselves are asked too."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.convert.network.stamp import KEY, UNCHECKED, read_stamp, tokens_hash
from tokmill.convert.network.tensors import Stored, widened
from tokmill.core.arrays import Array
from tokmill.core.records import Json
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer

OVERRULE = f'if you know that they fit, set "{KEY}": "{UNCHECKED}" in {MODEL_CONFIG}'
COLUMNS = 256  # are enough to find a row's twin; in a narrower table, chance makes twins
TRIED, FEWEST_TWINS = 512, 64  # rows


def _is_blank(table: Array, size: int) -> bool:
    """Whether the rows from `size` on are alike, as rows that no text has trained are.

    Their spread was at most 0.03 of the others' in Pythia and T5, and over 0.5 for real tokens.
    """
    spare = table[size:]
    spread = spare.std(0) if len(spare) > 1 else np.abs(spare)
    return bool(spread.mean() <= 0.2 * table[:size].std(0).mean())


def _may_be_padding(rows: int, size: int) -> bool:
    """A few rows up to a round number; or very few, as in multilingual MiniLM.

    >>> _may_be_padding(250_037, 250_002), _may_be_padding(50_000, 49_152)
    (True, False)
    """
    return rows - size < max(4 * math.gcd(rows, 128), size // (1000 if rows % 128 else 50))


def _twins(table: Array, ids: Sequence[int]) -> list[tuple[int, int]]:
    """Those of some rows that have one neighbour far nearer than the tenth, each with that one."""
    table = table - table.mean(0)
    scales, axes = np.linalg.eigh(table.T @ table)  # to whiten: what many rows share says nothing
    table = table @ (axes / np.sqrt(np.abs(scales) + scales.mean() / 1000 + 1e-20))
    table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-20
    found = []
    for some in np.array_split(ids[:: max(1, len(ids) // TRIED)], 8):
        for index, cosines in zip(some.tolist(), table[some.astype(int)] @ table.T, strict=True):
            cosines[index] = -1
            if cosines.max() > np.partition(cosines, -10)[-10] + 0.2:
                found.append((index, int(cosines.argmax())))
    return found


def _is_anothers(table: Array, model: Model, ids: Sequence[int]) -> bool:
    """In a trained network, twin rows are tokens such as ` mill` and `Mill`.

    So their spellings are more alike than chance: by about 0.5 in SmolLM2, Pythia and T5, and by
    nothing with the wrong tokenizer. An untrained network has no twins, and passes.
    """
    if min(table.shape) < COLUMNS or not np.isfinite(table).all():
        return False
    if len(twins := _twins(table, ids)) < FEWEST_TWINS:
        return False
    names = {index: text for text, index in model.ids.items()}
    ones, others = (
        [model.token_bytes(names.get(index, "")).lower() for index in side]
        for side in zip(*twins, strict=True)
    )

    def likeness(partners: list[bytes]) -> float:
        pairs = zip(ones, partners, strict=True)
        return sum(SequenceMatcher(None, *pair).ratio() for pair in pairs) / len(ones)

    return likeness(others) - likeness([*others[1:], others[0]]) < 0.1


def _columns(table: Stored) -> Array:
    return widened(table.read().reshape(table.shape[0], -1)[:, :COLUMNS], table.dtype, np.float32)


def sizes(model: Model, rows: int) -> str:
    return f"it has {model.size:,} tokens, and the embedding table {rows:,} rows"


def misfit(tokenizer: Tokenizer, config: Json, embeddings: Stored, head: Stored) -> str:
    """What shows the rows to be another tokenizer's, if anything. A tied `head` is the embeddings.

    Whether a token may lack a row is for the caller to say.
    """
    if config.get(KEY) == UNCHECKED:
        return ""
    model, rows, size = tokenizer.model, embeddings.shape[0], tokenizer.model.size
    if (stamp := read_stamp(config)) and stamp.tokens_hash != tokens_hash(model, stamp.tokens):
        return f"they were exported for another vocabulary, of {stamp.tokens:,} tokens"
    if rows > size and not _is_blank(_columns(head), size):
        old_ids = [each or 0 for each in tokenizer.old_ids or ()]
        if old_ids != [*range(len(old_ids))] and rows > max(old_ids):
            return f"{sizes(model, rows)}, as before it was trimmed"
        if not _may_be_padding(rows, size):
            return f"{sizes(model, rows)}, of which the last are no padding"
    table = _columns(embeddings)[:size]
    new = [each.id for each in tokenizer.new_tokens or () if each.id < len(table)]
    if any(_is_anothers(table, model, ids) for ids in (range(len(table)), new) if ids):
        return "the embedding table's rows were trained for other tokens"
    return ""
