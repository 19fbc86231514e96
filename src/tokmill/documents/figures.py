"""What the manifests of raw and of clean shards say of them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tokmill.documents.columns import MESSAGES, Kind
from tokmill.documents.documents import Documents

# Why a record is no document, although nothing is wrong with it
FILTERED, NOT_A_PAGE, UNSAMPLED = "filtered", "not_a_page", "unsampled"
UNTRANSLATED, FUZZY, OBSOLETE, PLURAL = "untranslated", "fuzzy", "obsolete", "plural"  # by gettext
REJECTED = "rejected"  # a broken one
FETCH_REASONS = (FILTERED, NOT_A_PAGE, UNSAMPLED, UNTRANSLATED, FUZZY, OBSOLETE, PLURAL, REJECTED)


@dataclass(frozen=True)
class Amount:
    documents: int = 0
    bytes: int = 0  # of text
    conversations: int = 0


def amount_of(documents: Documents) -> Amount:
    lengths, talks = documents.lengths(), documents.lengths(MESSAGES)
    return Amount(len(lengths), int(lengths.sum()), int(np.count_nonzero(talks)))


def amounts_by_label(documents: Documents) -> dict[str, Amount]:
    names, places = documents.labels
    weights = (None, documents.lengths(), documents.lengths(MESSAGES) > 0)
    sums = zip(
        *(np.bincount(places, each).astype(np.int64).tolist() for each in weights), strict=True
    )
    return {name: Amount(*each) for name, each in sorted(zip(names, sums, strict=True))}


@dataclass(frozen=True, kw_only=True)
class Contents(Amount):
    """What a shard holds."""

    labels: dict[str, Amount] | None = None  # if its rows have labels of their own
    columns: dict[str, Kind] | None = None  # those that the user keeps

    @classmethod
    def of(cls, documents: Documents, labelled: bool, columns: dict[str, Kind]) -> "Contents":
        labels = amounts_by_label(documents) if labelled else None
        return cls(**vars(amount_of(documents)), labels=labels, columns=columns or None)


@dataclass(frozen=True, kw_only=True)
class ShardEntry(Contents):
    file: str
    source: str
    use: Literal["heldout", "avoid", "parallel"] | None = (
        None  # of a raw shard, unless it is for training
    )
    # A large JSONL file is read in parts at once, each of which numbers its lines from 1.
    lines_before: int | None = None


@dataclass(frozen=True)
class Fetched:
    """read = kept + dropped"""

    read: int = 0
    kept: int = 0
    bytes: int = 0
    repaired: int = 0  # documents that held half a character
    dropped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RawFigures(Fetched):
    by_source: dict[str, Fetched]
    shards: list[ShardEntry]


@dataclass(frozen=True)
class TextBytes:
    """From the raw shards on: read = removed + dropped + the bytes of train and of heldout."""

    read: int
    removed: dict[str, int]  # by the step that edited the text; below 0 if it grew
    dropped: dict[str, int]  # by reason, as the edits had left those documents


@dataclass(frozen=True)
class Cleaned:
    """From the files on: read = kept + dropped, and kept = train + heldout."""

    read: int
    kept: int
    dropped: dict[str, int]
    repaired: dict[str, int]
    train: Amount
    heldout: Amount
    bytes: TextBytes | None = field(default=None, kw_only=True)  # release 0.2 did not record it


@dataclass(frozen=True)
class ParallelFigures:
    labels: list[str]
    # Passages
    steering: int
    report: int
    incomplete: int  # left out, since a language lacks them
    second_translations: int  # left out, since the first one holds


@dataclass(frozen=True)
class CleanFigures(Cleaned):
    by_source: dict[str, Cleaned]
    shards: list[ShardEntry]
    avoided: dict[str, int] | None = None  # by benchmark: the documents that quote it
    parallel: ParallelFigures | None = None
    dropped_files: dict[str, str] | None = None  # each one's source; release 0.2 wrote none
