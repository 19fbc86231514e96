"""new_tokens.json: what an extension added, for whoever grows an embedding table to match."""

import json
from dataclasses import dataclass
from pathlib import Path

from tokmill.core.files import read_json, write_text

NEW_TOKENS = "new_tokens.json"


@dataclass(frozen=True)
class NewToken:
    id: int
    token: str
    text: str
    pieces: list[int]  # the base's tokens that it is made of


def read_new_tokens(folder: Path) -> list[NewToken] | None:
    """None for a model that is no extension."""
    path = folder / NEW_TOKENS
    return [NewToken(**each) for each in read_json(path)] if path.exists() else None


def write_new_tokens(folder: Path, tokens: list[NewToken]) -> None:
    """A JSON list with one token on each line."""
    lines = (json.dumps(vars(each), ensure_ascii=False) for each in tokens)
    write_text(folder / NEW_TOKENS, "[\n" + ",\n".join(lines) + "\n]\n")
