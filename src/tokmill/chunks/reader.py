"""`tokmill.open_chunks`: the rows of a chunks folder, as a dataset."""

import json
import operator
import os
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tokmill.chunks.batches import Batches
from tokmill.chunks.formats.parquet import PAIR_COLUMNS
from tokmill.chunks.rows import IGNORE, SEGMENT
from tokmill.chunks.scoring import BitsPerByte, bits_per_byte
from tokmill.chunks.stored import BRING_BACK, Build, RowShard
from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.files import digest
from tokmill.core.records import Json
from tokmill.models.families import parse_model, text_lengths
from tokmill.models.tokenizer import padding_id

LABELLED = np.dtype([*SEGMENT.descr[:-1], ("source", object)])


class Row(NamedTuple):
    """A row as it is stored."""

    ids: Array
    filled: int  # its length without padding
    segments: Array  # with the fields row, column, length, start, document and source, a label
    mask: Array | None
    word_ids: Array | None


class ChunkRows:
    """A map-style dataset. Rows are int64 and all `length` long, but for `packing: none`.

    It gives the rows of the build that it opened, or an error; so does its pickle.
    """

    def __init__(
        self,
        folder: Path,
        split: str,
        labels: bool,
        positions: bool = False,
        phase: int | None = None,
    ) -> None:
        self.folder, self.split, self.phase = folder.absolute(), split, phase
        self.labels, self.positions = labels, positions
        self._build = build = Build(folder, split)
        self._pairs = build.chunks.figures.pairs
        self.pad_token_id = padding_id(build.chunks.figures.token_ids) or 0
        count = len(build.figures.phases or [None])
        if phase is not None and (split != "train" or phase not in range(count)):
            have = f"the phases 0 to {count - 1}" if count > 1 else "only phase 0"
            have = have if split == "train" else "no phases"
            raise SettingError("phase", f"{split} in {folder} has {have}; give another, or none")
        shards = build.figures.shards
        self._shards = [at for at, each in enumerate(shards) if phase in (None, each.phase or 0)]
        self._first_rows = [*accumulate((shards[at].rows for at in self._shards), initial=0)]
        is_whole = build.settings["packing"] == "none"
        self._lengths = [0 if is_whole else build.length(shards[at]) for at in self._shards]

    @cached_property
    def manifest(self) -> Json:
        data: Json = json.loads(self._build.manifest)
        return data

    @cached_property
    def fingerprint(self) -> str:
        """Save it with a checkpoint: `open_chunks(..., fingerprint=...)` refuses any other rows."""
        shards = self._shards[:1], self._first_rows, self._lengths
        return digest(self._build.files, shards, self.pad_token_id)

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __repr__(self) -> str:
        phase = "" if self.phase is None else f", phase {self.phase}"
        return f"<{len(self):,} rows of {self._build.chunks.label}, {self.split}{phase}>"

    def _find(self, index: int) -> tuple[RowShard, int, int]:
        """A row's shard, its number there, and the length to which it is padded."""
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"there is no row {index:,}, only {len(self):,} from 0 on")
        at = bisect_right(self._first_rows, index := index % len(self)) - 1
        return self._build.shard(self._shards[at]), index - self._first_rows[at], self._lengths[at]

    def segments(self, index: int) -> Array:
        """Where a row's documents lie, and each one's source label."""
        shard, row, _ = self._find(index)
        stored, figures = shard.segments(row), self._build.figures
        segments = np.zeros(len(stored), LABELLED)
        for name in SEGMENT.names[:-1]:  # type: ignore[index]
            segments[name] = stored[name]
        if figures.sources is None:  # earlier releases did not record it
            labels = [*(figures.by_source or ())]
            segments["source"] = labels[0] if len(labels) == 1 else ""
        else:
            segments["source"] = [figures.sources[each] for each in stored["source"]]
        return segments

    def row(self, index: int) -> Row:
        """A row with its document boundaries, mask and word ids."""
        shard, row, length = self._find(index)
        values, filled = shard.stored(row)
        if self._build.settings["tail"] == "pad" and (gap := length - len(values["ids"])):
            blanks = {"ids": self.pad_token_id, "mask": 0}
            values = {k: np.pad(v, (0, gap), constant_values=blanks[k]) for k, v in values.items()}
        return Row(
            values["ids"], filled, self.segments(index), values.get("mask"), values.get("word_ids")
        )

    def __getitem__(self, index: int) -> Any:
        return self._item(*self._find(index))

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A DataLoader's batch. Where it reaches into another phase, all have the longer length."""
        found = [*map(self._find, indices)]
        length = max((length for _, _, length in found), default=0)
        return [self._item(shard, row, length) for shard, row, _ in found]

    def _item(self, shard: RowShard, row: int, length: int) -> Any:
        values, filled = shard.stored(row)
        stored, mask = values["ids"], values.get("mask")
        if self._pairs:
            return {name: stored[mask == each].tolist() for name, each in PAIR_COLUMNS.items()}
        ids = stored.astype(np.int64)
        if (gap := length - len(ids)) > 0:
            ids = np.append(ids, np.full(gap, self.pad_token_id))
        if not (self.labels or self.positions):
            return ids
        item, attended = {"input_ids": ids}, np.arange(len(ids)) < filled
        learned = attended if mask is None else np.pad(mask, (0, len(ids) - len(mask)))
        if self.positions:
            starts = np.array(
                [0, *shard.segments(row)["column"][1:], filled]
            )  # padding is one more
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

    def batches(
        self,
        batch_size: int,
        *,
        start: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool | None = None,
    ) -> Batches:
        """A DataLoader's `batch_sampler`: the rows in their order, from row `start` on.

        `batch_size` is that of the whole batch, of which each rank gets an equal slice. To resume,
        give the number of rows that were trained on as `start`.

        A last short batch is left out, with a warning unless `drop_last` is True. With False it is
        kept, as for validation; ranks then get unequal slices of it, or none.
        """
        return Batches(len(self), batch_size, start, rank, world_size, drop_last)

    def trace(self, index: int) -> list[Json]:
        """For each segment of a row: its `source`, `file` and `record`, and its kept fields.

        It reads the clean corpus that the chunks were built from.
        """
        from tokmill.chunks.trace import origins  # a training run need not load the corpus's code

        numbers = self.segments(index)["document"].tolist()
        found = origins(self._build.chunks, self.split, numbers)
        return [
            _as_dict(origin._asdict(), kept) for origin, kept in map(found.__getitem__, numbers)
        ]

    def bits_per_byte(self, losses: Iterable[Any] | Mapping[int, Any]) -> BitsPerByte:
        """From a model's losses, in all and by source. Unlike a loss, it compares tokenizers.

        `losses` has an array or a tensor for each row in turn, or for some rows by their numbers.
        Item `j` there is the cross-entropy, in nats, of token `j + 1` of the row. Tokens that have
        no label do not count, nor do special tokens.
        """
        if self._pairs:
            raise TokmillError(f"{self.folder}: holds preference pairs, which have no one loss")
        tokenizer = json.loads(bytes(self._build.content("tokenizer/tokenizer.json")))
        widths = np.array(text_lengths(parse_model(tokenizer)))
        return bits_per_byte(
            self.row, len(self), losses, widths, self.positions, max(self._lengths, default=0)
        )


