"""Whether a network's rows are those of a tokenizer's tokens. No file says so, and sizes can agree
by chance, so the rows themselves are asked too."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from tokmill.convert.checking import RefusedError
from tokmill.convert.weights import Weights
from tokmill.core.arrays import Array
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer

ADVICE = (
    "make weights that fit with: tokmill export transformers TOKENIZER FOLDER --weights MODEL, "
    "where MODEL is the model with its own tokenizer; then export FOLDER"
)
COLUMNS = 256  # are enough to find a row's twin; in a narrower table, chance makes twins
TRIED, FEWEST_TWINS = 512, 64  # rows


def _is_blank(table: Array, size: int) -> bool:
    """Whether the rows from `size` on are alike, as rows that no text has trained are.

    Their spread was at most 0.03 of the others' in Pythia and T5, and over 0.5 for real tokens.
    """
    spare = table[size:]
    spread = spare.std(0) if len(spare) > 1 else np.abs(spare)
    return bool(spread.mean() <= 0.2 * table[:size].std(0).mean())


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


def _misfit(tokenizer: Tokenizer, weights: Weights) -> str:
    model, rows, size = tokenizer.model, weights.rows, tokenizer.model.size
    sizes = f"it has {size:,} tokens, and the embedding table {rows:,} rows"
    if rows < size:
        return sizes
    if rows > size and not _is_blank(weights.columns("output.weight", COLUMNS), size):
        old_ids = [each or 0 for each in tokenizer.old_ids or ()]
        if old_ids != [*range(len(old_ids))] and rows > max(old_ids):
            return f"{sizes}, as before it was trimmed"
        if rows - size >= 4 * math.gcd(rows, 128):  # padding makes a round number
            return f"{sizes}, of which the last are no padding"
    if lost := [each for each in weights.stops if each not in model.ids.values()]:
        return f"{weights.stops_file} ends text at id {lost[0]:,}, which is no token of it"
    table = weights.columns("token_embd.weight", COLUMNS)[:size]
    new = [each.id for each in tokenizer.new_tokens or () if each.id < size]
    if any(_is_anothers(table, model, ids) for ids in (range(size), new) if ids):
        return "the embedding table's rows were trained for other tokens"
    return ""


def check_fit(tokenizer: Tokenizer, weights: Weights) -> None:
    if problem := _misfit(tokenizer, weights):
        raise RefusedError(f"the weights do not fit the tokenizer: {problem}; {ADVICE}")
