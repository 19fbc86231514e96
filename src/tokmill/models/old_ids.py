"""old_ids.json: for each id of a trimmed model, the same token's id in the base."""

import json
from pathlib import Path

from tokmill.core.files import read_json, write_text

OLD_IDS = "old_ids.json"


def read_old_ids(folder: Path) -> list[int | None] | None:
    """None for a model that was not trimmed."""
    return list(read_json(folder / OLD_IDS)) if (folder / OLD_IDS).exists() else None


def write_old_ids(folder: Path, ids: list[int | None]) -> None:
    write_text(folder / OLD_IDS, json.dumps(ids) + "\n")
