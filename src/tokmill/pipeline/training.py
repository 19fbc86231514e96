"""What the stages that train a model share."""

import json
from collections.abc import Sequence
from typing import Any

from tokmill.core.files import write_text
from tokmill.core.phrases import plural
from tokmill.core.settings import Settings
from tokmill.core.work.manifest import Artifact
from tokmill.count.settings import Words
from tokmill.count.sketch import carry_sketch
from tokmill.models.tokenizer import NEW_TOKENS, Tokenizer
from tokmill.pipeline.output import Output
from tokmill.train.base import Trained


class FromWords(Settings):
    words: Words
    """Which text to count, and how it is cut into words."""


def save_model(
    trained: Trained,
    settings: FromWords,
    inputs: Sequence[Artifact[Any]],
    out: Output,
    base: Tokenizer | None = None,
) -> str:
    """Returns the start of the closing line."""
    out.warn(*trained.warnings)
    trained.tokenizer(base).write(out.folder)
    if trained.new_tokens is not None:  # here with one token a line, as released projects have it
        lines = (json.dumps(vars(each), ensure_ascii=False) for each in trained.new_tokens)
        write_text(out.folder / NEW_TOKENS, "[\n" + ",\n".join(lines) + "\n]\n")
    carry_sketch(inputs, out.folder)
    out.describe(settings.plain("words"), trained.figures, inputs)
    return f"{out.label}: {trained.figures.type} with {plural(trained.figures.vocab_size, 'token')}"
