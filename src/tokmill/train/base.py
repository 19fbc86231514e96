"""The model that an extension starts from."""

from tokmill.core.errors import SettingError
from tokmill.models.bpe import ByteBpe
from tokmill.models.model import Model

REASONS = {
    "WordPiece": "which takes the longest match and keeps no merges to go on from",
    "BPE": "but not a byte-level one",
}


def cannot_extend(name: str, family: str) -> SettingError:
    reason = REASONS.get(family, "which has no merges to go on from")
    return SettingError("base", f"{name} is a {family} model, {reason}; use a byte-level BPE")


def extensible(model: Model, name: str) -> ByteBpe:
    if not isinstance(model, ByteBpe):
        raise cannot_extend(name, model.family)
    return model


def check_sizes(vocab_size: int, keep: int | None, base_size: int | None) -> None:
    """`base_size` is None while it is not known."""
    if keep and base_size and keep > base_size:
        raise SettingError("keep", f"the base has only {base_size:,} tokens; lower it")
    if vocab_size <= (keep or base_size or 0):
        kept = f"keep ({keep:,})" if keep else f"the base's size ({base_size:,})"
        raise SettingError(
            "vocab_size",
            f"{vocab_size:,} is no larger than {kept}, so there is nothing to add; raise it",
        )
