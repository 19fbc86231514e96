"""tokmill export: a tokenizer in another tool's file, or with a model that fits it."""

from pathlib import Path

from tokmill.commands.show import find_tokenizer
from tokmill.convert import formats, tiktoken
from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG, check_beside
from tokmill.convert.network.source import Network
from tokmill.convert.weights import ALONE, Weights
from tokmill.core.errors import TokmillError
from tokmill.core.files import files_under
from tokmill.core.phrases import plural, size
from tokmill.pipeline.console import warn


def _weights(source: str, folder: Path | None) -> Weights | None:
    """Those of the folder or the Hub repo that the tokenizer is from, if that is a model's."""
    if folder and not (folder / MODEL_CONFIG).is_file():
        return None
    try:
        network = Network.in_folder(folder) if folder else Network.named(source)
        return Weights(network) if MODEL_CONFIG in network.files else None
    except TokmillError as error:
        alone = "" if ALONE in str(error) else f"; {ALONE}"
        raise TokmillError(f"{source}: no gguf file is written: {error}{alone}") from None


def export(kind: str, source: str, target: str, vocab_only: bool, model: str | None = None) -> str:
    if vocab_only and kind == formats.TRANSFORMERS:
        raise TokmillError("--vocab-only is for gguf; remove it")
    tokenizer, folder = find_tokenizer(source)
    weights = _weights(source, folder) if kind == "gguf" and not (vocab_only or model) else None
    try:
        path, warnings, note = formats.export(kind, tokenizer, target, weights, model)
    except RefusedError as error:
        raise TokmillError(f"{source}: {error}") from None
    told = [f"{folder or source}: {each}" for each in tokenizer.warnings]
    told += check_beside(folder, tokenizer.model) if folder and not model else []
    for message in dict.fromkeys([*warnings, *told]):
        warn(message)
    beside = f", and {tiktoken.settings_file(path).name} beside it" if kind == "tiktoken" else ""
    tokens = plural(tokenizer.model.size, "token")
    length = sum(each.stat().st_size for each in (files_under(path).values() if model else [path]))
    return f"{path}: {tokens} ({size(length)}){beside}; {note}"
