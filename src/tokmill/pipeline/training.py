"""What the stages that train a model share."""

from collections.abc import Sequence
from typing import Any

from tokmill.core.phrases import plural
from tokmill.core.settings import Settings
from tokmill.core.work.manifest import Artifact
from tokmill.pipeline.output import Output
from tokmill.train.trained import Trained
from tokmill.words.settings import Words
from tokmill.words.sketch import carry_sketch


class FromWords(Settings):
    words: Words
    """Which text to count, and how it is cut into words."""


def save_model(
    trained: Trained, settings: FromWords, inputs: Sequence[Artifact[Any]], out: Output
) -> str:
    """Returns the start of the closing line."""
    out.warn(*trained.warnings)
    trained.model.write(out.folder)
    carry_sketch(inputs, out.folder)
    out.describe(settings.plain("words"), trained.figures, inputs)
    return f"{out.label}: {trained.figures.type} with {plural(trained.figures.vocab_size, 'token')}"
