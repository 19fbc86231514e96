"""Someone else's tokenizer, with its ids, special tokens and chat template."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from tokmill.convert.bare import BadFileError
from tokmill.convert.layouts import KINDS, SUFFIXES, in_folder, read_files, with_file
from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.errors import SettingError, TokmillError, first_line, raise_if_exhausted
from tokmill.core.files import digest, file_hash
from tokmill.core.settings import REPO, Repo, Settings, validate
from tokmill.count.settings import BYTE_LEVEL, Counting, SplitSetting
from tokmill.hub.client import Revision, download
from tokmill.hub.errors import HubBusyError, HubError
from tokmill.models.assemble import Assembly, assemble
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import NAMED, ROLES, Config, Tokenizer


class Pretrained(Settings):
    """A tokenizer that exists already. It has one of `hub` and `path`."""

    hub: Repo | None = None
    """A model repo on the Hugging Face Hub."""
    revision: str | None = None
    """A branch, tag or commit of that repo; `main` by default."""
    path: str | None = None
    """A tokenizer's folder; or its `tokenizer.json`, SentencePiece model, tiktoken ranks,
    `vocab.json` (with `merges.txt` beside it) or `vocab.txt`."""
    split: SplitSetting | None = None
    """For tiktoken ranks and `vocab.json`, which do not hold it: a preset, or `{regex: ...}`."""
    special_tokens: (
        dict[Annotated[str, Field(min_length=1)], Annotated[int, Field(ge=0, lt=2**24)]] | None
    ) = None
    """For tiktoken ranks: each special token, with its id."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.hub is None) == (self.path is None):
            raise ValueError("give exactly one of hub and path")
        if self.revision and not self.hub:
            raise ValueError("revision belongs to hub; remove it")
        return self

    @property
    def hub_revision(self) -> Revision:
        return Revision("model", str(self.hub), self.revision or "main")

    def lacks_tokenizer(self) -> SettingError:
        return SettingError(
            "", f"{self.hub or self.path} has no {KINDS}; check the name, or give the file's path"
        )


def local_files(settings: Pretrained, start: Path) -> dict[str, Path]:
    """By their usual names; none if there is no tokenizer. A relative path starts at `start`."""
    path = start / os.path.expanduser(str(settings.path))  # noqa: PTH111 (it never raises)
    folder = path.parent if path.is_file() else path
    listed = [*folder.glob("*"), *(folder / NAMED).glob("*")]
    names = {each.relative_to(folder).as_posix() for each in listed if os.path.isfile(each)}  # noqa: PTH113
    found = with_file(path, names) if path.is_file() else in_folder(names)
    return {usual: folder / name for usual, name in found.items()}


def content_hash(files: dict[str, Path]) -> str:
    return digest({name: file_hash(path) for name, path in files.items()})


def hub_files(at: Revision) -> dict[str, Path]:
    """The same for a repo at a commit. Once they are cached, this needs no network."""
    return {usual: download(at, name) for usual, name in in_folder(at.files(), at.repo).items()}


def read_pretrained(settings: Pretrained, files: dict[str, Path]) -> Tokenizer:
    if not files:
        raise settings.lacks_tokenizer()
    split = settings.split
    rules = Counting.model_construct(split=[split]).rules(BYTE_LEVEL) if split else None
    try:
        return read_files(files, settings.hub or "", rules, settings.special_tokens)
    except SettingError:
        raise
    except Exception as error:  # the library raises nothing more exact
        raise_if_exhausted(error)
        advice = "it needs files that tokenizers 0.23 reads"
        advice = error.advice if isinstance(error, BadFileError) else advice
        raise SettingError(
            "", f"cannot load {settings.hub or settings.path} ({first_line(error)}); {advice}"
        ) from None


class NoTokenizerError(TokmillError, FileNotFoundError):
    """A name leads to no tokenizer."""


def _with_roles(theirs: Tokenizer) -> Tokenizer:
    """As transformers has them."""
    return replace(theirs, config=assemble(theirs, Assembly())[0].config)


def holds_tokenizer(path: Path) -> bool:
    """Whether `read_folder` finds something to read there."""
    return bool(local_files(Pretrained(path=str(path)), Path()))


def read_folder(path: Path, **more: object) -> Tokenizer:
    """From a folder that anyone wrote, or from a file. `more` has settings of `Pretrained`."""
    files = local_files(settings := validate({"path": str(path)} | more, Pretrained), Path())
    if not files:
        problem = f"has no {KINDS}" if path.is_dir() else "does not exist"
        raise NoTokenizerError(
            f"{path} {problem}; give a tokenizer's folder or file, or a Hub repo"
        )
    found = _with_roles(read_pretrained(settings, files))
    if not (path.is_dir() and TOKENIZER_FILE in files and Config.read(path).is_ours):
        return found
    saved = Tokenizer.read(path, found.model)  # with all else that we keep in a folder
    kept = {
        k: v for k, v in saved.config.settings.items() if k not in ROLES or k in found.config.roles
    }
    config = saved.config if saved.config.chat_template else found.config
    config = config._replace(settings=kept | found.config.settings)
    return replace(saved, config=config, warnings=found.warnings)


def is_hub_name(name: str) -> bool:
    """Whether it can be a repo's, and is no path here."""
    is_file = name.endswith(".json") or ("/" not in name and name.endswith((".txt", *SUFFIXES)))
    return bool(REPO.fullmatch(name)) and not is_file and not Path(name).exists()


def read_hub(repo: str, revision: str | None = None, **more: object) -> tuple[Tokenizer, list[str]]:
    """At the revision's newest commit; or if the Hub gives no answer, at the last that it gave."""
    settings, warnings = validate({"hub": repo, "revision": revision} | more, Pretrained), []
    at = settings.hub_revision
    last = cache_folder("heads") / digest(at.key)
    try:
        write_checked(last, (commit := at.head()).encode())
    except HubError as error:
        is_silent = isinstance(error, HubBusyError) or error.status is None
        if not (is_silent and (known := read_checked(last))):
            raise NoTokenizerError(
                f"{repo} is no folder here; and as a Hub repo, {error}"
            ) from None
        commit = known.decode()
        warnings.append(f"the Hub gives no answer, so {repo} is taken as it was, at {commit[:12]}")
    return _with_roles(read_pretrained(settings, hub_files(at._replace(name=commit)))), warnings