def _as_dict(origin: Json, kept: Json) -> Json:
    """A kept field that is named like one of ours, such as `file`, becomes `kept_file`."""
    return origin | {f"kept_{k}" if k in origin else k: v for k, v in kept.items()}


def open_chunks(
    folder: str | os.PathLike[str],
    split: Literal["train", "heldout"] = "train",
    *,
    labels: bool = False,
    positions: bool = False,
    phase: int | None = None,
    fingerprint: str | None = None,
) -> ChunkRows:
    """Open a folder such as `data/chunks/NAME`. Item `i` is row `i`, as an array of ids.

    With `labels=True` it is `{input_ids, attention_mask, labels}`, as a transformers model takes
    it; labels are -100 over padding, and in a conversation over all but the assistant's text.

    With `positions=True`, `position_ids` start at 0 in each document, and a document's first token
    has no label. `attention_mask` is left out, since transformers would follow it instead, and let
    documents attend to each other. Call the model with `use_cache=False`.

    A preference pair is `{prompt_ids, chosen_ids, rejected_ids}`.

    `phase` opens one of the `phases` alone. With `fingerprint`, it raises TokmillError unless the
    rows are those of the dataset that had it.
    """
    rows = ChunkRows(Path(folder).expanduser(), split, labels, positions, phase)
    if not rows._build.chunks.figures.dtype:
        raise TokmillError(f"{folder}: holds no ids; give a chunks folder whose format is not text")
    if fingerprint is not None and fingerprint != rows.fingerprint:
        raise TokmillError(
            f"{folder}: these are not the rows that had the fingerprint {fingerprint}; give the "
            f"same split and phase, or bring that build back: {BRING_BACK}"
        )
    return rows
