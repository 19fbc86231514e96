"""Find what was edited in DVC's cache, and remove it, so that DVC builds it again.

An output is a hard link to a file in the cache, so editing it in place changes both. DVC trusts its
cache, and would keep the edit, check it out again, and push it.
"""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from tokmill.core.cache import Hashes
from tokmill.core.files import file_hash
from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST
from tokmill.pipeline.paths import DATA, STORE

LOCK = Path("dvc.lock")


def locked_stages(folder: Path) -> Json:
    """Every value is a string, since a hash may look like a number."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # many times quicker than ruamel's
    stages: Json = yaml.load((folder / LOCK).read_bytes(), loader).get("stages", {})
    return stages


def locked_outputs(stages: Json) -> dict[str, str]:
    """The MD5 of each output, by its path."""
    return {
        out["path"]: out["md5"]
        for name, stage in stages.items()
        if name != "pin"
        for out in stage.get("outs", [])
    }


class _Cache:
    def __init__(self) -> None:
        self.folder = Path(".dvc/cache")
        if not (self.folder / "files").is_dir() or _is_configured():
            asked = [sys.executable, "-m", "dvc", "cache", "dir"]
            self.folder = Path(subprocess.run(asked, capture_output=True, text=True).stdout.strip())
        self.hashes = Hashes(STORE / "hashes" / "dvc-cache")

    def path(self, md5: str) -> Path:
        return self.folder / "files/md5" / md5[:2] / md5[2:]

    def is_edited(self, md5: str, known: str | None = None) -> bool:
        """`known` is our own hash of the right content, which is ten times quicker to check."""

        def actual(path: Path) -> str:
            if known and file_hash(path) == known:
                return md5
            with path.open("rb") as stream:
                found = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
            return found.hexdigest() + path.suffix

        path = self.path(md5)
        return path.is_file() and self.hashes.of(str(path), path.stat(), actual) != md5

    def edited_files(self, output: Path, md5: str) -> Iterator[tuple[Path, str]]:
        """Those of one output, each with the hash that it should have."""
        if self.is_edited(md5):
            yield output, md5
        elif md5.endswith(".dir") and self.path(md5).is_file():
            files = {row["relpath"]: row["md5"] for row in json.loads(self.path(md5).read_bytes())}
            known = {}
            with suppress(LookupError, OSError, ValueError, TypeError):
                listed = json.loads(self.path(files[MANIFEST]).read_bytes())["files"]
                known = {name: listed[name]["hash"] for name in listed}
            for name, each in files.items():
                if self.is_edited(each, known.get(name)):
                    yield output / name, each


def _is_configured() -> bool:
    """Whether the project may keep its cache elsewhere. Asking DVC takes half a second."""
    settings = (path.read_text() for path in Path(".dvc").glob("config*"))
    return any(
        line.split("=")[0].strip() == "dir" for text in settings for line in text.splitlines()
    )


def edited_outputs() -> list[tuple[Path, str, str]]:
    """The edited files, each with the hash that it should have, and that of its whole output."""
    try:
        outputs = locked_outputs(locked_stages(Path()))
    except (FileNotFoundError, yaml.YAMLError, AttributeError, KeyError):
        return []  # nothing is built, or DVC will say what is wrong with the file
    cache = _Cache()
    edited = [
        (*found, md5)
        for name, md5 in outputs.items()
        if Path(name).is_relative_to(DATA)
        for found in cache.edited_files(Path(name), md5)
    ]
    cache.hashes.save()
    return edited


def remove_edited() -> list[tuple[Path, list[str]]]:
    """Returns the edited files, each with its name in a remote and that of its folder's listing."""
    if not (edited := edited_outputs()):
        return []
    cache = _Cache()
    for output, md5, _ in edited:
        cache.path(md5).unlink(missing_ok=True)
        if output.is_file():
            output.unlink()
    return [(output, _remote_names(md5, listing)) for output, md5, listing in edited]


def _remote_names(*hashes: str) -> list[str]:
    return [f"files/md5/{each[:2]}/{each[2:]}" for each in dict.fromkeys(hashes)]
