"""tokmill init: make a folder into a project like tokmill's own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import jinja2

from tokmill.commands.schema import SCHEMA_FILE, schema
from tokmill.commands.sniff import Sniffed, sniff
from tokmill.core.code import PACKAGE
from tokmill.core.console import plural, say, size
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_json, write_text
from tokmill.core.hub import Revision
from tokmill.corpus.inputs import InputFile
from tokmill.corpus.locate import NoFilesError, locate
from tokmill.corpus.shards import content_draw
from tokmill.corpus.sources import Source

# A wheel carries the template; a checkout is the template.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
COPIED = ("dvc.yaml", "params.yaml", "Makefile", "stages", ".dvc/config", ".dvc/.gitignore")
APPENDED = (".gitignore", ".dvcignore")
VOCAB_SIZES = (
    (100_000_000, 65_536),
    (10_000_000, 32_768),
    (1_000_000, 8192),
    (100_000, 2048),
    (0, 512),
)


def _files(path: str) -> list[InputFile]:
    where = path if "://" in path else str(Path(path).expanduser().absolute())
    try:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # locate keeps notes
            return locate(Source(path=where), "", Revision.head).files
    except NoFilesError:
        raise TokmillError(
            f"--from: {path} matches no file; give a file, a folder or a glob in quotes"
        ) from None


def _holdout(sniffed: list[Sniffed]) -> int:
    """The smallest share, in percent, that leaves text on both sides; 0 if none does."""
    draws = {
        content_draw(text.encode(errors="replace"), "holdout")
        for each in sniffed
        for text in each.texts
        if text
    }
    for least in (5, 1):
        for percent in (1, 2, 5, 10, 20):
            if least <= sum(draw < percent / 100 for draw in draws) < len(draws):
                return percent
    return 0 if all(each.complete for each in sniffed) else 1


def _scalar(value: object) -> str:
    """YAML for a value, with quotes only where they are needed."""
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/~][\w./*-]+|\.\.?/[\w./*-]+", value)
    return (
        str(value)
        if plain and str(value).lower() not in ("true", "false", "null")
        else json.dumps(value, ensure_ascii=False)
    )


def _params(paths: list[str], folder: Path) -> str:
    sources, sniffed, total = [], [], 0
    for path in paths:
        if "://" not in path and folder.resolve().is_relative_to(Path(path).expanduser().resolve()):
            raise TokmillError(
                f"--from: {path} holds the project itself; "
                f"use a glob such as '{path}/*.txt', or another folder"
            )
        files = _files(path)
        sniffed.append(sniff(files))
        total += (length := sum(file.size for file in files))
        say(f"{path}: {plural(len(files), 'file')} ({size(length)}): {sniffed[-1].told}")
        if "://" not in path and not Path(path).is_absolute() and not path.startswith("~"):
            path = os.path.relpath(Path.cwd().resolve() / path, folder.resolve())
        sources.append({"path": path} | sniffed[-1].settings)
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["scalar"] = _scalar
    return environment.from_string(
        Path(__file__).with_suffix(".yaml.jinja").read_text("utf-8")
    ).render(
        sources=sources,
        holdout=_holdout(sniffed),
        vocab_size=next(tokens for least, tokens in VOCAB_SIZES if total >= least),
        chat=any(each.conversations for each in sniffed),
    )


def init(folder: Path, paths: list[str]) -> str:
    if taken := [name for name in COPIED if (folder / name).exists()]:
        raise TokmillError(
            f"{folder / taken[0]} exists, and init overwrites nothing; choose another folder"
        )
    if not shutil.which("git"):
        raise TokmillError("git is not installed; install it, and run init again")
    params = _params(paths, folder) if paths else None
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    for name in COPIED:
        if name == "stages":
            shutil.copytree(
                TEMPLATE / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copyfile(TEMPLATE / name, folder / name)
    for name in APPENDED:
        with (folder / name).open("ab") as stream:
            stream.write(b"\n" * (stream.tell() > 0) + (TEMPLATE / name).read_bytes())
    if params:
        write_text(folder / "params.yaml", params)
    write_json(folder / SCHEMA_FILE, schema(), sort=False)
    if not os.path.lexists(folder / ".venv"):
        (folder / ".venv").symlink_to(sys.prefix)
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return f"{folder}: a new project. Look at its params.yaml, then run make (or dvc repro) there"
