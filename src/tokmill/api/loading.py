"""`tokmill.load`: a tokenizer from a folder, a file or the Hub."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Unpack

from tokmill.api.keywords import RoleKeywords, Step, as_setting, spelled_out
from tokmill.api.telling import is_shown, warn
from tokmill.api.tokenizer import Tokenizer
from tokmill.chat.templates import lost_system_prompt, read_template
from tokmill.convert.pretrained import is_hub_name, read_folder, read_hub
from tokmill.core.settings import validate
from tokmill.models.assemble import Assembly, assemble


@spelled_out
def load(
    folder: str | os.PathLike[str],
    *,
    revision: str | None = None,
    split: Step | None = None,
    special_tokens: Mapping[str, int] | None = None,
    progress: bool | None = None,
    **keywords: Unpack[RoleKeywords],
) -> Tokenizer:
    """Load a tokenizer's folder, one of its files, or a Hub repo such as `org/name`.

    The file may be a tokenizer.json, a SentencePiece model, vocab.json with merges.txt beside it,
    vocab.txt, or tiktoken ranks. Ranks need their `split`, and take `special_tokens` with ids.

    A name is taken for a repo only if nothing here has it. `revision` is a branch, tag or commit.
    The keywords are those of a `tokenizers` entry, such as `pad_token` and `chat_template`.
    """
    more = as_setting({"split": split, "special_tokens": special_tokens})
    if not (isinstance(folder, str) and is_hub_name(folder)):
        if revision:
            raise ValueError(f"revision is for a Hub repo, and {folder} is a path; remove it")
        tokenizer = read_folder(Path(folder).expanduser(), **more)
    else:
        from huggingface_hub import utils as hub

        as_it_is = is_shown(progress) or hub.are_progress_bars_disabled()  # type: ignore[attr-defined]
        with nullcontext() if as_it_is else hub.disable_progress_bars():  # type: ignore[attr-defined]
            tokenizer, warnings = read_hub(folder, revision, **more)
        warn(*warnings)
    warn(*(f"{folder}: {each}" for each in tokenizer.warnings))
    if keywords:
        settings = validate({k: as_setting(v) for k, v in keywords.items()}, Assembly)
        template = read_template(settings.chat_template, Path())
        warn(*lost_system_prompt(tokenizer.config, template))
        tokenizer, warnings = assemble(tokenizer, settings, template, "it")
        warn(*warnings)
    return Tokenizer(tokenizer)
