"""The jobs that `tokmill init` has a start for, and what they need to know of a tokenizer."""

import os
from pathlib import Path
from typing import NamedTuple

from tokmill.commands.show import find_tokenizer
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.records import Json
from tokmill.models.tokenizer import Tokenizer
from tokmill.train.base import extensible

END_OF_TEXT = ("<|endoftext|>", "<|end_of_text|>")


class Base(NamedTuple):
    """The tokenizer that --tokenizer names."""

    entry: Json  # of `pretrained`
    tokenizer: Tokenizer

    @property
    def roles(self) -> dict[str, str]:
        return self.tokenizer.config.roles

    @property
    def length(self) -> int:
        """Of a row."""
        return min(2048, self.tokenizer.config.max_length or 2048)

    @property
    def end_of_text(self) -> str | None:
        """A chat model's token for that, if its `eos_token` ends a turn instead."""
        usual = [each for each in END_OF_TEXT if each in self.tokenizer.model.specials]
        is_other = self.tokenizer.config.chat_template and self.roles.get("eos_token") not in usual
        return usual[0] if usual and is_other else None

    @property
    def lacks_padding(self) -> bool:
        """A trainer that hides padding would hide the end of each answer too."""
        return self.roles.get("pad_token") in (None, self.roles.get("eos_token"))


def from_project(path: str, folder: Path) -> str:
    """A path from the command line, as params.yaml in `folder` must have it."""
    if "://" in path or Path(path).is_absolute() or path.startswith("~"):
        return path
    return os.path.relpath(Path.cwd().resolve() / path, folder.resolve())


def find_base(name: str, folder: Path) -> Base:
    try:
        tokenizer, path = find_tokenizer(name)
    except TokmillError as error:
        raise TokmillError(f"--tokenizer: {error}") from None
    where = name if name.startswith("~") else str(path)
    return Base({"path": from_project(where, folder)} if path else {"hub": name}, tokenizer)


def choose_job(job: str | None, base: Base | None, has_conversations: bool) -> str:
    """Stops if the job and the tokenizer do not go together."""
    job = job or ("tokenizer" if not base else "finetune" if has_conversations else "pretrain")
    if job == "tokenizer" and base:
        raise TokmillError("--job tokenizer trains a new one; leave out --tokenizer, or --job")
    if job != "tokenizer" and not base:
        raise TokmillError(f"--job {job} needs a model's tokenizer; add --tokenizer REPO")
    if job == "adapt" and base:
        try:
            extensible(base.tokenizer.model, "it")
        except SettingError as error:
            raise TokmillError(f"--tokenizer: {error.problem}") from None
    return job
