"""The tensors that depend on the tokenizer: which they are, and their new rows.

A *table* has a row for each token: the input embeddings, the output matrix, and its bias.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from tokmill.convert.checking import RefusedError
from tokmill.convert.network.matching import Matching
from tokmill.convert.network.tensors import FLOATS, Stored, Written, narrowed, widened
from tokmill.core.arrays import Array

_INPUT = r"embed_tokens\w*|embed_in|wte|shared|(word_|tok_)?embeddings?|tokens?_embed(ding)?s?"
_OUTPUT = r"\w*lm_head|embed_out|proj_out|vocab_projector|output_projection|predictions"
EMBEDDINGS = re.compile(rf"(.*\.)?({_INPUT})\.weight")
TABLE = re.compile(
    rf"(.*\.)?({_INPUT}|({_OUTPUT})(\.decoder)?)\.(weight|bias)"
    r"|(decoder|head|output)\.(weight|bias)|final_logits_bias"
)
# These may be as wide as the vocabulary by chance.
INNER = re.compile(
    r"(?i)attn|attention|mlp|ffn|feed_forward|intermediate|expert|mixer|dense|\.fc\d|norm|\bln_"
    r"|position|\bwpe\b|vision|visual"
)
POSITIONS = re.compile(r"(.*\.)?embeddings\.position_embeddings\.weight")
ROWS = 1024  # at a time


def _axis(name: str) -> int:
    return int(name == "final_logits_bias")  # BART's is one long row


def find_tables(tensors: Mapping[str, Stored], stated: object) -> tuple[list[str], int]:
    """Their names, embeddings first, and their number of rows. `stated` is `vocab_size` or None."""
    tables = [name for name in tensors if TABLE.fullmatch(name) and tensors[name].shape]
    if not (inputs := [name for name in tables if EMBEDDINGS.fullmatch(name)]):
        raise RefusedError(_unknown("which of its tensors holds the embeddings"))
    rows = tensors[inputs[0]].shape[0]
    if stated not in (None, rows):
        raise RefusedError(
            f"its config has vocab_size {stated}, and {inputs[0]} has {rows:,} rows; if the config "
            "is wrong correct it, and else resize the model in transformers"
        )
    for name, (_, dtype, shape, _, _) in tensors.items():
        if name in tables and dtype not in FLOATS:
            raise RefusedError(f"{name} is of type {dtype}; use the model unquantised")
        if name in tables and shape[_axis(name) :][:1] != (rows,):
            raise RefusedError(_unknown(f"why {name} has other rows than {inputs[0]}"))
        if name not in tables and rows in shape and not INNER.search(name):
            raise RefusedError(_unknown(f"whether {name}, of shape {shape}, goes by token id"))
    return [*dict.fromkeys([*inputs, *tables])], rows


def _unknown(what: str) -> str:
    return f"tokmill cannot tell {what}; resize this model in transformers"


def fitted(name: str, table: Stored, matching: Matching, used: int) -> Written:
    """A token with no pieces gets the mean of the first `used` rows; the others are padding."""
    size, axis = len(matching.copied) + len(matching.made), _axis(name)

    def blocks() -> Iterator[bytes]:
        old = table.read().reshape(table.shape[axis], -1)

        def mean(ids: Array) -> Array:
            parts = (old[ids[at : at + ROWS]] for at in range(0, len(ids), ROWS))
            total = sum(widened(each, table.dtype).sum(0) for each in parts)
            return narrowed(np.asarray(total) / len(ids), table.dtype)

        usual = mean(np.arange(used)) if [] in matching.made.values() else None
        for start in range(0, size, ROWS):
            ids = range(start, min(start + ROWS, size))
            block = old[[matching.copied.get(index, 0) for index in ids]]
            for at, index in enumerate(ids):
                if (pieces := matching.made.get(index)) is not None:
                    block[at] = mean(np.array(pieces)) if pieces else usual
            yield block.tobytes()

    return Written.of(table, (*table.shape[:axis], size, *table.shape[axis + 1 :]), blocks())


def shifted(positions: Stored, by: int) -> Written:
    """Row n becomes row n + `by`. No position is below the pad id, so those rows are zeros."""

    def blocks() -> Iterator[bytes]:
        yield np.pad(positions.read()[max(0, -by) :], [(max(0, by), 0), (0, 0)]).tobytes()

    return Written.of(positions, (positions.shape[0] + by, positions.shape[1]), blocks())
