"""The folder that `AutoTokenizer` loads."""

import json
from pathlib import Path

from tokmill.convert.classes import CLASSES
from tokmill.convert.model_types import forced_class
from tokmill.core.files import write_text
from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST
from tokmill.models.families import Bpe, WordPiece
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.models.tokenizer import CONFIG, NAMED, NEW_TOKENS, OLD_IDS, TEMPLATE, Tokenizer
from tokmill.split.presets import cut_alike

MODEL_CONFIG = "config.json"
TEKKEN = "tekken.json"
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


def network_of(config: str | bytes) -> Json:
    """The content of a config.json. Other programs use that name too, so it may be anything."""
    try:
        return {**json.loads(config)}
    except (ValueError, TypeError):
        return {}


def rebuilt_split(config: str | bytes, model: Model) -> list[str]:
    """A warning if transformers would not use a model's split beside this config.json."""
    name = forced_class(network := network_of(config))
    if name not in CLASSES:
        return []
    theirs = CLASSES[name].build(CLASSES[name].defaults, model.to_json()).rules
    is_alike = cut_alike(theirs, model.rules) and theirs.is_byte_level == model.rules.is_byte_level
    if is_alike and isinstance(model, Bpe) and not model.ignore_merges:
        return []
    return [
        f"beside a {MODEL_CONFIG} of type {network['model_type']}, AutoTokenizer of transformers 5 "
        f"uses the split of {name}Tokenizer, and so gives other ids; load it with "
        "PreTrainedTokenizerFast.from_pretrained"
    ]


def check_beside(folder: Path, model: Model) -> list[str]:
    path = folder / MODEL_CONFIG
    found = rebuilt_split(path.read_bytes(), model) if path.is_file() else []
    if (folder / TEKKEN).is_file():
        found.append(f"AutoTokenizer may read {TEKKEN} in place of {TOKENIZER_FILE}; remove it")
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
