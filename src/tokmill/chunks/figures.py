"""What the manifest of some chunks says of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """What a task, or a whole split, holds. A figure that does not apply is None."""

    documents: int = 0
    tokens: int = 0  # with the dropped ones, and without padding
    padding: int = 0
    dropped: int = 0
    rows: int = 0
    unknown: int = 0  # tokens
    lost_bytes: int = 0
    empty_documents: int = 0
    space_marks: int | None = None  # literal ▁ in the text, which will decode as spaces
    overlap: int | None = None  # of `windows`: tokens that are in two rows
    template: int | None = None  # of `windows`: tokens such as `[CLS]`
    labelled: int | None = None  # with conversations: tokens to be learned
    # Conversations that were
    shortened: int | None = None
    too_long: int | None = None  # and dropped
    unlabelled: int | None = None  # with nothing to learn; dropped unless `overlong` is `split`
    skipped: int | None = None  # by `on_error`
    lost_reasoning: int | None = None  # rendered without some of it
    spelled: int | None = None  # holding the text of a special token, which stayed text
    lost_tools: int | None = None  # rendered without their list of tools


@dataclass(frozen=True)
class Portion:
    """What one source gives, with its repeats, and before any padding or overlap."""

    documents: int = 0  # with `turns: each`, every answer of a conversation is one
    tokens: int = 0
    passes: float | None = None  # its tokens here, over all that it has


@dataclass(frozen=True)
class RowFile:
    file: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class Split(Tally):
    shards: list[RowFile]
    by_source: dict[str, Portion] | None = None  # release 0.1 did not record it


@dataclass(frozen=True)
class ChunkFigures:
    train: Split
    heldout: Split
    dtype: str | None  # None for `format: text`
    vocab_size: int
    token_ids: dict[str, int]  # by role
    template: tuple[list[int], list[int]]  # the ids before each window, and after it
    pairs: bool | None = None  # whether the rows are preference pairs

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "heldout": self.heldout}
