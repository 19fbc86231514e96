"""Train a new vocabulary within the outline of another tokenizer."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from tokmill.core.errors import SettingError
from tokmill.core.progress import Progress
from tokmill.core.records import Json
from tokmill.core.settings import Settings, validate
from tokmill.count.counts import Counts
from tokmill.models.assemble import SpecialTokens, is_plain_word
from tokmill.models.families import Bpe, ByteBpe, Unigram, WordPiece
from tokmill.models.model import Model
from tokmill.train.base import Trained, check_fits
from tokmill.train.outline import with_template
from tokmill.train.settings import Fresh

T = TypeVar("T", bound=Fresh)


class _Listed(Settings):
    special_tokens: SpecialTokens


def settings_like(outline: Model, given: Json, kind: type[T]) -> T:
    """What is not `given` follows the outline, whose added tokens come before the listed ones."""
    own: Json = {}
    if isinstance(outline, Unigram):
        own = {"byte_fallback": outline.byte_fallback}
    elif isinstance(outline, WordPiece):
        own = {"max_word_chars": outline.max_input_chars_per_word}
    elif not isinstance(outline, ByteBpe):
        own = {"alphabet": "characters"}
    stated = {name: value for name, value in given.items() if name in kind.model_fields}
    is_over_characters = (own | stated).get("alphabet") == "characters"
    if isinstance(outline, Bpe) and is_over_characters == isinstance(outline, ByteBpe):
        raise SettingError("alphabet", "the tokenizer that it is like has another; remove this")
    if not isinstance(outline, ByteBpe) and outline.unknown_id is not None:
        own["unk_token"] = outline.added[outline.unknown_id].content
    if any(is_plain_word(each.content) for each in outline.added if each.special):
        stated["allow_plain_words"] = True
    tokens = [{"token": each.content, "special": each.special} for each in outline.added]
    listed = validate({"special_tokens": stated.get("special_tokens", [])}, _Listed).special_tokens
    tokens += [each.plain() for each in listed if each.token not in outline.ids]
    return validate(own | stated | {"special_tokens": tokens}, kind)


def learn_like(
    outline: Model,
    learn: Callable[[Counts, T, Progress], Trained],
    counts: Counts,
    settings: T,
    progress: Progress,
) -> Trained:
    """`settings` are from `settings_like`."""
    check_fits(outline.rules, counts.rules)
    trained = learn(counts, settings, progress)
    flags, model = {each.content: each for each in outline.added}, trained.model
    added = tuple(replace(flags.get(each.content, each), id=each.id) for each in model.added)
    falls_back = [getattr(each, "byte_fallback", False) for each in (model, outline)]
    decoder = outline.decoder if falls_back[0] == falls_back[1] else None
    model = replace(model, added=added, decoder=decoder or model.decoder)
    return replace(trained, model=with_template(model, outline))
