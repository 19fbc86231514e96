"""The outline of a tokenizer: all but its vocabulary. A model that is `like` it keeps that."""

from dataclasses import replace

from tokmill.core.errors import SettingError
from tokmill.models.families import Bpe, ByteBpe, Unigram, WordPiece
from tokmill.models.model import AddedToken, Model
from tokmill.models.post_processors import renumbered, tokens_around
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.rules import flatten, sequence

LIKE = "like"  # the folder of an outline, beside word counts


def _section_for(model: Model) -> str | None:
    """The one that trains such a model."""
    is_byte_level = model.rules.is_byte_level
    if isinstance(model, Bpe) and not model.is_marked:
        return "bpe" if isinstance(model, ByteBpe) or model.rules.marks_spaces else None
    if isinstance(model, WordPiece) and model.continuing_subword_prefix == "##":
        return None if is_byte_level else "wordpiece"
    return "unigram" if isinstance(model, Unigram) and not is_byte_level else None


def check_family(model: Model, section: str, advice: str) -> None:
    """`advice` has a place for the right section."""
    if not (right := _section_for(model)):
        advice = "remove this, and set split and special_tokens yourself"
        raise SettingError("like", f"tokmill trains no {model.family} model of its kind; {advice}")
    if right != section:
        raise SettingError("like", f"that is a {model.family} model; {advice.format(right)}")


def with_template(model: Model, source: Model) -> Model:
    """With another model's post-processor, in its own ids."""
    steps = [renumbered(each, model.ids) for each in flatten(source.post_processor, "processors")]
    return replace(model, post_processor=sequence(steps, "processors"))


def outline_of(tokenizer: Tokenizer) -> Tokenizer:
    """Its unknown token and those of its template count as special tokens."""
    model = tokenizer.model
    needed = [text for text, index in model.ids.items() if index == model.unknown_id]
    needed += [token for side in tokens_around(model) for token in side]
    added = {text: AddedToken(model.ids[text], text) for text in needed}
    # A single character is in the new alphabet, or is spelled as its bytes.
    added |= {x.content: x for x in model.added if x.special or len(x.content) > 1}
    model = replace(model, added=tuple(sorted(added.values(), key=lambda each: each.id))).only(())
    return Tokenizer(with_template(model, model), tokenizer.config)
