"""tokmill export: a tokenizer in another tool's file, or with a model that fits it."""

from dataclasses import replace
from pathlib import Path

from tokmill.commands.show import find_built
from tokmill.convert import formats, tiktoken
from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG, check_beside
from tokmill.convert.pretrained import is_hub_name, read_folder, read_hub
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.core.files import files_under
from tokmill.core.phrases import plural, size
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.console import warn
from tokmill.pipeline.paths import DATA
from tokmill.pipeline.stages import FOLDERS


def _read(source: str) -> tuple[Tokenizer, Path]:
    """And where it is from. What starts as a name in a project does is never sought on the Hub."""
    try:
        path = find_built(source)
    except TokmillError as error:
        if is_hub_name(source) and source.partition("/")[0] not in (*FOLDERS, DATA.name):
            tokenizer, warnings = read_hub(source)
            return replace(tokenizer, warnings=[*warnings, *tokenizer.warnings]), Path(source)
        if not (path := Path(source).expanduser()).exists():
            advice = "name one that make has built, a folder, a file or a Hub repo"
            raise TokmillError(f"{error}\n  {advice}") from None
    return read_folder(path), path


def export(kind: str, source: str, target: str, vocab_only: bool, model: str | None = None) -> str:
    if vocab_only and kind == formats.TRANSFORMERS:
        raise TokmillError("--vocab-only is for gguf; remove it")
    (tokenizer, folder), weights = _read(source), None
    if kind == "gguf" and (folder / MODEL_CONFIG).is_file() and not (vocab_only or model):
        try:
            weights = Weights(folder)
        except RefusedError as error:
            raise TokmillError(f"{source}: no gguf file is written: {error}") from None
    try:
        path, warnings, note = formats.export(kind, tokenizer, target, weights, model)
    except RefusedError as error:
        raise TokmillError(f"{source}: {error}") from None
    told = [f"{folder}: {each}" for each in tokenizer.warnings]
    told += [] if model else check_beside(folder, tokenizer.model)
    for message in dict.fromkeys([*warnings, *told]):
        warn(message)
    beside = f", and {tiktoken.settings_file(path).name} beside it" if kind == "tiktoken" else ""
    tokens = plural(tokenizer.model.size, "token")
    length = sum(each.stat().st_size for each in (files_under(path).values() if model else [path]))
    return f"{path}: {tokens} ({size(length)}){beside}; {note}"
