"""What the stages that train a model share."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tokmill.core.errors import SettingError
from tokmill.core.files import write_text
from tokmill.core.phrases import plural
from tokmill.core.progress import Progress
from tokmill.core.settings import Settings
from tokmill.core.work.manifest import Artifact
from tokmill.count.counts import CountFigures, Counts, read_counts
from tokmill.count.settings import Words
from tokmill.count.sketch import carry_sketch
from tokmill.models.tokenizer import NEW_TOKENS, Tokenizer
from tokmill.pipeline.output import Output
from tokmill.train.base import Trained
from tokmill.train.like import learn_like, settings_like
from tokmill.train.outline import LIKE
from tokmill.train.settings import Fresh

T = TypeVar("T", bound=Fresh)


class FromWords(Settings):
    words: Words
    """Which text to count, and how it is cut into words."""


class Alike(FromWords):
    like: str | None = None
    """An entry of `pretrained`. The new vocabulary gets its normaliser, split, special tokens,
    roles and templates."""


def outdated(setting: str) -> SettingError:
    problem = "the words were counted without regard to this, by an older stages/count.py"
    return SettingError(setting, f"{problem} or dvc.yaml; run tokmill upgrade, and then make")


def train(
    learn: Callable[[Counts, T, Progress], Trained],
    counts: Artifact[CountFigures],
    settings: T,
    like: str | None,
    out: Output,
) -> tuple[Trained, Tokenizer | None]:
    """And the tokenizer that it is like, whose outline count has left beside the words."""
    if bool(like) != (counts.folder / LIKE).is_dir():
        raise outdated("like")
    if not like:
        return learn(read_counts(counts), settings, out.progress), None
    outline = Tokenizer.read(counts.folder / LIKE)
    settings = settings_like(outline.model, settings.model_dump(exclude_unset=True), type(settings))
    return learn_like(outline.model, learn, read_counts(counts), settings, out.progress), outline


def save_model(
    trained: Trained,
    settings: FromWords,
    inputs: Sequence[Artifact[Any]],
    out: Output,
    base: Tokenizer | None = None,
) -> str:
    """Returns the start of the closing line."""
    out.warn(*trained.warnings)
    (tokenizer := trained.tokenizer(base)).write(out.folder)
    if tokenizer.new_tokens is not None:  # one token a line, as released projects have it
        lines = (json.dumps(vars(each), ensure_ascii=False) for each in tokenizer.new_tokens)
        write_text(out.folder / NEW_TOKENS, "[\n" + ",\n".join(lines) + "\n]\n")
    carry_sketch(inputs, out.folder)
    out.describe(settings.plain("words"), trained.figures, inputs)
    return f"{out.label}: {trained.figures.type} with {plural(trained.figures.vocab_size, 'token')}"
