"""fetch_pretrained: someone else's tokenizer, with its ids, special tokens and chat template."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from tokmill.core import hub
from tokmill.core.console import plural
from tokmill.core.errors import first_line
from tokmill.core.files import digest, file_hash
from tokmill.core.machine import user_path
from tokmill.core.manifest import Json, write_manifest
from tokmill.core.params import mistake
from tokmill.core.settings import Repo, Settings
from tokmill.core.stage import Output
from tokmill.vocab.config import BERT_ROLES, CONFIG, ROLES, TEMPLATE, Config
from tokmill.vocab.spec import FILE, id_count, write_spec

FILES = (FILE, CONFIG, "special_tokens_map.json", TEMPLATE)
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


def hub_revision(settings: Pretrained) -> hub.Revision:
    return hub.Revision("model", str(settings.hub), settings.revision or "main")


def local_files(settings: Pretrained) -> dict[str, Path]:
    path = user_path(str(settings.path))
    folder = path.parent if path.is_file() else path
    found = {name: folder / name for name in FILES} | ({FILE: path} if path.is_file() else {})
    return {name: file for name, file in found.items() if file.is_file()}


def local_pin(files: dict[str, Path]) -> Json:
    return {"hash": digest({name: file_hash(path) for name, path in files.items()})}


def lacks_tokenizer(settings: Pretrained, name: str) -> Exception:
    return mistake(
        f"pretrained.{name}",
        f"{settings.hub or settings.path} has no {FILE}; check the name, or write one with "
        "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER) and use that path",
    )


def fetch_pretrained(
    settings: Pretrained, out: Output, commit_of: Callable[[hub.Revision], str]
) -> str:
    if settings.hub:
        from huggingface_hub import HfApi

        at = hub_revision(settings)._replace(name=commit_of(hub_revision(settings)))
        info = hub.ask(at.key, lambda: HfApi().model_info(at.repo, revision=at.name))
        listed = {each.rfilename for each in info.siblings or ()}
        files = {name: hub.download(at, name) for name in FILES if name in listed}
        source = {"name": settings.hub, "hub": settings.hub, "commit": at.name}
    else:
        files = local_files(settings)
        source = {"name": out.name, **local_pin(files)}
    if FILE not in files:
        raise lacks_tokenizer(settings, out.name)
    try:
        spec, config = _understand(
            {name: path.read_text("utf-8-sig") for name, path in files.items()}
        )
    except Exception as error:  # the library raises nothing more exact
        raise mistake(
            f"pretrained.{out.name}",
            f"cannot load {settings.hub or settings.path} ({first_line(error)}); "
            "it needs files that tokenizers 0.23 reads",
        ) from None
    write_spec(out.folder, spec)
    config.write(out.folder)
    figures = {"type": spec["model"]["type"], "vocab_size": id_count(spec)}
    write_manifest(out.folder, out.label, settings.plain("path"), figures, sources=[source])
    return (
        f"{out.label}: "
        f"{figures['type']} with {plural(id_count(spec), 'token')}, from {source['name']}"
    )


def _content(token: Any) -> Any:
    return token["content"] if isinstance(token, dict) else token


def _understand(files: dict[str, str]) -> tuple[Json, Config]:
    """The tokenizer in today's file format, with all that transformers would add on loading."""
    from tokenizers import AddedToken, Tokenizer

    tokenizer = Tokenizer.from_str(files[FILE])
    tokenizer.no_truncation()
    tokenizer.no_padding()
    stated = json.loads(files.get("special_tokens_map.json", "{}")) | json.loads(
        files.get(CONFIG, "{}")
    )
    added = tokenizer.get_added_tokens_decoder()
    for index, token in sorted(
        (int(k), v) for k, v in stated.get("added_tokens_decoder", {}).items()
    ):
        if index not in added:
            tokenizer.add_tokens([AddedToken(**token)])
            if tokenizer.token_to_id(token["content"]) != index:
                raise ValueError(f"its files disagree about the id of {token['content']}")
    roles = {role: _content(stated[role]) for role in ROLES if stated.get(role)}
    if not roles:
        specials = {each.content for each in added.values() if each.special}
        for usual in USUAL_ROLES:
            roles = {role: text for role, text in usual.items() if text in specials} | roles
    have = {each.content for each in tokenizer.get_added_tokens_decoder().values() if each.special}
    tokenizer.add_special_tokens(
        [text for text in dict.fromkeys(roles.values()) if text not in have]
    )
    spec = json.loads(tokenizer.to_str())
    if spec["model"]["type"] == "Unigram":  # each parse by the library can change a last digit
        spec["model"]["vocab"] = json.loads(files[FILE])["model"]["vocab"]
    spec["added_tokens"].sort(key=lambda each: each["id"])

    template = files.get(TEMPLATE, stated.get("chat_template"))
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    carried = ("model_max_length", "padding_side", "model_input_names")
    return spec, Config(roles | {key: stated[key] for key in carried if key in stated}, template)
