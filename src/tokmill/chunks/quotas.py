"""How many tokens each part of a mixture gives, and whether its sources have that many."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import plural

OTHERS = "*"
MAX_REPEATS = 100


def _room(sources: list[tuple[int, int]], repeats: Fraction) -> Fraction:
    """What some sources can still give, from the tokens that each has and that it gave.

    In a last, partial pass, each gives the same share of what it has left of that pass.
    """
    passes = floor(repeats)
    whole = sum(max(0, passes * size - used) for size, used in sources)
    last = [(size, max(used, passes * size)) for size, used in sources]
    share = min((repeats * size - used) / max(1, (passes + 1) * size - used) for size, used in last)
    return whole + max(Fraction(0), share) * sum((passes + 1) * size - used for size, used in last)


class Mixture(NamedTuple):
    shares: dict[str, float]
    tokens: int | None  # the budget; None for the largest that can be met
    max_repeats: float

    def part_of(self, label: str) -> str:
        return label if label in self.shares else OTHERS

    def quotas(self, available: Mapping[str, int], used: Mapping[str, int]) -> dict[str, int]:
        """From the tokens that each source has, and that it gave to earlier phases.

        Parts with no share are left out.

        >>> mixture = Mixture({"en": 0.75, "*": 0.25}, None, 1)
        >>> mixture.quotas({"en": 900, "de": 100, "fr": 900}, {"en": 300})
        {'*': 200, 'en': 600}
        """
        exact = {part: Fraction(str(share)) for part, share in sorted(self.shares.items()) if share}
        shares = {part: share / sum(exact.values()) for part, share in exact.items()}
        sources: dict[str, list[tuple[int, int]]] = {part: [] for part in shares}
        for label, tokens in available.items():
            if tokens and self.part_of(label) in sources:
                sources[self.part_of(label)].append((tokens, used.get(label, 0)))
        for part in (each for each in shares if not sources[each]):
            if part == OTHERS:
                raise SettingError("mix", f'no other source is left for "{OTHERS}"; remove it')
            if part in available:
                raise SettingError("mix", f"the source {part} has no training text; remove it")
            raise SettingError("mix", no_label(part, available))

        def limit(part: str, repeats: float = self.max_repeats) -> Fraction:
            return _room(sources[part], Fraction(str(repeats))) / shares[part]

        most = limit(short := min(shares, key=limit))
        budget = Fraction(self.tokens or (1 if used and most < 1 else most))
        if budget <= most:
            return {part: int(budget * share) for part, share in shares.items()}
        name = short if short != OTHERS else "the rest" if len(shares) > 1 else "the corpus"
        have, given = map(sum, zip(*sources[short], strict=True))
        earlier = f", earlier phases take {given:,}" if given else ""
        advice = f"set tokens: {int(most)}, which is the most that works"
        if most < 1:
            advice = "give it less in earlier phases"
        enough = (
            n for n in range(1, MAX_REPEATS + 1) if min(limit(p, n) for p in shares) >= budget
        )
        if passes := next(enough, None):
            advice += f", or {'set ' if most < 1 else ''}max_repeats: {passes}"
        raise SettingError(
            "tokens",
            f"{name} is short: it has {plural(have, 'token')}{earlier}, and its share is "
            f"{ceil(budget * shares[short]):,}; {advice}",
        )


def no_label(label: str, available: Mapping[str, int]) -> str:
    note = "source_field and the like replace a source's own name"
    return f"no training document has the label {label} ({note}); {suggest(label, available)}"
