"""The table of families, and the one place where a tokenizer.json's kind is worked out."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokmill.core.errors import TokmillError, first_line, raise_if_exhausted
from tokmill.core.records import Json
from tokmill.core.work.manifest import damaged
from tokmill.models.bpe import Bpe, ByteBpe
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.models.unigram import ByteUnigram, Unigram
from tokmill.models.word_level import WordLevel
from tokmill.models.wordpiece import WordPiece
from tokmill.words.rules import WordRules

FAMILIES: dict[str, type[Model]] = {
    "BPE": Bpe,
    "WordPiece": WordPiece,
    "Unigram": Unigram,
    "WordLevel": WordLevel,
}


def parse_model(data: Json) -> Model:
    """From tokenizer.json, in the form that `tokenizers` writes today."""
    model = data["model"]
    family = FAMILIES[model["type"]]
    marks = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if family is Bpe and WordRules.of(data).is_byte_level and not marks:
        family = ByteBpe
    elif family is Unigram and WordRules.of(data).is_byte_level:
        family = ByteUnigram
    return family.from_json(data)


def read_model(folder: Path) -> Model:
    """From a folder that tokmill wrote."""
    try:
        return parse_model(json.loads((folder / TOKENIZER_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise damaged(folder / TOKENIZER_FILE) from None


def from_library(tokenizer: Any, original: str) -> Model:
    """From a `tokenizers.Tokenizer`, which reads older forms too. It was loaded from `original`."""
    data = json.loads(tokenizer.to_str())
    if data["model"]["type"] == Unigram.family:  # each parse there can change a score's last digit
        data["model"]["vocab"] = json.loads(original)["model"]["vocab"]
    data["added_tokens"].sort(key=lambda each: each["id"])
    return parse_model(data)


def read_any_model(folder: Path) -> Model:
    """From a folder that anyone wrote."""
    from tokenizers import Tokenizer

    try:
        text = (folder / TOKENIZER_FILE).read_text("utf-8-sig")
        model = from_library(Tokenizer.from_str(text), text)
    except Exception as error:  # the library raises nothing more exact
        raise_if_exhausted(error)
        advice = "it must be a file that tokenizers 0.23 reads"
        raise TokmillError(
            f"{folder / TOKENIZER_FILE}: cannot be loaded ({first_line(error)}); {advice}"
        ) from None
    written = WordRules.of(json.loads(text))
    return replace(model, rules=written) if written == model.rules else model  # keeps key order
