"""The settings of evaluate, and its gates."""

from typing import Annotated

from pydantic import Field, field_validator

from tokmill.core.settings import Settings, Share, Size, one_or_many
from tokmill.report.figures import Metrics


class Gates(Settings):
    """What every tokenizer of the entry must reach. One that fails is not published."""

    min_bytes_per_token: Annotated[float, Field(gt=0)] | None = None
    """The least compression."""
    max_unknown_rate: Share | None = None
    """The largest share of tokens that may be the unknown token."""
    min_round_trip: Share | None = None
    """The least share of documents that must decode to exactly their text, such as `100%`."""

    def failures(self, metrics: Metrics) -> list[str]:
        failed = []
        for gate, limit in self.plain().items():
            kind, _, figure = gate.partition("_")
            value = getattr(metrics, figure)
            if value < limit if kind == "min" else value > limit:
                failed.append(f"{figure} is {value:g}, and {gate} is {limit:g}")
        return failed


class Evaluate(Settings):
    """A comparison of tokenizers on a corpus's held-out documents."""

    corpus: str
    """An entry of `corpora`."""
    tokenizers: Annotated[list[str], Field(min_length=1), one_or_many(str)]
    """Entries of `tokenizers`."""
    gates: Gates = Field(default_factory=Gates)
    """Limits that fail the stage."""
    sample: Annotated[Size, Field(le=400_000_000)] = 20_000_000
    """Use at most about this much held-out text, and five times as much training text."""

    @field_validator("tokenizers")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names):
            raise ValueError("a tokenizer is listed twice; keep one")
        return names
