"""tokmill export: a tokenizer in another tool's file."""

from pathlib import Path

from tokmill.commands.show import find_built
from tokmill.convert import gguf, tiktoken
from tokmill.convert.checking import RefusedError
from tokmill.convert.formats import FORMATS
from tokmill.convert.huggingface import MODEL_CONFIG, check_beside
from tokmill.convert.pretrained import read_folder
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.core.files import replacing
from tokmill.core.phrases import plural, size
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import OLD_IDS, Tokenizer
from tokmill.pipeline.console import warn

SAME = "gave the same ids on a sample"
MOST_PADDING = 256  # rows


def export(kind: str, source: str, target: str, vocab_only: bool) -> str:
    try:
        folder, path = find_built(source), Path(target).expanduser()
    except TokmillError as error:
        advice = "name one that make has built, or a folder; hf download REPO gives a Hub repo's"
        raise TokmillError(f"{error}\n  {advice}") from None
    if not (folder / TOKENIZER_FILE).is_file():
        raise TokmillError(f"{source} has no {TOKENIZER_FILE}; name a tokenizer")
    if path.is_dir() or target.endswith("/"):
        path /= FORMATS[kind].file
    if path.suffix in (".json", ".safetensors", ".yaml") and path.exists():
        raise TokmillError(f"{path} is another kind of file; name one such as {FORMATS[kind].file}")
    tokenizer = read_folder(folder)
    try:
        if kind == "gguf":
            with_weights = (folder / MODEL_CONFIG).is_file() and not vocab_only
            warnings, note = _gguf(
                path, tokenizer, _weights(folder, tokenizer) if with_weights else None
            )
        else:
            warnings = FORMATS[kind].write(path, tokenizer)
            note = f"{kind} {SAME}{', but for the above' if warnings else ''}"
    except RefusedError as error:
        raise TokmillError(f"{source}: no {kind} file is written: {error}") from None
    for message in [*warnings, *check_beside(folder, tokenizer.model)]:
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


def _gguf(path: Path, tokenizer: Tokenizer, weights: Weights | None) -> tuple[list[str], str]:
    with replacing(path) as draft:
        warnings = gguf.write_gguf(draft, tokenizer, weights)
        agrees = gguf.llama_agrees(draft, tokenizer.model)
        if agrees is False and gguf.is_exact(tokenizer.model):
            raise RefusedError(f"{gguf.READER} gave other ids on a sample; try a newer llama.cpp")
    notes = {
        None: f"not checked, since {gguf.READER} is not on PATH",
        True: f"{gguf.READER} {SAME}",
        False: f"{gguf.READER} reads it, with the differences above",
    }
    return warnings, f"{'with' if weights else 'without'} weights; {notes[agrees]}"
