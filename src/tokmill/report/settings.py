"""The settings of evaluate, and its gates."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from tokmill.core.phrases import percent
from tokmill.core.settings import Settings, Share, Size, one_or_many
from tokmill.report.figures import Metrics


class Checked(NamedTuple):
    """One gate, for one tokenizer."""

    name: str
    limit: str  # as the user wrote it
    value: str
    passed: bool

    def __str__(self) -> str:
        return f"{self.name.partition('_')[2]} is {self.value}, and {self.name} is {self.limit}"


class Gates(Settings):
    """What every tokenizer of the entry must reach. One that fails is not published."""

    min_bytes_per_token: Annotated[float, Field(gt=0)] | None = None
    """The least compression. A byte that is lost counts as a token."""
    max_unknown_rate: Share | None = None
    """The largest share of tokens that may be the unknown token."""
    min_round_trip: Share | None = None
    """The least share of documents that must decode to exactly their text, such as `100%`."""

    _written: dict[str, str] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _as_written(cls, given: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """DVC takes 3 and 3.0 for the same value, so they must be shown alike."""
        gates = validate(given)
        for name, limit in given.items() if isinstance(given, dict) else ():
            gates._written[name] = f"{limit:.15g}" if isinstance(limit, float) else str(limit)
        return gates

    def check(self, metrics: Metrics) -> list[Checked]:
        checked = []
        for gate, limit in self.plain().items():
            kind, _, figure = gate.partition("_")
            value, written = getattr(metrics, figure), self._written.get(gate, f"{limit:g}")
            shown = percent(value) if written.endswith("%") else f"{value:g}"
            passed = value >= limit if kind == "min" else value <= limit
            checked.append(Checked(gate, written, shown, passed))
        return checked


class Evaluate(Settings):
    """A comparison of tokenizers on a corpus's held-out documents."""

    corpus: str
    """An entry of `corpora`."""
    tokenizers: Annotated[list[str], Field(min_length=1), one_or_many(str)]
    """Entries of `tokenizers`."""
    baselines: Annotated[list[str] | None, one_or_many(str)] = None
    """More entries of `tokenizers`, to compare with. They face no gate."""
    gates: Gates = Field(default_factory=Gates)
    """Limits that fail the stage."""
    sample: Annotated[Size, Field(le=400_000_000)] = 20_000_000
    """Use at most about this much held-out text, and five times as much training text."""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        names = self.tokenizers + (self.baselines or [])
        if len(set(names)) < len(names):
            raise ValueError("a tokenizer is listed twice; keep one")
        return self
