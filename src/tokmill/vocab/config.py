"""What goes with a tokenizer.json: the roles of its tokens, and its chat template."""

from pathlib import Path
from typing import NamedTuple

from tokmill.core.files import read_json, write_json, write_text
from tokmill.core.manifest import Json

CONFIG = "tokenizer_config.json"
TEMPLATE = "chat_template.jinja"
NEW_TOKENS = "new_tokens.json"  # of an extended model
ROLES = ("bos_token", "eos_token", "pad_token", "unk_token", "mask_token", "cls_token", "sep_token")
BERT_ROLES = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "pad", "cls", "sep", "mask")}


class Config(NamedTuple):
    settings: Json  # the content of tokenizer_config.json
    chat_template: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Config":
        """A model of our own has neither file."""
        settings = read_json(folder / CONFIG) if (folder / CONFIG).exists() else {}
        template = folder / TEMPLATE
        return cls(settings, template.read_bytes().decode() if template.exists() else None)

    def write(self, folder: Path) -> None:
        if self.settings:
            write_json(folder / CONFIG, self.settings)
        if self.chat_template is not None:
            write_text(folder / TEMPLATE, self.chat_template)

    @property
    def roles(self) -> dict[str, str]:
        return {role: self.settings[role] for role in ROLES if self.settings.get(role)}
