"""What chunk says of each source's part in the rows."""

from collections.abc import Iterator

from tokmill.chunks.figures import Portion
from tokmill.chunks.mixture import OTHERS, Mixture
from tokmill.core.phrases import some

LISTED = 4
TOLERANCE = 0.01


def sources_line(by_source: dict[str, Portion], mixture: Mixture | None) -> str:
    """The end of the closing line, with the largest sources first."""
    if len(by_source) < 2 and not mixture:
        return ""
    whole = sum(each.tokens for each in by_source.values())
    largest = sorted(
        (each for each in by_source.items() if each[1].tokens), key=lambda item: -item[1].tokens
    )

    def told(label: str, portion: Portion) -> str:
        passes = f"{round(portion.passes or 0, 2):g}"
        unit = "pass" if passes == "1" else "passes"
        return f"{label} {portion.tokens:,} ({portion.tokens / whole:.0%}, {passes} {unit})"

    return f"; {some((told(*each) for each in largest), LISTED)}"


def mixture_warnings(by_source: dict[str, Portion], mixture: Mixture) -> Iterator[str]:
    whole = max(1, sum(each.tokens for each in by_source.values()))
    if unnamed := [label for label in by_source if mixture.part_of(label) not in mixture.shares]:
        yield f'mix leaves out {some(unnamed, LISTED)}; give "{OTHERS}" a share, or 0% to say so'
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
