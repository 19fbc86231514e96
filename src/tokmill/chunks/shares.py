"""What each source gave, as a table; and warnings where a mixture misses its shares."""

from collections.abc import Iterator

from tokmill.chunks.quotas import OTHERS, Mixture
from tokmill.chunks.rows import Portion, Split
from tokmill.chunks.settings import Chunks
from tokmill.core.phrases import plural, some, table

TOLERANCE = 0.01


def sources_table(train: Split, settings: Chunks) -> Iterator[str]:
    """The lines below the closing line; none for one source that is taken whole."""
    first = 0
    for number, phase in enumerate(train.phases or ()):
        length = "" if settings.packing == "none" else f" of {phase.length:,}"
        rows = f"{plural(phase.rows, 'row')}{length}, from row {first:,} on"
        yield f"  phase {number}: {plural(phase.tokens, 'token')} in {rows}"
        yield from _table({k: v for k, v in phase.by_source.items() if v.tokens})
        first += phase.rows
    if train.phases:
        yield "  all phases:"
    if len(train.by_source or ()) > 1 or settings.training_phases:
        yield from _table(train.by_source or {})


def _table(by_source: dict[str, Portion]) -> list[str]:
    whole = max(1, sum(each.tokens for each in by_source.values()))
    rows = [
        (label, f"{x.documents:,}", f"{x.tokens:,}", f"{x.tokens / whole:.1%}", f"{x.passes:.2f}")
        for label, x in sorted(by_source.items(), key=lambda item: -item[1].tokens)
    ]
    return [
        f"    {line}"
        for line in table([("source", "documents", "tokens", "share", "passes"), *rows])
    ]


def mixture_warnings(train: Split, settings: Chunks) -> Iterator[str]:
    mixtures = [*map(settings.mixture, settings.training_phases)]
    unnamed = [
        label
        for label in train.by_source or ()
        if not any(each.part_of(label) in each.shares for each in mixtures)
    ]
    if mixtures and unnamed:
        yield f'mix leaves out {some(unnamed, 4)}; give "{OTHERS}" a share, or 0% to say so'
    for number, mixture in enumerate(mixtures):
        if train.phases:
            missed = _missed(train.phases[number].by_source, mixture)
            yield from (f"phase {number}: {each}" for each in missed)
        else:
            yield from _missed(train.by_source or {}, mixture)


def _missed(by_source: dict[str, Portion], mixture: Mixture) -> Iterator[str]:
    whole = max(1, sum(each.tokens for each in by_source.values()))
    for part, share in mixture.shares.items():
        got = sum(
            each.tokens for label, each in by_source.items() if mixture.part_of(label) == part
        )
        if abs(got / whole - share) > TOLERANCE or (share and not got):
            yield (
                f"{part} has {got / whole:.1%} of the tokens, and not {share:.1%}, since documents "
                "stay whole; raise tokens, or make the documents shorter"
            )
    if mixture.tokens and whole < (1 - TOLERANCE) * mixture.tokens:
        yield f"only {whole:,} of {mixture.tokens:,} tokens, since documents stay whole"
