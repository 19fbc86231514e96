"""tokmill init: make a folder into a project like tokmill's own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jinja2

from tokmill.commands.sniff import Sniffed, sniff
from tokmill.commands.template import template_files
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json
from tokmill.corpus.documents import content_draw
from tokmill.corpus.sources.files import InputFile
from tokmill.corpus.sources.locate import NoFilesError, Surroundings, locate
from tokmill.corpus.sources.settings import Source
from tokmill.corpus.sources.urls import without_secrets
from tokmill.pipeline.console import say
from tokmill.pipeline.paths import PROJECT_TEMPLATE

OWN = ("params.yaml", ".dvc/config", ".dvc/.gitignore")  # copied once, and the user's from then on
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
        return locate(Source(path=where), Surroundings()).files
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


def _named(sources: list[Json]) -> list[Json]:
    """With a name for each that would share its default one: as much of its path as differs."""
    labels = [Source(path=each["path"]).label for each in sources]
    for label in {each for each in labels if labels.count(each) > 1}:
        alike = [each for each, own in zip(sources, labels, strict=True) if own == label]
        words = [re.findall(r"\w[\w-]*", without_secrets(each["path"])) for each in alike]
        names = [
            "-".join(word for word in own if any(word not in other for other in words))
            for own in words
        ]
        for number, (source, name) in enumerate(zip(alike, names, strict=True), 1):
            is_free = name and names.count(name) == 1 and name not in labels
            source["name"] = name if is_free else f"{name or label}-{number}"
    return sources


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
        say(
            f"{path}: {plural(len(files), 'file')} ({size(length)}): "
            + "\n  ".join(sniffed[-1].told)
        )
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
        sources=zip(_named(sources), sniffed, strict=True),
        holdout=_holdout(sniffed),
        vocab_size=next(tokens for least, tokens in VOCAB_SIZES if total >= least),
        pairs=any(each.pairs for each in sniffed),
        chat=any(each.conversations for each in sniffed),
    )


def init(folder: Path, paths: list[str]) -> str:
    if taken := [
        name for name in ("dvc.yaml", *OWN, "Makefile", "stages") if (folder / name).exists()
    ]:
        raise TokmillError(
            f"{folder / taken[0]} exists, and init overwrites nothing; choose another folder"
        )
    if not shutil.which("git"):
        raise TokmillError("git is not installed; install it, and run init again")
    params = _params(paths, folder) if paths else None
    for name in (*template_files(), *OWN):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PROJECT_TEMPLATE / name, folder / name)
    for name in APPENDED:
        with (folder / name).open("ab") as stream:
            if stream.tell():
                stream.write(b"\n")
            stream.write((PROJECT_TEMPLATE / name).read_bytes())
    if params:
        write_text(folder / "params.yaml", params)
    if not os.path.lexists(folder / ".venv"):
        (folder / ".venv").symlink_to(sys.prefix)
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return f"{folder}: a new project. Look at its params.yaml, then run make (or dvc repro) there"
