"""Someone else's tokenizer, with its ids, special tokens and chat template."""

import json
import os
import re
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.errors import SettingError, TokmillError, first_line, raise_if_exhausted
from tokmill.core.files import digest, file_hash
from tokmill.core.settings import REPO, Repo, Settings
from tokmill.hub.client import Revision, download
from tokmill.hub.errors import HubBusyError, HubError
from tokmill.models.assemble import Assembly, assemble
from tokmill.models.families import from_library, read_any_model
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import BERT_ROLES, CONFIG, NAMED, ROLES, TEMPLATE, Config, Tokenizer

FILES = (TOKENIZER_FILE, CONFIG, "special_tokens_map.json", TEMPLATE)
# Older repos leave these roles to the defaults of their class in transformers.
USUAL_ROLES = (
    BERT_ROLES,
    {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "pad_token": "<pad>",
        "mask_token": "<mask>",
    },
    dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>"),
)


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
        return _understand({name: path.read_text("utf-8-sig") for name, path in files.items()})
    except Exception as error:  # the library raises nothing more exact
        raise_if_exhausted(error)
        raise SettingError(
            "",
            f"cannot load {settings.hub or settings.path} ({first_line(error)}); "
            "it needs files that tokenizers 0.23 reads",
        ) from None


def _content(token: Any) -> Any:
    return token["content"] if isinstance(token, dict) else token


def _understand(files: dict[str, str]) -> Tokenizer:
    """The tokenizer in today's file format, with all that transformers would add on loading."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_str(files[TOKENIZER_FILE])
    stated = json.loads(files.get("special_tokens_map.json", "{}")) | json.loads(
        files.get(CONFIG, "{}")
    )
    added = tokenizer.get_added_tokens_decoder()
    for index, token in sorted(
        (int(k), v) for k, v in stated.get("added_tokens_decoder", {}).items()
    ):
        if index not in added:
            tokenizer.add_tokens([tokenizers.AddedToken(**token)])
            if tokenizer.token_to_id(token["content"]) != index:
                raise ValueError(f"its files disagree about the id of {token['content']}")
    roles = {role: _content(stated[role]) for role in ROLES if stated.get(role)}
    if not roles:
        specials = {each.content for each in added.values() if each.special}
        for usual in USUAL_ROLES:
            roles = {role: text for role, text in usual.items() if text in specials} | roles
        if {"<s>", "</s>", "<mask>"} <= specials:  # RoBERTa and its kin
            roles = {"cls_token": "<s>", "sep_token": "</s>"} | roles
    extra = stated.get("extra_special_tokens")
    for name, token in (stated | (extra if isinstance(extra, dict) else {})).items():
        if name.endswith("_token") and isinstance(token, str | dict) and token:
            roles[name] = _content(token)
    have = {each.content for each in tokenizer.get_added_tokens_decoder().values() if each.special}
    tokenizer.add_special_tokens(
        [text for text in dict.fromkeys(roles.values()) if text not in have]
    )

    template = files.get(TEMPLATE, stated.get("chat_template"))
    named = {Path(name).stem: text for name, text in files.items() if name.startswith(NAMED)}
    if isinstance(template, list):
        named |= {
            each["name"]: each["template"] for each in template if each["name"].isidentifier()
        }
        template = named.pop("default", None)
    carried = ("model_max_length", "padding_side", "model_input_names")
    config = Config(roles | {key: stated[key] for key in carried if key in stated}, template, named)
    return Tokenizer(from_library(tokenizer, files[TOKENIZER_FILE]), config)


class NoTokenizerError(TokmillError, FileNotFoundError):
    """A name leads to no tokenizer."""


def _with_roles(theirs: Tokenizer) -> Tokenizer:
    """As transformers has them."""
    return Tokenizer(theirs.model, assemble(theirs, Assembly())[0].config)


def read_folder(path: Path) -> Tokenizer:
    """From a folder that anyone wrote, or from its tokenizer.json."""
    files = local_files(settings := Pretrained(path=str(path)), Path())
    if TOKENIZER_FILE not in files:
        problem = f"has no {TOKENIZER_FILE}" if path.is_dir() else "does not exist"
        raise NoTokenizerError(
            f"{path} {problem}; give a folder that save or the pipeline wrote, or a Hub repo"
        )
    if path.is_dir() and Config.read(path).is_ours:
        return Tokenizer.read(path, read_any_model(path))
    return _with_roles(read_pretrained(settings, files))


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
