"""The settings of chunk, which of them go together, and the quotas of a mixture."""

from collections.abc import Collection, Mapping
from datetime import datetime
from fractions import Fraction
from math import ceil
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from tokmill.chunks.formats import FORMATS
from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import plural
from tokmill.core.settings import Count, Settings, Share, Size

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


TEXT_FORMAT = "text"  # the one format that holds no ids
Packing = Literal["concat", "best_fit", "windows", "none"]
Tail = Literal["pad", "keep", "drop"]


def _date(text: str) -> str:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f'expected a date such as "2026-01-01", not {text!r}') from None
    return text


def _seed(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("this is a seed, such as 0; leave it out to keep the order")
    return value


class Chunks(Settings):
    """A corpus as rows of ids."""

    corpus: str
    """An entry of `corpora`."""
    tokenizer: str
    """An entry of `tokenizers`."""
    length: Annotated[int, Field(ge=1, le=2**24)] = 2048
    """The tokens in a row. With `packing: none`, it matters only for `overlong`."""
    packing: Packing = "concat"
    """How documents become rows."""
    stride: Annotated[int, Field(ge=0)] | None = None
    """`windows` only: the most tokens that neighbours share; a quarter of `length` by default."""
    format: Literal[*FORMATS, "text"] = "npy"  # type: ignore[valid-type]
    """The kind of file."""
    separator: Literal["eos", "newline", "none"] | None = None
    """What follows each document: `eos` by default, but `newline` for `text` and `none` for
    `windows`."""
    tail: Tail | None = None
    """What happens to a short row: `pad` by default, but `keep` where documents stay whole in a
    format that stores lengths (`parquet`, `megatron`). `drop` is for the last row of `concat`."""
    shuffle: Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_seed)] | None = None
    """A seed, to shuffle the documents over the whole corpus."""
    mix: dict[str, Share] | None = None
    """Each source label's share of the training tokens, as in `{en: 50%, code: 30%, "*": 20%}`.
    `"*"` stands for all other sources together."""
    tokens: Count | None = None
    """How many training tokens to take, such as `10B`. By default the most that `mix` allows."""
    max_repeats: Annotated[float, Field(gt=0, le=MAX_REPEATS)] | None = None
    """The most passes over a source; 1 by default."""
    dtype: Literal["auto", "uint16", "uint32", "int32"] = "auto"
    """The integer type; `auto` is the narrowest that holds the highest id."""
    shard_size: Annotated[Size, Field(le=2_000_000_000)] = 64_000_000
    """About how many bytes of ids go into a file."""
    conversations: Literal["template", "text"] | None = None
    """Whether conversations go through the chat template, or count as plain text. By default
    `template`, but `text` for `format: text` and `windows`."""
    turns: Literal["all", "last", "each"] | None = None
    """Which answers are learned; `all` by default. `each` gives every answer a row of its own, as
    the model will meet it."""
    overlong: Literal["truncate", "drop", "split", "fail"] | None = None
    """What happens to a conversation longer than `length`. `truncate` keeps the whole exchanges
    that fit, and is the default for `best_fit`; `split` cuts anywhere, and is that for others."""
    template_variables: dict[str, JsonValue] | None = None
    """Passed to the chat template, as in `{enable_thinking: false}`."""
    date: Annotated[str, AfterValidator(_date)] | None = None
    """The day that a template's `strftime_now` sees, in quotes: `"2026-01-01"`."""
    on_error: Literal["fail", "skip"] | None = None
    """Whether a conversation that the template refuses, or of which it leaves out a message or a
    tool call, stops the run (the default), or is counted and skipped."""

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        windows = self.packing == "windows"
        if self.stride is not None and not windows:
            raise ValueError("stride belongs to packing: windows; remove it")
        if (self.stride or 0) >= self.length:
            raise ValueError("stride must be below length; lower it")
        if self.tail == "drop" and self.packing != "concat":
            raise ValueError("tail: drop belongs to packing: concat; remove it")
        if self.conversations == "template" and (windows or self.format == TEXT_FORMAT):
            raise ValueError(
                "a chat template does not go with format: text or packing: windows; "
                "use conversations: text"
            )
        for name in {"messages", "tools", "add_generation_prompt"} & {
            *(self.template_variables or ())
        }:
            raise ValueError(f"template_variables: tokmill sets {name} itself; remove it")
        if self.mix is not None and abs((whole := sum(self.mix.values())) - 1) > 0.005:
            raise ValueError(f"the shares of mix add up to {whole:.1%}; make that 100%")
        if self.max_repeats and not self.mixture:
            raise ValueError("max_repeats belongs to mix or tokens; set one of them")
        if self.format == TEXT_FORMAT:
            self._check_text()
        else:
            self._check_ids()
        return self

    @property
    def mixture(self) -> Mixture | None:
        if not (self.mix or self.tokens):
            return None
        return Mixture(self.mix or {OTHERS: 1.0}, self.tokens, self.max_repeats or 1)

    def _check_text(self) -> None:
        if self.mixture:
            raise ValueError("mix and tokens need a format that holds ids; use one such as npy")
        if self.packing != "concat":
            raise ValueError("format: text needs packing: concat")
        if self.separator == "eos":
            raise ValueError("format: text holds no control tokens; use separator: newline or none")
        if self.dtype != "auto":
            raise ValueError(f"text cannot hold {self.dtype}; use dtype: auto")

    def _check_ids(self) -> None:
        kind = FORMATS[self.format]
        if kind.row_ends == "fixed" and self.packing == "none":
            others = " or ".join(name for name, each in FORMATS.items() if each.row_ends != "fixed")
            raise ValueError(
                f"{self.format} rows are equally long, so they cannot hold packing: none; "
                f"use format: {others}"
            )
        short_rows_between = self.packing in ("best_fit", "windows")
        if self.tail == "keep" and (
            kind.row_ends == "fixed" or (kind.row_ends == "unmarked" and short_rows_between)
        ):
            raise ValueError(
                f"{self.format} cannot mark where a short row ends; "
                "use tail: pad, or format: parquet"
            )
        if self.dtype not in (choices := ("auto", *kind.dtypes)):
            raise ValueError(
                f"{self.format} cannot hold {self.dtype}; use dtype: {' or '.join(choices)}"
            )

    def settled(self) -> Self:
        """With every default that depends on another setting filled in."""
        separator, conversations, stride = "eos", "template", self.stride
        if self.format == TEXT_FORMAT:
            separator, conversations = "newline", "text"
        elif self.packing == "windows":
            separator, conversations = "none", "text"
            stride = self.length // 4 if stride is None else stride
        return self.model_copy(
            update={
                "separator": self.separator or separator,
                "tail": self._settled_tail(),
                "stride": stride,
                "conversations": self.conversations or conversations,
            }
        )

    def _settled_tail(self) -> Tail:
        if self.format == TEXT_FORMAT or self.packing == "none":  # these have nothing to pad
            return "drop" if self.tail == "drop" else "keep"
        whole = FORMATS[self.format].row_ends == "stored" and self.packing != "concat"
        return self.tail or ("keep" if whole else "pad")

    def dtype_for(self, vocab_size: int) -> str | None:
        """None for text. Refuses a `dtype` that is too narrow: NumPy would wrap ids silently."""
        if self.format == TEXT_FORMAT:
            return None
        kind = FORMATS[self.format]
        too_narrow = ["uint16"] if vocab_size > kind.uint16_limit else []
        fitting = [each for each in kind.dtypes if each not in too_narrow]
        if not fitting:
            raise SettingError("format", f"it cannot hold {vocab_size:,} tokens; use another")
        if self.dtype in too_narrow:
            raise SettingError(
                "", f"{self.dtype} is too narrow for {vocab_size:,} tokens; use auto"
            )
        return fitting[0] if self.dtype == "auto" else self.dtype

    def check_roles(self, roles: Collection[str]) -> None:
        """Stops if the tokenizer lacks a token that these settings need."""
        settled, where = self.settled(), f"tokenizers.{self.tokenizer}"
        if settled.separator == "eos" and "eos_token" not in roles:
            raise SettingError(
                "", f"{where} has no eos_token; set one there, or separator: newline or none here"
            )
        if settled.tail == "pad" and not {"pad_token", "eos_token"} & set(roles):
            raise SettingError(
                "",
                f"{where} has no pad_token or eos_token to pad with; set one there, or tail here",
            )
