"""What every way of training does at its end."""

from collections.abc import Iterable

from tokmill.core.console import plural, warn
from tokmill.core.manifest import Artifact, Json, write_manifest
from tokmill.core.params import mistake
from tokmill.core.stage import Output
from tokmill.vocab.merge import Learned
from tokmill.vocab.settings import Training
from tokmill.vocab.spec import write_spec


def check_room(where: str, vocab_size: int, specials: int, alphabet: int) -> None:
    if vocab_size < specials + alphabet:
        raise mistake(
            f"{where}.vocab_size",
            f"{vocab_size:,} cannot hold {plural(specials, 'special token')} and an alphabet of "
            f"{alphabet:,}; use at least {specials + alphabet:,}",
        )


def save_model(
    out: Output,
    spec: Json,
    settings: Training,
    learned: Learned,
    inputs: Iterable[Artifact],
    figures: Json | None = None,
) -> str:
    """Write the model, and return the start of the closing line."""
    reached = len(learned.tokens)
    if learned.stopped:
        warn(f"{out.label}: only {reached:,} of {settings.vocab_size:,} tokens: {learned.stopped}")
    write_spec(out.folder, spec)
    figures = {"type": spec["model"]["type"], "vocab_size": reached, **(figures or {})}
    write_manifest(out.folder, out.label, settings.plain("words"), figures, inputs=inputs)
    return f"{out.label}: {spec['model']['type']} with {plural(reached, 'token')}"
