"""Export a tokenizer: the table of formats, and what every export does."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokmill.convert import gguf, sentencepiece, tiktoken
from tokmill.convert.checking import RefusedError
from tokmill.convert.network.fitting import export_model
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import replacing
from tokmill.models.tokenizer import Tokenizer


class Format(NamedTuple):
    file: str  # its usual name
    # Returns how its reader is known to differ. Raises RefusedError, and then writes nothing.
    write: Callable[[Path, Tokenizer], list[str]]


FORMATS = {
    "tiktoken": Format(tiktoken.RANKS, tiktoken.write_tiktoken),
    "sentencepiece": Format(sentencepiece.MODEL, sentencepiece.write_sentencepiece),
    "gguf": Format(gguf.FILE, gguf.write_gguf),
}
TRANSFORMERS = "transformers"
SAME = "gave the same ids on a sample"


class Exported(NamedTuple):
    path: Path
    warnings: list[str]
    checked: str  # how, in words


def export(
    kind: str,
    tokenizer: Tokenizer,
    target: str,
    weights: Weights | None = None,
    model: str | None = None,
) -> Exported:
    """`target` is the file, or a folder for it. Only GGUF takes `weights`.

    transformers gets a whole folder, with `model` fitted to the tokenizer.
    """
    if kind == TRANSFORMERS:
        return _transformers(Path(target).expanduser(), tokenizer, model)
    if kind not in FORMATS:
        raise TokmillError(f"there is no format {kind}; {suggest(kind, [*FORMATS, TRANSFORMERS])}")
    if model is not None:
        then = ", and then that folder as gguf" if kind == "gguf" else ""
        raise TokmillError(f"{kind} fits no weights to a tokenizer; export {TRANSFORMERS}{then}")
    if (path := Path(target).expanduser()).is_dir() or target.endswith("/"):
        path /= FORMATS[kind].file
    if path.suffix in (".json", ".safetensors", ".yaml") and path.exists():
        raise TokmillError(f"{path} is another kind of file; name one such as {FORMATS[kind].file}")
    try:
        if kind == "gguf":
            return _gguf(path, tokenizer, weights)
        warnings = FORMATS[kind].write(path, tokenizer)
    except RefusedError as error:
        raise RefusedError(f"no {kind} file is written: {error}") from None
    return Exported(path, warnings, f"{kind} {SAME}{', but for the above' if warnings else ''}")


def _transformers(folder: Path, tokenizer: Tokenizer, model: str | None) -> Exported:
    if not model:
        raise TokmillError(
            f"{TRANSFORMERS} reads a tokenizer's folder as it is; to fit a model to the tokenizer, "
            "name its folder or Hub repo with --weights (in Python, weights=)"
        )
    try:
        rows, warnings = export_model(folder, tokenizer, model)
    except RefusedError as error:
        raise TokmillError(f"{folder} is not written: {error}") from None
    return Exported(folder, warnings, f"from {model}, {rows}")


def _gguf(path: Path, tokenizer: Tokenizer, weights: Weights | None) -> Exported:
    with replacing(path) as draft:
        warnings = gguf.write_gguf(draft, tokenizer, weights)
        agrees = gguf.llama_agrees(draft, tokenizer.model)
    notes = {
        None: f"not checked, since {gguf.READER} is not on PATH",
        True: f"{gguf.READER} {SAME}",
        False: f"{gguf.READER} reads it, with the differences above",
    }
    return Exported(path, warnings, f"{'with' if weights else 'without'} weights; {notes[agrees]}")
