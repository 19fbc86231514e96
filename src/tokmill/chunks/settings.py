"""The settings of chunk, and which of them go together."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from tokmill.chunks.formats import FORMATS
from tokmill.chunks.quotas import MAX_REPEATS, OTHERS, Mixture
from tokmill.chunks.rows import Format
from tokmill.core.errors import SettingError
from tokmill.core.settings import Count, Settings, Share, Size, one_or_many

INDEXED = "indexed"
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


def _whole(mix: dict[str, float]) -> dict[str, float]:
    if abs((whole := sum(mix.values())) - 1) > 0.005:
        raise ValueError(f"the shares add up to {whole:.1%}; make that 100%")
    return mix


Length = Annotated[int, Field(ge=1, le=2**24)]
Mix = Annotated[dict[str, Share], AfterValidator(_whole)]
LEAST_FIM_LENGTH = 16


class Phase(Settings):
    """One stretch of a training run. It takes up each source where the last phase left it."""

    tokens: Count | None = None
    """Its budget. Only the last phase may have none, and then takes the most that `mix` allows."""
    mix: Mix | None = None
    """Each source label's share. By default all sources count as one."""
    length: Length | None = None
    """The tokens in its rows; by default the entry's `length`."""


class Fim(Settings):
    """Fill in the middle: rearrange some training documents, so that a model learns to."""

    rate: Share = 0.5
    """The share of the documents."""
    sources: Annotated[list[str], one_or_many(str), Field(min_length=1)] | None = None
    """The source labels to which it applies; by default all."""
    prefix: str = "<|fim_prefix|>"
    """The token before the text that precedes the gap."""
    suffix: str = "<|fim_suffix|>"
    """The token before the text that follows the gap."""
    middle: str = "<|fim_middle|>"
    """The token before the text that fills the gap."""

    @model_validator(mode="after")
    def _three_markers(self) -> Self:
        if len({self.prefix, self.suffix, self.middle}) < 3:
            raise ValueError("prefix, suffix and middle must be three different tokens")
        return self


class Chunks(Settings):
    """A corpus as rows of ids."""

    corpus: str
    """An entry of `corpora`."""
    tokenizer: str
    """An entry of `tokenizers`."""
    length: Length = 2048
    """The tokens in a row. With `packing: none`, it matters only for `overlong`."""
    packing: Packing = "concat"
    """How documents become rows."""
    stride: Annotated[int, Field(ge=0)] | None = None
    """`windows` only: the most tokens that neighbours share; a quarter of `length` by default."""
    format: Literal[*FORMATS, "indexed", "text"] = "npy"  # type: ignore[valid-type]
    """The kind of file. `indexed` stores the ids once, and an index in place of rows."""
    separator: Literal["eos", "newline", "none"] | None = None
    """What follows each document: `eos` by default, but `newline` for `text` and `none` for
    `windows`."""
    tail: Tail | None = None
    """What happens to a short row: `pad` by default, but `keep` where documents stay whole in a
    format that stores lengths (`parquet`, `megatron`). `drop` is for the last row of `concat`."""
    shuffle: Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_seed)] | None = None
    """A seed, to shuffle the documents over the whole corpus."""
    mix: Mix | None = None
    """Each source label's share of the training tokens, as in `{en: 50%, code: 30%, "*": 20%}`.
    `"*"` stands for all other sources together."""
    tokens: Count | None = None
    """How many training tokens to take, such as `10B`. By default the most that `mix` allows."""
    phases: Annotated[list[Phase], Field(min_length=1)] | None = None
    """In place of `mix` and `tokens`: several of those in turn, as for annealing."""
    max_repeats: Annotated[float, Field(gt=0, le=MAX_REPEATS)] | None = None
    """The most passes over a source, in all phases together; 1 by default."""
    fim: Fim | None = None
    """Fill in the middle."""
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
        if (self.stride or 0) >= self.shortest:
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
        if self.phases and (self.mix or self.tokens):
            raise ValueError("phases take the place of mix and tokens; move those into a phase")
        if not all(each.tokens for each in (self.phases or [])[:-1]):
            raise ValueError("every phase but the last needs tokens; give each its budget")
        if self.max_repeats and not self.training_phases:
            raise ValueError("max_repeats belongs to mix or tokens, or to phases; set one of them")
        if self.fim and (windows or self.format == TEXT_FORMAT):
            raise ValueError("fim does not go with format: text or packing: windows; remove one")
        if self.fim and self.separator not in (None, "eos"):
            raise ValueError("fim ends each middle with the eos_token; remove separator")
        if self.fim and self.shortest < LEAST_FIM_LENGTH:
            raise ValueError(f"fim needs a length of at least {LEAST_FIM_LENGTH}; raise it")
        if self.format == TEXT_FORMAT:
            self._check_text()
        else:
            self._check_ids()
        return self

    @property
    def training_phases(self) -> list[Phase]:
        """A plain mixture is one phase. With neither, there are none."""
        if self.mix or self.tokens:
            return [Phase.model_construct(mix=self.mix, tokens=self.tokens)]
        return self.phases or []

    def mixture(self, phase: Phase) -> Mixture:
        return Mixture(phase.mix or {OTHERS: 1.0}, phase.tokens, self.max_repeats or 1)

    @property
    def lengths(self) -> list[int]:
        """Of the held-out rows, and of each phase's."""
        return [self.length, *(each.length or self.length for each in self.phases or [])]

    @property
    def shortest(self) -> int:
        """What must fit a row is cut to this, since all phases share their ids."""
        return min(self.lengths)

    @property
    def kind(self) -> Format:
        """What the format can hold. `indexed` has the rows of `npy`."""
        if self.format == INDEXED:
            return FORMATS["npy"]._replace(suffix=".index", row_ends="index")
        return FORMATS[self.format]

    def _check_text(self) -> None:
        if self.training_phases:
            raise ValueError(
                "mix, tokens and phases need a format that holds ids; use one such as npy"
            )
        if self.packing != "concat":
            raise ValueError("format: text needs packing: concat")
        if self.separator == "eos":
            raise ValueError("format: text holds no control tokens; use separator: newline or none")
        if self.dtype != "auto":
            raise ValueError(f"text cannot hold {self.dtype}; use dtype: auto")

    def _check_ids(self) -> None:
        kind = self.kind
        if self.format == INDEXED and self.packing == "windows":
            raise ValueError("indexed cannot hold packing: windows; use format: parquet or npy")
        if kind.row_ends == "fixed" and self.packing == "none":
            others = " or ".join(name for name, each in FORMATS.items() if each.row_ends != "fixed")
            raise ValueError(
                f"{self.format} rows are equally long, so they cannot hold packing: none; "
                f"use format: {INDEXED} or {others}"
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
            stride = self.shortest // 4 if stride is None else stride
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
        whole = self.kind.row_ends == "stored" and self.packing != "concat"
        return self.tail or ("keep" if whole else "pad")

    def dtype_for(self, vocab_size: int) -> str | None:
        """None for text. Refuses a `dtype` that is too narrow: NumPy would wrap ids silently."""
        if self.format == TEXT_FORMAT:
            return None
        kind = self.kind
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
