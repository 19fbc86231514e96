"""tokmill init: make a folder into a project like tokmill's own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jinja2

from tokmill.commands.init.jobs import choose_job, find_base, from_project
from tokmill.commands.init.sniff import Sniffed, sniff
from tokmill.commands.init.sources import named, sources_of
from tokmill.commands.upgrade import template_files
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json
from tokmill.documents.sampling import content_draw
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.pipeline.console import say, warn
from tokmill.pipeline.paths import PROJECT_TEMPLATE
from tokmill.split.scripts import holds, main_script

OWN = ("params.yaml", ".dvc/config", ".dvc/.gitignore")  # copied once, and the user's from then on
APPENDED = (".gitignore", ".dvcignore")
TRACKED = (  # what git must not ignore; a folder comes before its files
    *("dvc.lock", "dvc.yaml", "params.yaml", "params.schema.json", "Makefile", ".dvcignore"),
    *("stages/", "stages/run", "stages/*.json", ".dvc/", ".dvc/config", "data/", "data/pins.json"),
    *("data/reports/", "data/reports/*/metrics.json", "data/reports/*/curve.json"),
)
JAPANESE = ["Han", "Hiragana", "Katakana"]
VOCAB_SIZES = (
    (100_000_000, 65_536),
    (10_000_000, 32_768),
    (1_000_000, 8192),
    (100_000, 2048),
    (0, 512),
)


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


def _look_at(
    source: Json, files: list[InputFile], folder: Path, job: str | None
) -> tuple[Json, Sniffed, int]:
    """A source's settings, what was seen of it, and its size."""
    sniffed, length = sniff(files, as_turns=job == "finetune"), sum(file.size for file in files)
    told = "\n  ".join(sniffed.told)
    say(f"{source['path']}: {plural(len(files), 'file')} ({size(length)}): {told}")
    settings = source | sniffed.settings | {"path": from_project(source["path"], folder)}
    if "exclude" in source:
        settings["exclude"] = source["exclude"] + sniffed.settings.get("exclude", [])
    return settings, sniffed, length


def _params(paths: list[str], folder: Path, job: str | None, tokenizer: str | None) -> str:
    for path in paths:
        if "://" not in path and folder.resolve().is_relative_to(Path(path).expanduser().resolve()):
            raise TokmillError(
                f"--from: {path} holds the project itself; "
                f"use a glob such as '{path}/*.txt', or another folder"
            )
    looked = [_look_at(*each, folder, job) for path in paths for each in sources_of(path)]
    sources, sniffed = named([each[0] for each in looked]), [each[1] for each in looked]
    total, chat = sum(each[2] for each in looked), any(each.conversations for each in sniffed)
    base = find_base(tokenizer, folder) if tokenizer else None
    if (job := choose_job(job, base, chat)) == "finetune" and not chat:
        warn(
            "no conversations were recognised, so the text is learned whole; if fields hold them, "
            "replace the source's field by conversation: {user: FIELD, assistant: FIELD}"
        )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["scalar"] = _scalar
    texts = [text[:2000] for each in sniffed for text in each.texts[:500]]
    return environment.get_template(f"{job}.yaml.jinja").render(
        sources=zip(sources, sniffed, strict=True),
        labels=[Source(path=each["path"], name=each.get("name")).label for each in sources],
        holdout=_holdout(sniffed),
        vocab_size=next(tokens for least, tokens in VOCAB_SIZES if total >= least),
        budget=_budget(min(each[2] for each in looked)),
        pairs=any(each.pairs for each in sniffed),
        chat=chat,
        pages=[each.pages for each in sniffed],
        base=base,
        scripts=_scripts(texts) if job == "adapt" else [],
    )


def _budget(smallest: int) -> int:
    """A round number of tokens that a source of so many bytes can give.

    >>> _budget(3_500_000), _budget(200)
    (100000, 1000)
    """
    tokens = 1000
    while 100 * tokens <= smallest:
        tokens *= 10
    return tokens


def _scripts(texts: list[str]) -> list[str]:
    """Those for `words.scripts`; none for Latin. Japanese has three."""
    texts = [each.encode(errors="replace").decode() for each in texts]
    main, has_kana = main_script(texts), holds("".join(texts).encode(), JAPANESE[1:])
    if main in JAPANESE and has_kana:
        return JAPANESE
    return [main] if main and main != "Latin" else []


def _git(folder: Path, *arguments: str) -> str:
    """What it prints; nothing if it fails."""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    return "" if done.returncode else os.fsdecode(done.stdout).strip()


def _join_git(folder: Path) -> str:
    """Make a repository, unless one tracks the folder already. Returns what to say of that."""
    top = _git(folder, "rev-parse", "--show-toplevel")
    is_top = bool(top) and Path(top).resolve() == folder.resolve()
    if not top or (not is_top and _git(Path(top), "check-ignore", str(folder.resolve()))):
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
        return f", with a git repository of its own, since {top} ignores it" if top else ""
    # The repository's own rules, such as `data/` or `*.lock`, must not hide what a colleague needs.
    for pattern in TRACKED:
        if _git(folder, "check-ignore", pattern.replace("*", "main")):
            with (folder / ".gitignore").open("a") as stream:
                stream.write(f"!/{pattern}\n")
    return "" if is_top else f", in the git repository {top}"


def init(
    folder: Path, paths: list[str], job: str | None = None, tokenizer: str | None = None
) -> str:
    if taken := [
        name for name in ("dvc.yaml", *OWN, "Makefile", "stages") if (folder / name).exists()
    ]:
        raise TokmillError(
            f"{folder / taken[0]} exists, and init overwrites nothing; choose another folder"
        )
    if not shutil.which("git"):
        raise TokmillError("git is not installed; install it, and run init again")
    if (job or tokenizer) and not paths:
        raise TokmillError("--job and --tokenizer need your text too; add --from PATH")
    params = _params(paths, folder, job, tokenizer) if paths else None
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
    return (
        f"{folder}: a new project{_join_git(folder)}. Look at its params.yaml, then run make there"
    )
