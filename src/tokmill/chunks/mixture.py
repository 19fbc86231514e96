"""How many tokens each part of a mixture gives. A part is a source label, or `*` for the others."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import plural

OTHERS = "*"
MAX_REPEATS = 100


class Mixture(NamedTuple):
    shares: dict[str, float]
    tokens: int | None  # the budget; None for the largest that can be met
    max_repeats: float

    def part_of(self, label: str) -> str:
        return label if label in self.shares else OTHERS

    def quotas(self, available: Mapping[str, int]) -> dict[str, int]:
        """From the tokens that each source has. Parts with no share are left out.

        >>> Mixture({"en": 0.75, "*": 0.25}, None, 1).quotas({"en": 600, "de": 100, "fr": 900})
        {'*': 200, 'en': 600}
        """
        exact = {part: Fraction(str(share)) for part, share in sorted(self.shares.items()) if share}
        shares = {part: share / sum(exact.values()) for part, share in exact.items()}
        have = dict.fromkeys(shares, 0)
        for label, tokens in available.items():
            if self.part_of(label) in have:
                have[self.part_of(label)] += tokens
        for part in (each for each in shares if not have[each]):
            if part == OTHERS:
                raise SettingError("mix", f'no other source is left for "{OTHERS}"; remove it')
            if part in available:
                raise SettingError("mix", f"the source {part} has no training text; remove it")
            problem = f"no training document has the label {part}"
            note = "source_field and the like replace a source's own name"
            raise SettingError("mix", f"{problem} ({note}); {suggest(part, available)}")
        repeats = Fraction(str(self.max_repeats))
        limits = {part: have[part] * repeats / shares[part] for part in shares}
        short = min(limits, key=limits.__getitem__)
        if (budget := self.tokens or limits[short]) > limits[short]:
            passes = -(-budget * shares[short] // have[short])
            name = short if short != OTHERS else "the rest" if len(shares) > 1 else "the corpus"
            raise SettingError(
                "tokens",
                f"{name} is short: it has {plural(have[short], 'token')}, and its share is "
                f"{ceil(budget * shares[short]):,}; set tokens: {int(limits[short])}, which is the "
                f"most that works{f', or max_repeats: {passes}' if passes <= MAX_REPEATS else ''}",
            )
        return {part: int(budget * share) for part, share in shares.items()}
