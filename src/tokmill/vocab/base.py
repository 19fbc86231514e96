"""The model that an `extend` entry starts from."""

from tokmill.core.manifest import Artifact, Json
from tokmill.core.params import mistake
from tokmill.vocab.spec import is_byte_level_bpe, read_spec

REASONS = {
    "WordPiece": "which takes the longest match and keeps no merges to go on from",
    "BPE": "but not a byte-level one",
}


def cannot_extend(name: str, base: str, kind: str) -> Exception:
    reason = REASONS.get(kind, "which has no merges to go on from")
    return mistake(
        f"extend.{name}.base", f"{base} is a {kind} model, {reason}; use a byte-level BPE"
    )


def check_sizes(name: str, vocab_size: int, keep: int | None, base_size: int) -> None:
    if keep is not None and keep > base_size:
        raise mistake(f"extend.{name}.keep", f"the base has only {base_size:,} tokens; lower it")
    if vocab_size <= (keep or base_size):
        kept = f"keep ({keep:,})" if keep else f"the base's size ({base_size:,})"
        raise mistake(
            f"extend.{name}.vocab_size",
            f"{vocab_size:,} is no larger than {kept}, so there is nothing to add; raise it",
        )


def read_base(base: Artifact, name: str) -> Json:
    spec = read_spec(base.folder)
    if not is_byte_level_bpe(spec):
        raise cannot_extend(name, base.folder.name, spec["model"]["type"])
    return spec
