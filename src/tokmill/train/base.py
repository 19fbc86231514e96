"""What every way of training gives back, and the base that an extension or a trim starts from."""

from dataclasses import dataclass

from tokmill.core.errors import SettingError
from tokmill.models.families import Bpe, ByteBpe
from tokmill.models.model import Model, ModelFigures
from tokmill.models.tokenizer import Config, NewToken, Tokenizer
from tokmill.split.rules import WordRules


@dataclass(frozen=True)
class Trained:
    model: Model
    figures: ModelFigures
    warnings: list[str]
    new_tokens: list[NewToken] | None = None
    old_ids: list[int | None] | None = None  # by new id; None for a byte that the base lacked

    def tokenizer(self, base: Tokenizer | None = None) -> Tokenizer:
        """With its base's roles and chat template."""
        config = base.config if base else Config({})
        tokenizer = Tokenizer(self.model, config, self.new_tokens, self.old_ids)
        return tokenizer.after(base) if base else tokenizer


REASONS = {
    "WordPiece": "which takes the longest match and keeps no merges to go on from",
    "BPE": "but it is not byte-level and has no byte fallback",
}


def cannot_extend(name: str, family: str) -> SettingError:
    reason = REASONS.get(family, "which has no merges to go on from")
    return SettingError(
        "base", f"{name} is a {family} model, {reason}; use a byte-level or byte-fallback BPE"
    )


def extensible(model: Model, name: str) -> Bpe:
    if (
        isinstance(model, Bpe)
        and not model.is_marked
        and (isinstance(model, ByteBpe) or model.byte_fallback)
    ):
        return model
    raise cannot_extend(name, model.family)


def check_fits(base: WordRules, rules: WordRules) -> None:
    """The base's tokens must be able to spell the words."""
    if base.marks_spaces != rules.marks_spaces:
        kind = "marks" if base.marks_spaces else "does not mark"
        raise SettingError(
            "words.split", f"the base {kind} spaces as SentencePiece does; remove this"
        )


def check_sizes(vocab_size: int, keep: int | None, base_size: int | None) -> None:
    """`base_size` is None while it is not known."""
    if keep and base_size and keep > base_size:
        raise SettingError("keep", f"the base has only {base_size:,} tokens; lower it")
    if vocab_size <= (old := keep or base_size or 0):
        kept = f"keep ({keep:,})" if keep else f"the base's size ({base_size:,})"
        raise SettingError(
            "vocab_size",
            f"{vocab_size:,} is no larger than {kept}, so there is nothing to add; "
            f"it is the total, so for {vocab_size:,} more set {vocab_size + old}",
        )
