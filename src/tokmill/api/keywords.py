"""The keywords of the API, as types for editors and mypy.

Each is a setting of params.yaml, with the same name and default. The settings classes check the
values, and a test holds the two together.
"""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, get_args

F = TypeVar("F", bound=Callable[..., Any])

Field = str | int
Step = str | Mapping[str, str]  # a preset, {"regex": ...} or {"separator": ...}
Split = Step | Sequence[Step]
Normalizer = Literal["nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents"]
Normalize = Normalizer | Sequence[Normalizer]
Tokens = Sequence[str | Mapping[str, str | bool]]  # a text, or {"token": ..., "special": False}


class RecordKeywords(TypedDict, total=False):
    field: Field | Sequence[Field] | None
    where: Mapping[str, Any]
    conversation: Mapping[str, Field | Sequence[Field]] | None
    roles: Mapping[str, str]
    on_error: Literal["fail", "skip"]
    max_document_size: int | str


class FileKeywords(TypedDict, total=False):
    format: str
    records: str | None
    documents: Literal["file", "line", "paragraph"] | Mapping[str, str]
    encoding: str
    delimiter: str | None
    quotes: bool
    header: bool
    exclude: str | Sequence[str]
    max_expansion: int


class ReadKeywords(RecordKeywords, FileKeywords):
    """Of a source."""


class CountKeywords(ReadKeywords, total=False):
    """Of `words`, but for its split."""

    normalize: Normalize | None
    sample: int | float | str | None
    min_count: int
    skip: str | Sequence[str] | None


class RoleKeywords(TypedDict, total=False):
    """Of a `tokenizers` entry."""

    add_special_tokens: Tokens
    eos_token: str | None
    bos_token: str | None
    pad_token: str | None
    unk_token: str | None
    mask_token: str | None
    cls_token: str | None
    sep_token: str | None
    add_bos: bool | None
    add_eos: bool | None
    chat_template: str | os.PathLike[str] | None
    model_max_length: int | None


class ModelKeywords(CountKeywords, RoleKeywords, total=False):
    split: Split | None


class FreshKeywords(ModelKeywords, total=False):
    special_tokens: Tokens
    reserve_to: int
    allow_plain_words: bool


class BpeKeywords(FreshKeywords, total=False):
    min_frequency: int
    max_token_bytes: int | None
    whole_characters: bool | None
    alphabet: Literal["bytes", "seen", "characters"]
    character_coverage: float | str | None


class UnigramKeywords(FreshKeywords, total=False):
    byte_fallback: bool
    character_coverage: float | str
    max_token_chars: int


class WordPieceKeywords(FreshKeywords, total=False):
    min_frequency: int
    max_word_chars: int


class ExtendKeywords(ModelKeywords, total=False):
    scripts: str | Sequence[str] | None
    keep: int | None
    min_frequency: int
    max_token_bytes: int | None
    max_words: int | None
    colon_rule: bool | None
    whole_characters: bool | None
    add_missing_bytes: bool | None


class TrimKeywords(ModelKeywords, total=False):
    scripts: str | Sequence[str] | None
    objective: Literal["same_family", "fewest_tokens"]


def as_setting(value: Any) -> Any:
    """As params.yaml would give it."""
    if isinstance(value, list | tuple):
        return [as_setting(each) for each in value]
    if isinstance(value, Mapping):
        return {key: as_setting(each) for key, each in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if hasattr(value, "item") and not getattr(value, "shape", ()) else value


class _Default:
    def __repr__(self) -> str:
        return "..."


def spelled_out(function: F) -> F:
    """Show `**keywords: Unpack[...]` one by one to `help` and to notebooks, which read no types."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    named += [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=_Default(), annotation=kind)
        for name, kind in reversed(get_args(rest.annotation)[0].__annotations__.items())
    ]
    vars(function)["__signature__"] = signature.replace(parameters=named)
    return function
