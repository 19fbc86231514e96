"""`tokmill.open_chunks`: the rows of a chunks folder, by index."""

import operator
import os
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tokmill.chunks.formats import FORMATS
from tokmill.chunks.formats.parquet import PAIR_COLUMNS
from tokmill.chunks.rows import IGNORE, SIDE_FOLDERS, ChunkFigures, filled_lengths
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.errors import TokmillError
from tokmill.core.files import read_json
from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST, Artifact, damaged, open_artifact
from tokmill.models.tokenizer import padding_id

OPEN_SHARDS = 64  # each holds a few file descriptors


class Row(NamedTuple):
    """A row as it is stored."""

    ids: Array
    filled: int  # its length without padding
    segments: Array  # with the fields row, column, length, start and document
    mask: Array | None
    word_ids: Array | None


class _Shard:
    def __init__(self, chunks: Artifact[ChunkFigures], name: str) -> None:
        folder, files, settings = chunks.folder, chunks.manifest.files, chunks.manifest.settings
        if not (folder / name).is_file() or (folder / name).stat().st_size != files[name].size:
            raise damaged(folder / name)
        stem = Path(name).stem
        self.segments = np.load(folder / "segments" / f"{stem}.npy")
        self.first_segments = offsets_of(np.bincount(self.segments["row"]))
        self.filled = filled_lengths(self.segments, len(chunks.figures.template[1]))
        padded = np.full_like(self.filled, settings["length"])
        self.offsets = offsets_of(padded if settings["tail"] == "pad" else self.filled)
        self.read = FORMATS[settings["format"]].open(folder / name, str(chunks.figures.dtype))
        self.beside = {
            channel: np.load(folder / side / f"{stem}.npy", mmap_mode="r").reshape(-1)
            for channel, side in SIDE_FOLDERS.items()
            if f"{side}/{stem}.npy" in files
        }

    def row(self, index: int) -> Row:
        tokens = slice(*self.offsets[index : index + 2])
        values = self.read(index, tokens) | {key: each[tokens] for key, each in self.beside.items()}
        return Row(
            values["ids"],
            int(self.filled[index]),
            self.segments[self.first_segments[index] : self.first_segments[index + 1]],
            values.get("mask"),
            values.get("word_ids"),
        )


def _open_ids(folder: Path) -> Artifact[ChunkFigures]:
    if open_artifact(folder).label.startswith("chunks/"):
        chunks = open_artifact(folder.absolute(), ChunkFigures)
        if chunks.figures.dtype:
            return chunks
    raise TokmillError(f"{folder}: holds no ids; give a chunks folder whose format is not text")


class ChunkRows:
    """A map-style dataset. Rows are int64 and all `length` long, but for `packing: none`."""

    def __init__(self, folder: Path, split: str, labels: bool, positions: bool = False) -> None:
        self.folder, self.split, self.labels = folder.absolute(), split, labels
        chunks = _open_ids(folder)
        self.positions, self._pairs = positions, chunks.figures.pairs
        if split not in chunks.figures.splits:
            raise ValueError(f"split must be 'train' or 'heldout', not {split!r}")
        self.manifest: Json = read_json(folder / MANIFEST)
        self.pad_token_id = padding_id(chunks.figures.token_ids) or 0
        self._shards = chunks.figures.splits[split].shards
        self._first_rows = list(accumulate((each.rows for each in self._shards), initial=0))
        self._open = lru_cache(OPEN_SHARDS)(lambda name: _Shard(chunks, name))
        settings = chunks.manifest.settings
        self._length = 0 if settings["packing"] == "none" else settings["length"]

    def __reduce__(self) -> tuple[Any, ...]:
        """A DataLoader's workers map the files for themselves."""
        return ChunkRows, (self.folder, self.split, self.labels, self.positions)

    def __len__(self) -> int:
        return int(self._first_rows[-1])

    def row(self, index: int) -> Row:
        """A row with its document boundaries, mask and word ids."""
        index = range(len(self))[operator.index(index)]
        shard = bisect_right(self._first_rows, index) - 1
        return self._open(self._shards[shard].file).row(index - self._first_rows[shard])

    def __getitem__(self, index: int) -> Any:
        row = self.row(index)
        if self._pairs:
            return {name: row.ids[row.mask == each].tolist() for name, each in PAIR_COLUMNS.items()}
        ids = np.full(max(self._length, len(row.ids)), self.pad_token_id, np.int64)
        ids[: len(row.ids)] = row.ids
        if not (self.labels or self.positions):
            return ids
        item, attended = {"input_ids": ids}, np.arange(len(ids)) < row.filled
        learned = attended if row.mask is None else np.pad(row.mask, (0, len(ids) - len(row.mask)))
        if self.positions:
            starts = np.array([0, *row.segments["column"][1:], row.filled])  # padding is one more
            item["position_ids"] = np.arange(len(ids)) - np.repeat(
                starts, np.diff(starts, append=len(ids))
            )
            learned = np.logical_and(learned, item["position_ids"])
        else:
            item["attention_mask"] = attended.astype(np.int64)
        return item | {"labels": np.where(learned, ids, IGNORE)} if self.labels else item

    def collate(self, items: Sequence[Any]) -> Any:
        """A `collate_fn` that pads to the longest row, for `packing: none`."""
        if self._pairs:
            raise TokmillError(f"{self.folder}: holds preference pairs; use the trainer's collator")
        import torch

        def stack(rows: Sequence[Array], blank: int) -> Any:
            tensors = [torch.from_numpy(row) for row in rows]
            return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=blank)

        if not (self.labels or self.positions):
            return stack(items, self.pad_token_id)
        blanks = {"input_ids": self.pad_token_id, "labels": IGNORE}
        return {key: stack([item[key] for item in items], blanks.get(key, 0)) for key in items[0]}


def open_chunks(
    folder: str | os.PathLike[str],
    split: Literal["train", "heldout"] = "train",
    *,
    labels: bool = False,
    positions: bool = False,
) -> ChunkRows:
    """Open a folder such as `data/chunks/NAME`. Item `i` is row `i`, as an array of ids.

    With `labels=True` it is `{input_ids, attention_mask, labels}`, as a transformers model takes
    it; labels are -100 over padding, and in a conversation over all but the assistant's text.

    With `positions=True`, `position_ids` start at 0 in each document, and a document's first token
    has no label. `attention_mask` is left out, since transformers would follow it instead, and let
    documents attend to each other. Call the model with `use_cache=False`.

    A preference pair is `{prompt_ids, chosen_ids, rejected_ids}`.
    """
    return ChunkRows(Path(folder).expanduser(), split, labels, positions)
