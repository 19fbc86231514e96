"""The folder that `AutoTokenizer` loads."""

import json
from pathlib import Path

from tokmill.core.files import write_text
from tokmill.core.work.manifest import MANIFEST
from tokmill.models.families import Bpe, WordPiece
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.models.tokenizer import CONFIG, NAMED, NEW_TOKENS, OLD_IDS, TEMPLATE, Tokenizer
from tokmill.split.presets import preset_of

MODEL_CONFIG = "config.json"
REBUILDING = ("qwen2", "qwen3_5")  # the types for which transformers ignores the tokenizer's class
# Not every tokenizer has these, and transformers would take an earlier one's for its own.
OPTIONAL_FILES = (
    CONFIG, TEMPLATE, "vocab.json", "merges.txt", "vocab.txt",
    "special_tokens_map.json", "added_tokens.json", NEW_TOKENS, OLD_IDS,
)  # fmt: skip


def clear_folder(folder: Path) -> list[str]:
    """Remove an earlier tokenizer's files. Without one, they are the user's: warn of them."""
    found = [folder / name for name in OPTIONAL_FILES if (folder / name).exists()]
    found += (folder / NAMED).glob("*.jinja")
    if not (folder / TOKENIZER_FILE).exists():
        return [f"{path} was there before, and transformers may read it" for path in found]
    if (folder / MANIFEST).is_file() and b'"format_version"' in (folder / MANIFEST).read_bytes():
        found.append(folder / MANIFEST)  # of a folder copied from the pipeline
    for path in found:
        path.unlink()
    return []


def rebuilt_split(config: bytes, model: Model) -> list[str]:
    """A warning if transformers would not use a model's split beside this config.json."""
    try:
        kind = json.loads(config)["model_type"]
    except (ValueError, KeyError, TypeError):
        return []
    is_qwens = preset_of(model.rules) == "qwen2" and model.rules.normalizers == [{"type": "NFC"}]
    if kind not in REBUILDING or (is_qwens and kind == "qwen2"):
        return []
    return [
        f"beside a {MODEL_CONFIG} of type {kind}, AutoTokenizer of transformers 5 uses Qwen's own "
        "split, and so gives other ids; load it with PreTrainedTokenizerFast.from_pretrained"
    ]


def check_beside(folder: Path, model: Model) -> list[str]:
    path = folder / MODEL_CONFIG
    found = rebuilt_split(path.read_bytes(), model) if path.is_file() else []
    return [f"{folder}: {each}" for each in found]


def write_folder(folder: Path, tokenizer: Tokenizer) -> list[str]:
    """With the vocabulary in the older formats too. Returns a warning if they cannot hold it."""
    tokenizer.write(folder)
    match tokenizer.model:
        case Bpe() as model:
            warnings = _write_merges(folder, model)
            return [] if model.byte_fallback else warnings  # no reader of that kind wants them
        case WordPiece() as model:
            return _write_vocab_lines(folder, model)
    return []


def _write_merges(folder: Path, model: Bpe) -> list[str]:
    lines = [f"{left} {right}" for left, right in model.merges]
    for line in lines:
        if line.startswith("#version") or line.count(" ") != 1 or "\n" in line:
            return [f"no merges.txt or vocab.json, whose readers would lose the merge {line!r}"]
    entries = json.dumps(model.vocab, ensure_ascii=False, separators=(",\n  ", ": "))[1:-1]
    write_text(folder / "vocab.json", f"{{\n  {entries}\n}}\n")  # `indent` would take 0.1 s more
    write_text(folder / "merges.txt", "\n".join(["#version: 0.2", *lines, ""]))
    return []


def _write_vocab_lines(folder: Path, model: WordPiece) -> list[str]:
    tokens = sorted(model.ids, key=model.ids.__getitem__)
    if odd := [text for text in tokens if "\n" in text or "\r" in text]:
        return [f"no vocab.txt, whose lines cannot hold the token {odd[0]!r}"]
    write_text(folder / "vocab.txt", "\n".join([*tokens, ""]))
    return []
