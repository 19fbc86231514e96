"""What a report's files say. docs/evaluate.md defines each figure."""

from dataclasses import dataclass

METRICS = "metrics.json"


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True)
class Parity:
    gini: float
    worst_over_best: float
    tokens: dict[str, int]  # for the same parallel text, by label
    interval: Interval | None = None  # of worst_over_best


@dataclass(frozen=True)
class Metrics:
    """One tokenizer's entry in metrics.json."""

    vocab_size: int
    bytes_per_token: float
    tokens: int
    tokens_per_word: float
    # These two are not rounded: one failure in a million must not pass for none.
    unknown_rate: float
    round_trip: float
    vocab_used: float
    renyi_efficiency: float
    unreachable_tokens: int
    rare_tokens: int
    by_source: dict[str, float]  # bytes per token
    by_script: dict[str, float]
    # Release 0.1 had none of these, and each is left out where it is not known.
    interval: Interval | None = None  # of bytes_per_token
    lost_rate: float | None = None
    split_character_rate: float | None = None
    trained_on: float | None = None
    parity: Parity | None = None
    # Nor had release 0.2 these.
    parallel_trained_on: float | None = None
    renyi_efficiency_2: float | None = None  # of order 2; the other is of order 2.5
    missing_bytes: int | None = None  # that a byte-level model has no token for; left out if none


@dataclass(frozen=True)
class CurvePoint:
    tokenizer: str
    vocab_size: int
    bytes_per_token: float


@dataclass(frozen=True)
class OddToken:
    id: int
    text: str
    bytes: int
    seen: int  # in the training text


@dataclass(frozen=True)
class OddTokens:
    """Tokens whose embeddings would see little or no training."""

    unreachable: list[OddToken]
    rare: list[OddToken]
    longest: list[OddToken]


@dataclass(frozen=True)
class ReportFigures:
    documents: int
    bytes: int
    failed_gates: dict[str, list[str]]  # by tokenizer
    odd_tokens: dict[str, OddTokens]
    too_little: dict[str, int] | None = None  # the sources that cannot be judged: their documents
