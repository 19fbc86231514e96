"""A finished tokenizer for Python code, without transformers."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from tokmill.api.warning import warn
from tokmill.chunks.rows import IGNORE
from tokmill.convert.huggingface import check_beside, clear_folder, write_folder
from tokmill.convert.pretrained import read_folder
from tokmill.models.tokenizer import Tokenizer, padding_id

if TYPE_CHECKING:
    from tokmill.api.flat import FlatEncoder
    from tokmill.api.texts import TextsLike


class LoadedTokenizer:
    """What `load` and training return. Threads can share it, and it can be pickled.

    `encode` and `batch_encode` give the same ids as `AutoTokenizer`. `encode_flat` is for training
    data, and gives those of the pipeline.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._parts = tokenizer
        self._lock = threading.Lock()  # truncation is a setting of the library's tokenizer
        known, roles = tokenizer.model.ids, tokenizer.config.roles
        ids = {role: known[token] for role, token in roles.items() if token in known}
        self.bos_token_id: int | None = ids.get("bos_token")
        self.eos_token_id: int | None = ids.get("eos_token")
        self.pad_token_id: int | None = padding_id(ids)
        self.model_max_length: int | None = tokenizer.config.settings.get("model_max_length")

    def __reduce__(self) -> tuple[Any, ...]:
        changeable = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return LoadedTokenizer, (self._parts,), changeable

    def __repr__(self) -> str:
        return f"<{self._parts.model.family} tokenizer with {self._parts.model.size:,} tokens>"

    @cached_property
    def _tokenizer(self) -> Any:
        return self._parts.model.library()

    @cached_property
    def _flat(self) -> "FlatEncoder":
        from tokmill.api.flat import FlatEncoder  # only this needs the kernels

        return FlatEncoder(self._parts.model)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `AutoTokenizer` and `tokmill.load` read.

        It replaces an earlier tokenizer's files there, and leaves all others.
        """
        path = Path(folder).expanduser()
        messages = [*clear_folder(path), *write_folder(path, self._as_it_stands())]
        for message in messages + check_beside(path, self._parts.model):
            warn(message)

    def _as_it_stands(self) -> Tokenizer:
        """With what the caller has set, such as `pad_token_id`."""
        first, config = LoadedTokenizer(self._parts), self._parts.config
        settings = dict(config.settings)
        for role in ("bos_token", "eos_token", "pad_token"):
            if (index := getattr(self, f"{role}_id")) != getattr(first, f"{role}_id"):
                settings[role] = None if index is None else self._tokenizer.id_to_token(index)
        if self.model_max_length != first.model_max_length:
            settings["model_max_length"] = self.model_max_length
        return Tokenizer(self._parts.model, config._replace(settings=settings))

    def encode_flat(
        self, texts: "TextsLike", **reading: Any
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """`ids` and `offsets`, where the ids of text `i` are `ids[offsets[i] : offsets[i + 1]]`.

        Nothing is added, so no BOS or EOS, and text that spells a special token stays text.
        `texts` is as for `tokmill.train_bpe`, and so are keywords such as `field`.

        >>> import tokmill
        >>> tokenizer = tokmill.train_bpe(["low lower lowest"] * 3, vocab_size=259)
        >>> ids, offsets = tokenizer.encode_flat(["low", "", "low low"])
        >>> offsets.tolist()
        [0, 1, 1, 3]
        >>> tokenizer.decode(ids[offsets[2] : offsets[3]])
        'low low'
        """
        from tokmill.api.keywords import Keywords
        from tokmill.api.texts import as_batches

        return self._flat(as_batches(texts, Keywords(reading).source))

    def get_vocab_size(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        """With the tokens that the tokenizer adds, such as BOS. Spelled special tokens count."""
        if not isinstance(text, str):
            raise TypeError("text must be one string; use batch_encode or encode_flat for several")
        ids: list[int] = self.batch_encode([text], padding=False, truncation=False)["input_ids"][0]
        return ids

    def decode(self, ids: Any) -> str:
        """The text of a list, array or tensor of ids, without special tokens and labels of -100."""
        listed = ids.tolist() if hasattr(ids, "tolist") else ids
        return str(self._tokenizer.decode([each for each in listed if each != IGNORE]))

    def batch_encode(
        self,
        texts: Sequence[str],
        padding: bool | Literal["longest", "max_length"] = True,
        truncation: bool = True,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
    ) -> dict[str, Any]:
        """`input_ids` and `attention_mask`, padded on the right to the longest row or `max_length`.

        Rows are cut on the right to `max_length`, or else to the tokenizer's `model_max_length`.
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings; use encode for a single one")
        if return_tensors not in (None, "np", "pt"):
            raise ValueError(f"return_tensors must be 'np', 'pt' or None, not {return_tensors!r}")
        limit = self.model_max_length if max_length is None else max_length
        with self._lock:
            self._tokenizer.no_truncation()
            if truncation and limit is not None and limit < 2**63:
                self._tokenizer.enable_truncation(limit)
            rows = [each.ids for each in self._tokenizer.encode_batch_fast(list(texts))]
        width = max(map(len, rows), default=0)
        if padding == "max_length" and max_length:
            width = max(width, max_length)
        if ragged := any(len(row) < width for row in rows):
            if padding and self.pad_token_id is None:
                raise ValueError("padding needs a pad_token or an eos_token; set pad_token_id")
            if return_tensors and not padding:
                raise ValueError("rows of different lengths make no tensor; use padding=True")
        gaps = [width - len(row) if padding and ragged else 0 for row in rows]
        batch: dict[str, Any] = {
            "input_ids": [
                row + [self.pad_token_id] * gap for row, gap in zip(rows, gaps, strict=True)
            ],
            "attention_mask": [
                [1] * len(row) + [0] * gap for row, gap in zip(rows, gaps, strict=True)
            ],
        }
        if return_tensors:
            batch = {
                key: np.array(value, np.int64).reshape(len(rows), width)
                for key, value in batch.items()
            }
        if return_tensors == "pt":
            import torch

            batch = {key: torch.from_numpy(value) for key, value in batch.items()}
        return batch


def load(folder: str | os.PathLike[str]) -> LoadedTokenizer:
    """Load a folder such as `data/tokenizers/NAME`, or any other that has a tokenizer.json."""
    return LoadedTokenizer(read_folder(Path(folder).expanduser()))
