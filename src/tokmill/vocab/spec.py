"""tokenizer.json as plain data: reading, writing and cutting it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.manifest import Json, damaged
from tokmill.words.pipeline import Pipeline

FILE = "tokenizer.json"


def read_spec(folder: Path) -> Json:
    """Without saved truncation and padding, which would silently cut every document."""
    try:
        spec: Json = json.loads((folder / FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        raise damaged(folder / FILE) from None
    return spec | {"truncation": None, "padding": None}


def write_spec(folder: Path, spec: Json) -> None:
    write_text(folder / FILE, json.dumps(spec, ensure_ascii=False, separators=(",", ":")) + "\n")


def library(spec: Json) -> Any:
    """The `tokenizers.Tokenizer`."""
    from tokenizers import Tokenizer

    return Tokenizer.from_str(json.dumps(spec))


def new_spec(
    pipeline: Pipeline, added: Iterable[tuple[str, bool]], model: Json, decoder: Json
) -> Json:
    """`added` has the text of the first ids, and whether each is special."""
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": index, "content": text, **flags, "special": special}
            for index, (text, special) in enumerate(added)
        ],
        **pipeline._asdict(),
        "post_processor": None,
        "decoder": decoder,
        "model": model,
    }


def numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {text: index for index, text in enumerate(tokens)}


def token_ids(spec: Json) -> dict[str, int]:
    """Every token's id, the added ones too."""
    vocab = spec["model"]["vocab"]
    ids = dict(vocab) if isinstance(vocab, dict) else numbered(text for text, _ in vocab)
    return ids | {each["content"]: each["id"] for each in spec["added_tokens"]}


def id_count(spec: Json) -> int:
    """The highest id plus one."""
    vocab = spec["model"]["vocab"]
    highest = max(vocab.values(), default=-1) if isinstance(vocab, dict) else len(vocab) - 1
    return int(max([highest, *(each["id"] for each in spec["added_tokens"])])) + 1


def is_byte_level_bpe(spec: Json) -> bool:
    model = spec["model"]
    marks = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    return model["type"] == "BPE" and Pipeline.of(spec).is_byte_level and not marks


def cut(spec: Json, size: int, where: str) -> Json:
    """The model as it was when training had reached `size` tokens, and its added tokens below."""
    model = spec["model"]
    vocab = {text: index for text, index in model["vocab"].items() if index < size}
    smaller = model | {"vocab": vocab}
    if model["type"] == "BPE":
        merges = [pair for pair in model["merges"] if {*pair, "".join(pair)} <= vocab.keys()]
        # Training stops at the last new token, before a later merge can spell an added one.
        added = {each["content"] for each in spec["added_tokens"]}
        while size < id_count(spec) and merges and "".join(merges[-1]) in added:
            merges.pop()
        smaller["merges"] = merges
    prefix = model.get("continuing_subword_prefix") or ""
    symbols = [i for text, i in model["vocab"].items() if len(text.removeprefix(prefix)) == 1]
    if size <= max(symbols, default=0):
        raise TokmillError(
            f"params.yaml: {where}: {size:,} would cut into the alphabet; "
            f"use at least {max(symbols, default=0) + 1:,}"
        )
    kept = [each for each in spec["added_tokens"] if each["id"] < size]
    return spec | {"model": smaller, "added_tokens": kept}


def unknown_id(spec: Json) -> int | None:
    model = spec["model"]
    found = (
        model["vocab"].get(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    )
    return None if found is None else int(found)
