"""The `words` settings: all that counting depends on."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from tokmill.core.errors import first_line, suggest
from tokmill.core.settings import Settings, one_or_many, parse_share, parse_size
from tokmill.corpus.sources import Separator
from tokmill.words.presets import PRESETS

Normalizer = Literal["nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents"]


class Regex(Settings):
    regex: str
    """Each match is a word, and so is the text between two matches. Oniguruma syntax."""


def _step(value: object) -> object:
    if isinstance(value, str):
        if value not in PRESETS:
            hint = f"{suggest(value, PRESETS)} (write a pattern as {{regex: ...}})"
            raise ValueError(f"unknown split {value!r}; {hint}")
        return value
    kind, text = (
        next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else ("", "")
    )
    if kind not in ("regex", "separator") or not text or not isinstance(text, str):
        raise ValueError(f"expected a preset, {{regex: ...}} or {{separator: ...}}, not {value!r}")
    if kind == "regex":
        import tokenizers

        try:
            tokenizers.Regex(text)
        except Exception as error:  # the library raises nothing more exact
            raise ValueError(f"invalid regex {text}: {first_line(error)}") from None
    return value


def _sample(value: object) -> int | float:
    if isinstance(value, float) or str(value).endswith("%"):
        if share := parse_share(value):
            return share
        raise ValueError("a sample of 0% holds nothing")
    return parse_size(value)


Step = Annotated[
    Annotated[str, Field(json_schema_extra={"enum": [*PRESETS]})] | Regex | Separator,
    BeforeValidator(_step),
]


class Words(Settings):
    """Which text to count, and how it is cut into words. No token crosses a word's edge."""

    corpus: str
    """An entry of `corpora`."""
    split: Annotated[Annotated[list[Step], Field(min_length=1)] | None, one_or_many(Step)] = None
    """A preset, `{regex: ...}`, `{separator: ...}`, or a list of these, applied in turn. By
    default `o200k` for BPE, `bert` for WordPiece, and the base's split for `extend`."""
    normalize: Annotated[list[Normalizer] | None, one_or_many(Normalizer)] = None
    """Applied in order before the split, and part of the tokenizer. By default none, or the
    base's for `extend`."""
    sample: (
        Annotated[int | float, BeforeValidator(_sample, json_schema_input_type=str | float)] | None
    ) = None
    """Count only about this much text (`5GB`, or `10%`), drawn by content hash."""
    weights: dict[str, Annotated[int, Field(ge=0, le=1_000_000)]] = {}
    """By source name: count that source as if it were repeated so often."""
    min_count: Annotated[int, Field(ge=1)] = 1
    """Leave rarer words out of training."""


class CountEntry(Settings):
    """An entry of bpe, wordpiece or extend, as far as count reads it."""

    model_config = ConfigDict(extra="ignore")

    words: Words
    base: str = ""
