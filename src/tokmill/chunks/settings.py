"""The settings of chunk, and which of them go together."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tokmill.core.settings import Settings, Size

DTYPES = {  # that each format can hold, narrowest first
    "npy": ("uint16", "uint32", "int32"),
    "bin": ("uint16", "uint32"),
    "llmc": ("uint16", "uint32"),
    "megatron": ("uint16", "int32"),
    "parquet": ("int32",),
    "text": (),
}
KEEPS_LENGTHS = ("parquet", "megatron")  # formats whose rows need not be equally long


class Chunks(Settings):
    """A corpus as rows of ids."""

    corpus: str
    """An entry of `corpora`."""
    tokenizer: str
    """An entry of `tokenizers`."""
    length: Annotated[int, Field(ge=1, le=2**24)] = 2048
    """The tokens in a row. `packing: none` ignores it."""
    packing: Literal["concat", "best_fit", "windows", "none"] = "concat"
    """How documents become rows."""
    stride: Annotated[int, Field(ge=0)] | None = None
    """`windows` only: the most tokens that neighbours share; a quarter of `length` by default."""
    format: Literal["npy", "parquet", "megatron", "llmc", "bin", "text"] = "npy"
    """The kind of file."""
    separator: Literal["eos", "newline", "none"] | None = None
    """What follows each document: `eos` by default, but `newline` for `text` and `none` for
    `windows`."""
    tail: Literal["pad", "keep", "drop"] | None = None
    """What happens to a short row: `pad` by default, but `keep` where documents stay whole in a
    format that stores lengths (`parquet`, `megatron`). `drop` is for the last row of `concat`."""
    shuffle: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """A seed, to shuffle the documents over the whole corpus."""
    dtype: Literal["auto", "uint16", "uint32", "int32"] = "auto"
    """The integer type; `auto` is the narrowest that holds the highest id."""
    shard_size: Annotated[Size, Field(le=2_000_000_000)] = 64_000_000
    """About how many bytes of ids go into a file."""
    conversations: Literal["template", "text"] | None = None
    """Whether conversations go through the chat template, or count as plain text. By default
    `template`, but `text` for `format: text` and `windows`."""

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        as_text, windows = self.format == "text", self.packing == "windows"
        needs_full_rows = self.format == "npy" or (
            self.format in ("bin", "llmc") and self.packing in ("best_fit", "windows")
        )
        for wrong, message in (
            (
                self.stride is not None and not windows,
                "stride belongs to packing: windows; remove it",
            ),
            ((self.stride or 0) >= self.length, "stride must be below length; lower it"),
            (as_text and self.packing != "concat", "format: text needs packing: concat"),
            (
                as_text and self.separator == "eos",
                "format: text holds no control tokens; use separator: newline or none",
            ),
            (
                (as_text or windows) and self.conversations == "template",
                "a chat template does not go with format: text or packing: windows; "
                "use conversations: text",
            ),
            (
                self.format == "npy" and self.packing == "none",
                "npy rows are equally long, so they cannot hold packing: none; use format: "
                "parquet, megatron or bin",
            ),
            (
                self.tail == "keep" and needs_full_rows,
                f"{self.format} cannot mark where a short row ends; use tail: pad, or format: "
                "parquet",
            ),
            (
                self.tail == "drop" and self.packing != "concat",
                "tail: drop belongs to packing: concat; remove it",
            ),
            (
                self.dtype not in ("auto", *DTYPES[self.format]),
                f"{self.format} cannot hold {self.dtype}; use dtype: "
                f"{' or '.join(('auto', *DTYPES[self.format]))}",
            ),
        ):
            if wrong:
                raise ValueError(message)
        return self

    def settled(self) -> Self:
        """With every default that depends on another setting filled in."""
        as_text, windows = self.format == "text", self.packing == "windows"
        whole = self.format in KEEPS_LENGTHS and self.packing != "concat"
        tail = self.tail or ("keep" if whole else "pad")
        return self.model_copy(
            update={
                "separator": self.separator
                or ("newline" if as_text else "none" if windows else "eos"),
                "tail": "keep" if tail == "pad" and (as_text or self.packing == "none") else tail,
                "stride": self.length // 4 if windows and self.stride is None else self.stride,
                "conversations": self.conversations
                or ("text" if as_text or windows else "template"),
            }
        )

    def dtype_for(self, vocab_size: int) -> str:
        """Raises ValueError if `dtype` is too narrow: NumPy would wrap ids without a word."""
        limit = 65_499 if self.format == "megatron" else 65_536  # Megatron's own rule
        fitting = [each for each in DTYPES[self.format] if each != "uint16" or vocab_size <= limit]
        if self.dtype not in ("auto", *fitting):
            raise ValueError(f"{self.dtype} is too narrow for {vocab_size:,} tokens; use auto")
        return next(iter(fitting), "uint8") if self.dtype == "auto" else self.dtype

    def check_roles(self, roles: Collection[str]) -> None:
        """Raises ValueError if the tokenizer lacks a token that these settings need."""
        settled, where = self.settled(), f"tokenizers.{self.tokenizer}"
        if settled.separator == "eos" and "eos_token" not in roles:
            raise ValueError(
                f"{where} has no eos_token; set one there, or separator: newline or none here"
            )
        if settled.tail == "pad" and not {"pad_token", "eos_token"} & set(roles):
            raise ValueError(
                f"{where} has no pad_token or eos_token to pad with; set one there, or tail here"
            )
