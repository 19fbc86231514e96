"""Someone else's tokenizer, with its ids, special tokens and chat template."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import model_validator

from tokmill.convert.auto import FILES, BadFileError, understand
from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.errors import SettingError, TokmillError, first_line, raise_if_exhausted
from tokmill.core.files import digest, file_hash
from tokmill.core.settings import REPO, Repo, Settings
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
    """A folder with a `tokenizer.json`, or that file."""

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
            "",
            f"{self.hub or self.path} has no {TOKENIZER_FILE}; check the name, or write one with "
            "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER) and use that path",
        )


def local_files(settings: Pretrained, start: Path) -> dict[str, Path]:
    """Those of FILES that there are. A relative path starts at `start`."""
    path = start / os.path.expanduser(str(settings.path))  # noqa: PTH111 (it never raises)
    folder = path.parent if path.is_file() else path
    found = {name: folder / name for name in FILES} | (
        {TOKENIZER_FILE: path} if path.is_file() else {}
    )
    found |= {f"{NAMED}/{each.name}": each for each in sorted((folder / NAMED).glob("*.jinja"))}
    return {name: file for name, file in found.items() if file.is_file()}


def content_hash(files: dict[str, Path]) -> str:
    return digest({name: file_hash(path) for name, path in files.items()})


def hub_files(at: Revision) -> dict[str, Path]:
    """Those of FILES that a repo has at a commit. Once they are cached, this needs no network."""
    listed = at.files()
    named = (name for name in listed if re.fullmatch(rf"{NAMED}/[\w-]+\.jinja", name))
    return {name: download(at, name) for name in (*FILES, *named) if name in listed}


def read_pretrained(settings: Pretrained, files: dict[str, Path]) -> Tokenizer:
    if TOKENIZER_FILE not in files:
        raise settings.lacks_tokenizer()
    try:
        texts = {name: path.read_text("utf-8-sig") for name, path in files.items()}
        return understand(texts, settings.hub or "")
    except Exception as error:  # the library raises nothing more exact
        raise_if_exhausted(error)
        is_named = isinstance(error, BadFileError)
        advice = "mend that file" if is_named else "it needs files that tokenizers 0.23 reads"
        raise SettingError(
            "", f"cannot load {settings.hub or settings.path} ({first_line(error)}); {advice}"
        ) from None


class NoTokenizerError(TokmillError, FileNotFoundError):
    """A name leads to no tokenizer."""


def _with_roles(theirs: Tokenizer) -> Tokenizer:
    """As transformers has them."""
    return replace(theirs, config=assemble(theirs, Assembly())[0].config)


def read_folder(path: Path) -> Tokenizer:
    """From a folder that anyone wrote, or from its tokenizer.json."""
    files = local_files(settings := Pretrained(path=str(path)), Path())
    if TOKENIZER_FILE not in files:
        problem = f"has no {TOKENIZER_FILE}" if path.is_dir() else "does not exist"
        raise NoTokenizerError(
            f"{path} {problem}; give a folder that save or the pipeline wrote, or a Hub repo"
        )
    found = _with_roles(read_pretrained(settings, files))
    if not (path.is_dir() and Config.read(path).is_ours):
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
    return bool(REPO.fullmatch(name)) and not name.endswith(".json") and not Path(name).exists()


def read_hub(repo: str, revision: str | None = None) -> tuple[Tokenizer, list[str]]:
    """At the revision's newest commit; or if the Hub gives no answer, at the last that it gave."""
    settings, warnings = Pretrained(hub=repo, revision=revision), []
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
