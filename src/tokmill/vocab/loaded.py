"""`tokmill.load`: a finished tokenizer for Python code, without transformers."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tokmill.vocab.config import Config
from tokmill.vocab.spec import FILE, library, read_spec


class LoadedTokenizer:
    """Gives the same ids as `AutoTokenizer`."""

    def __init__(self, folder: Path) -> None:
        if not (folder / FILE).is_file():
            raise FileNotFoundError(
                f"{folder} has no {FILE}; give a folder such as data/tokenizers/NAME"
            )
        self._tokenizer = library(read_spec(folder))
        self._lock = threading.Lock()  # truncation is a setting of the library's tokenizer
        config = Config.read(folder)
        ids = {role: self._tokenizer.token_to_id(token) for role, token in config.roles.items()}
        self.bos_token_id: int | None = ids.get("bos_token")
        self.eos_token_id: int | None = ids.get("eos_token")
        self.pad_token_id: int | None = ids.get("pad_token", self.eos_token_id)
        self.model_max_length: int | None = config.settings.get("model_max_length")
        self._folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedTokenizer, (self._folder.absolute(),)

    def get_vocab_size(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.batch_encode([text], padding=False, truncation=False)["input_ids"][0]
        return ids

    def decode(self, ids: Any) -> str:
        """The text of a list, array or tensor of ids, without padding and special tokens."""
        return str(self._tokenizer.decode(ids.tolist() if hasattr(ids, "tolist") else list(ids)))

    def batch_encode(
        self,
        texts: Sequence[str],
        padding: bool = True,
        truncation: bool = True,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
    ) -> dict[str, Any]:
        """`input_ids` and `attention_mask`, padded on the right to the longest row.

        Rows are truncated to `max_length`, or else to the tokenizer's `model_max_length`.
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
        if ragged := any(len(row) < width for row in rows):
            if padding and self.pad_token_id is None:
                raise ValueError(
                    "padding needs a pad_token or an eos_token; set one in params.yaml"
                )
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
    """Load a folder such as `data/tokenizers/NAME`."""
    return LoadedTokenizer(Path(folder))
