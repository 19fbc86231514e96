"""tokmill export: a tokenizer in another tool's file."""

from pathlib import Path

from tokmill.commands.show import find_built
from tokmill.convert import formats, tiktoken
from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG, check_beside
from tokmill.convert.pretrained import read_folder
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural, size
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import OLD_IDS, Tokenizer
from tokmill.pipeline.console import warn

MOST_PADDING = 256  # rows


def export(kind: str, source: str, target: str, vocab_only: bool) -> str:
    try:
        folder = find_built(source)
    except TokmillError as error:
        advice = "name one that make has built, or a folder; hf download REPO gives a Hub repo's"
        raise TokmillError(f"{error}\n  {advice}") from None
    if not (folder / TOKENIZER_FILE).is_file():
        raise TokmillError(f"{source} has no {TOKENIZER_FILE}; name a tokenizer")
    tokenizer, weights = read_folder(folder), None
    if kind == "gguf" and (folder / MODEL_CONFIG).is_file() and not vocab_only:
        try:
            weights = _weights(folder, tokenizer)
        except RefusedError as error:
            raise TokmillError(f"{source}: no gguf file is written: {error}") from None
    try:
        path, warnings, note = formats.export(kind, tokenizer, target, weights)
    except RefusedError as error:
        raise TokmillError(f"{source}: {error}") from None
    told = [f"{folder}: {each}" for each in tokenizer.warnings]
    for message in dict.fromkeys([*warnings, *told, *check_beside(folder, tokenizer.model)]):
        warn(message)
    beside = f", and {tiktoken.settings_file(path).name} beside it" if kind == "tiktoken" else ""
    tokens = plural(tokenizer.model.size, "token")
    return f"{path}: {tokens} ({size(path.stat().st_size)}){beside}; {note}"


def _weights(folder: Path, tokenizer: Tokenizer) -> Weights:
    """Tables are often a little larger than their tokenizers, so that alone is no mistake."""
    weights, old_ids = Weights(folder), [each or 0 for each in tokenizer.old_ids or ()]
    if old_ids and weights.rows > max(*old_ids, tokenizer.model.size + MOST_PADDING):
        raise RefusedError(
            f"the tokenizer is trimmed to {tokenizer.model.size:,} tokens, and the model's table "
            f"still has {weights.rows:,} rows; cut it by {OLD_IDS}, and save the model again"
        )
    return weights
