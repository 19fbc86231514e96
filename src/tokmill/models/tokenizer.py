"""A tokenizer: a model, the roles of its tokens, its chat template, and where its ids are from."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tokmill.core.files import read_json, write_json, write_text
from tokmill.core.records import Json
from tokmill.models.families import read_model
from tokmill.models.model import Model

NEW_TOKENS, OLD_IDS = "new_tokens.json", "old_ids.json"
CONFIG = "tokenizer_config.json"
TEMPLATE = "chat_template.jinja"
NAMED = "additional_chat_templates"
ROLES = ("bos_token", "eos_token", "pad_token", "unk_token", "mask_token", "cls_token", "sep_token")
BERT_ROLES = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "pad", "cls", "sep", "mask")}
# Any other class would make transformers rebuild the pipeline, and change ids.
FIXED = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}


@dataclass(frozen=True)
class NewToken:
    id: int
    token: str
    text: str
    pieces: list[int]  # the old tokens that it is made of


class Template(NamedTuple):
    """A chat template that the settings name."""

    source: str
    needs: tuple[str, ...]  # the special tokens without which it cannot work


class Config(NamedTuple):
    """The files beside tokenizer.json."""

    settings: Json  # the content of tokenizer_config.json
    chat_template: str | None = None
    named_templates: dict[str, str] = {}  # such as `tool_use`

    @classmethod
    def read(cls, folder: Path) -> "Config":
        """A model of our own has neither file."""
        settings = read_json(folder / CONFIG) if (folder / CONFIG).exists() else {}
        template = folder / TEMPLATE
        named = {
            path.stem: path.read_bytes().decode()
            for path in sorted((folder / NAMED).glob("*.jinja"))
        }
        return cls(settings, template.read_bytes().decode() if template.exists() else None, named)

    def write(self, folder: Path) -> None:
        if self.settings:
            write_json(folder / CONFIG, self.settings)
        if self.chat_template is not None:
            write_text(folder / TEMPLATE, self.chat_template)
        for name, source in self.named_templates.items():
            write_text(folder / NAMED / f"{name}.jinja", source)

    def changed(self, **settings: object) -> "Config":
        """A setting that is None is removed."""
        kept = {name: value for name, value in self.settings.items() if name not in settings}
        return self._replace(settings=kept | {k: v for k, v in settings.items() if v is not None})

    @property
    def named_tokens(self) -> dict[str, str]:
        """Those that a template can name: the roles, and others such as `image_token`."""
        return {
            k: v for k, v in self.settings.items() if k.endswith("_token") and isinstance(v, str)
        }

    @property
    def max_length(self) -> int | None:
        stated = self.settings.get("model_max_length")
        return int(stated) if isinstance(stated, int | float) else None

    @property
    def roles(self) -> dict[str, str]:
        return {role: self.settings[role] for role in ROLES if self.settings.get(role)}

    @property
    def is_settled(self) -> bool:
        """Whether a role that it lacks is meant to be missing. A bare model's may be guessed."""
        return "tokenizer_class" in self.settings

    @property
    def is_ours(self) -> bool:
        """Others keep tokens and roles in several files, and in several forms."""
        plain = all(isinstance(token, str) for token in self.roles.values())
        return (
            plain
            and FIXED.items() <= self.settings.items()
            and "added_tokens_decoder" not in self.settings
        )


@dataclass(frozen=True)
class Tokenizer:
    model: Model
    config: Config
    # For whoever fits an embedding table to it. Both refer to the first model of its chain.
    new_tokens: list[NewToken] | None = None  # if it is an extension, or has had tokens added
    old_ids: list[int | None] | None = None  # if it is trimmed, or ids moved: each token's old id
    warnings: Sequence[str] = field(default=(), compare=False)  # about the files it was read from

    @classmethod
    def read(cls, folder: Path, model: Model | None = None) -> "Tokenizer":
        """From a folder that tokmill wrote, whose `model` the caller may have read already."""
        new, old = folder / NEW_TOKENS, folder / OLD_IDS
        return cls(
            model or read_model(folder),
            Config.read(folder),
            [NewToken(**each) for each in read_json(new)] if new.exists() else None,
            read_json(old) if old.exists() else None,
        )

    def after(self, base: "Tokenizer") -> "Tokenizer":
        """Its id maps refer to `base`. Those of the result refer to what the base's do."""
        if self.new_tokens is None and self.old_ids is None:
            return self
        # By the base's id: a token's first id, and the first ids that spell it
        earlier = {each.token: each for each in base.new_tokens or ()}
        first = {index: index for index in range(base.model.size)} | dict(
            enumerate(base.old_ids or ())
        )
        first |= dict.fromkeys(each.id for each in earlier.values())
        spelled = {index: [] if old is None else [old] for index, old in first.items()}
        spelled |= {each.id: each.pieces for each in earlier.values()}

        ids, old_ids = self.model.ids, list[int | None]([None] * self.model.size)
        new = {
            token: replace(each, id=ids[token]) for token, each in earlier.items() if token in ids
        }
        for each in self.new_tokens or ():
            new[each.token] = replace(each, pieces=[i for at in each.pieces for i in spelled[at]])
        for token in (ids.keys() & base.model.ids.keys()) - new.keys():
            old_ids[ids[token]] = first[base.model.ids[token]]
        has_moved = any(old not in (None, index) for index, old in enumerate(old_ids))
        return replace(
            self,
            new_tokens=sorted(new.values(), key=lambda each: each.id) if new else self.new_tokens,
            old_ids=old_ids if has_moved or self.old_ids or base.old_ids else None,
        )

    def write(self, folder: Path) -> None:
        self.model.write(folder)
        self.config.write(folder)
        if self.new_tokens is not None:
            write_json(folder / NEW_TOKENS, self.new_tokens)
        if self.old_ids is not None:
            write_text(folder / OLD_IDS, json.dumps(self.old_ids) + "\n")


@dataclass(frozen=True)
class TokenizerFigures:
    type: str
    vocab_size: int
    token_ids: dict[str, int]  # by role
    template: tuple[list[int], list[int]]  # the ids that go before a text, and after it
    split: str | None = None  # release 0.1 did not record it


def padding_id(token_ids: dict[str, int]) -> int | None:
    """What fills a short row, given the ids by role."""
    return token_ids.get("pad_token", token_ids.get("eos_token"))
