"""A finished tokenizer for Python code, without transformers."""

import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from tokmill.api.keywords import ReadKeywords, spelled_out
from tokmill.api.telling import bars, warn
from tokmill.chunks.rows import IGNORE
from tokmill.convert.huggingface import check_beside, clear_folder, write_folder
from tokmill.core.cache import first_use
from tokmill.core.errors import SettingError
from tokmill.core.records import to_json
from tokmill.models import tokenizer as parts
from tokmill.models.assemble import with_role
from tokmill.models.families import parse_model, text_lengths
from tokmill.models.post_processors import around

if TYPE_CHECKING:
    from tokmill.api.encoding import TrainingEncoder

T = TypeVar("T")

# Strings in any iterable, an Arrow column or table, a datasets.Dataset, or a pathlib.Path
TextsLike = Iterable[Any] | os.PathLike[str]

NO_LIMIT = 10**20  # transformers writes a larger `model_max_length` where there is none


class _Role:
    """The id of the token that has a role. Setting it changes all that follows from the role."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.role = name.removesuffix("_id")

    def __get__(self, tokenizer: "Tokenizer", owner: type | None = None) -> int | None:
        if tokenizer is None:
            return self
        ids, roles = tokenizer._parts.model.ids, tokenizer._parts.config.roles
        known = {role: ids[token] for role, token in roles.items() if token in ids}
        return parts.padding_id(known) if self.role == "pad_token" else known.get(self.role)

    def __set__(self, tokenizer: "Tokenizer", index: int | None) -> None:
        if isinstance(index, str):
            raise TypeError(f"{self.role}_id is a number; give token_to_id({index!r})")
        token = None if index is None else tokenizer.id_to_token(index)
        if token is None and index is not None:
            problem = f"no token has the id {index}; ids are below {len(tokenizer):,}"
            raise SettingError(f"{self.role}_id", problem)
        tokenizer._become(with_role(tokenizer._parts, self.role, token))


class Tokenizer:
    """What `load` and training return. Threads can share it, and it can be pickled.

    `encode` and `batch_encode` give the same ids as `AutoTokenizer`. `encode_flat` and
    `encode_chat` are for training data, and give those of the pipeline.
    """

    bos_token_id, eos_token_id, pad_token_id = _Role(), _Role(), _Role()

    def __init__(self, tokenizer: parts.Tokenizer) -> None:
        """Use `load`, or one of the functions that train."""
        self._become(tokenizer)

    def _become(self, tokenizer: parts.Tokenizer) -> None:
        self._parts, self._made = tokenizer, dict[str, Any]()
        self._ids, self._size = tokenizer.model.ids, tokenizer.model.size

    def _once(self, name: str, make: Callable[[], T]) -> T:
        """What is slow to make. Unlike `cached_property`, this leaves no lock shut in a fork."""
        if name not in (made := self._made):
            with first_use():
                if name not in made:
                    made[name] = make()
        found: T = made[name]
        return found

    @property
    def _library(self) -> Any:
        return self._once("library", self._parts.model.library)

    @property
    def _encoder(self) -> "TrainingEncoder":
        def make() -> "TrainingEncoder":
            from tokmill.api.encoding import TrainingEncoder  # only this needs the kernels

            return TrainingEncoder(self._parts)

        return self._once("encoder", make)

    def __reduce__(self) -> tuple[Any, ...]:
        """As text, so that equal tokenizers have equal pickles: `datasets.map` caches by them."""
        model, config, new_tokens, old_ids, _ = vars(self._parts).values()
        text = json.dumps([model.to_json(), config, to_json(new_tokens), old_ids])
        return _unpickled, (text,), {k: v for k, v in vars(self).items() if not k.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if not hasattr(self, name) or getattr(self, name) != value:
                setattr(self, name, value)

    if not TYPE_CHECKING:  # or mypy would allow any attribute

        def __setattr__(self, name, value):
            if name in parts.ROLES or name in ("chat_template", "padding_side", "truncation_side"):
                how = "edit tokenizer_config.json" if name.endswith("side") else "give it to load"
                warn(f"setting {name} has no effect, unlike in transformers; {how}")
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<{self._parts.model.family} tokenizer with {len(self):,} tokens>"

    # The vocabulary

    def __len__(self) -> int:
        """The highest id plus one, and so the rows that an embedding table needs."""
        return self._size

    def get_vocab_size(self) -> int:
        """The number of tokens."""
        return len(self._ids)

    def get_vocab(self) -> dict[str, int]:
        """Each token's id, with tokens spelled as in tokenizer.json, such as `Ġmill`."""
        return dict(sorted(self._ids.items(), key=operator.itemgetter(1)))

    def token_to_id(self, token: str) -> int | None:
        """None if there is no such token."""
        return self._ids.get(token)

    def id_to_token(self, index: int) -> str | None:
        """None if no token has that id."""
        tokens = self._once("tokens", lambda: {each: token for token, each in self._ids.items()})
        return tokens.get(operator.index(index))

    def token_bytes(self) -> NDArray[np.int64]:
        """By id, how many bytes of text a token stands for; 0 for a special one."""
        return np.array(text_lengths(self._parts.model), np.int64)

    @property
    def model_max_length(self) -> int | None:
        """The length to which `batch_encode` truncates."""
        return self._parts.config.settings.get("model_max_length")

    @model_max_length.setter
    def model_max_length(self, length: int | None) -> None:
        value = None if length is None else int(length)
        self._parts = replace(
            self._parts, config=self._parts.config.changed(model_max_length=value)
        )

    # Files

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `AutoTokenizer` and `tokmill.load` read.

        It replaces an earlier tokenizer's files there, and leaves all others.
        """
        path, tokenizer = Path(folder).expanduser(), self._savable()
        told = [*clear_folder(path), *write_folder(path, tokenizer)]
        warn(*told, *check_beside(path, tokenizer.model))

    def _savable(self) -> parts.Tokenizer:
        tokenizer = self._parts
        for role, token in tokenizer.config.roles.items():
            if token not in tokenizer.model.specials:
                warn(
                    f"{role} is not saved: {token!r} is no special token, and transformers would "
                    "make it one, which changes ids; name a special token, or add one in training"
                )
                tokenizer = replace(tokenizer, config=tokenizer.config.changed(**{role: None}))
        return tokenizer

    def export(
        self,
        format: Literal["tiktoken", "sentencepiece", "gguf", "transformers"],
        path: str | os.PathLike[str],
        *,
        weights: str | os.PathLike[str] | None = None,
    ) -> Path:
        """Write another tool's file, as `tokmill export` does, and return its path.

        `path` may be a folder for it. Raises TokmillError if that tool would give other ids.
        `"transformers"` writes a folder: the model `weights`, a folder or a Hub name, with
        embeddings and a config that fit this tokenizer.
        """
        from tokmill.convert.formats import export

        model = (
            os.fspath(Path(weights).expanduser().absolute())
            if isinstance(weights, os.PathLike)
            else weights
        )
        tokenizer = self._savable() if weights else self._parts
        done = export(format, tokenizer, os.fspath(path), model=model)
        warn(*done.warnings)
        return done.path

    # Training data

    @spelled_out
    def encode_flat(
        self, texts: TextsLike, *, progress: bool | None = None, **keywords: Unpack[ReadKeywords]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """`ids` and `offsets`, where the ids of text `i` are `ids[offsets[i] : offsets[i + 1]]`.

        Nothing is added, so no BOS or EOS, and text that spells a special token stays text.
        `texts` is as for `tokmill.train_bpe`, and so are keywords such as `field`. A record that
        `where` leaves out keeps its place, with no ids.

        >>> import tokmill
        >>> tokenizer = tokmill.train_bpe(["low lower lowest"] * 3, vocab_size=259)
        >>> ids, offsets = tokenizer.encode_flat(["low", "", "low low"])
        >>> offsets.tolist()
        [0, 1, 1, 3]
        >>> tokenizer.decode(ids[offsets[2] : offsets[3]])
        'low low'
        """
        from tokmill.api.texts import Keywords, as_batches

        batches = as_batches(texts, Keywords(keywords).source, for_encoding=True)
        return self._encoder.flat(batches, bars(progress))

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        turns: Literal["all", "last"] = "all",
        template_variables: Mapping[str, Any] | None = None,
        date: str | None = None,
        roles: Mapping[str, str] | None = None,
    ) -> tuple[list[int], list[bool]]:
        """A conversation's ids as chunk renders it, and for each whether a trainer learns it.

        `roles` is as for a source, and the other keywords but `tools` as for a `chunks` entry.
        """
        return self._encoder.chat(messages, tools, turns, template_variables, date, roles or {})

    # As transformers has them

    def encode(self, text: str) -> list[int]:
        """With the tokens that the tokenizer adds, such as BOS. Spelled special tokens count."""
        if not isinstance(text, str):
            raise TypeError("text must be one string; use batch_encode or encode_flat for several")
        ids: list[int] = self._library.encode_batch_fast([text])[0].ids
        return ids

    def decode(self, ids: Any) -> str:
        """The text of a list, array or tensor of ids, without special tokens and labels of -100."""
        listed = ids.tolist() if hasattr(ids, "tolist") else ids
        listed = listed if isinstance(listed, int) else list(listed)
        if isinstance(listed, int) or any(isinstance(each, list) for each in listed[:1]):
            raise TypeError("ids must be one flat list; give [id], or decode each row of a batch")
        if max(listed, default=0) >= len(self):
            warn(f"ids from {len(self):,} on are left out, since this tokenizer has no such tokens")
        return str(self._library.decode([each for each in listed if each != IGNORE]))

    def batch_encode(
        self,
        texts: Sequence[str],
        padding: bool | Literal["longest", "max_length"] = True,
        truncation: bool = True,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
    ) -> dict[str, Any]:
        """`input_ids` and `attention_mask`, cut on `truncation_side` and padded on `padding_side`.

        The limit is `max_length`, or else `model_max_length`. Rows are padded to the longest, or
        with `padding="max_length"` to that limit.
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings; use encode for a single one")
        if return_tensors not in (None, "np", "pt"):
            raise ValueError(f"return_tensors must be 'np', 'pt' or None, not {return_tensors!r}")
        stated = self.model_max_length if max_length is None else max_length
        limit = int(stated) if stated is not None and stated < NO_LIMIT else None
        rows = [each.ids for each in self._library.encode_batch_fast(list(texts))]
        if truncation and limit is not None:
            rows = [self._cut(row, limit) if len(row) > limit else row for row in rows]
        width = max(map(len, rows), default=0)
        if padding == "max_length":
            if limit is None:
                warn("there is no length to pad to, so the longest row's is taken; give max_length")
            width = max(width, limit or 0)
        if any(len(row) < width for row in rows):
            if padding and self.pad_token_id is None:
                raise SettingError(
                    "padding", "it needs a pad_token or an eos_token; set pad_token_id"
                )
            if return_tensors and not padding:
                raise ValueError("rows of different lengths make no tensor; use padding=True")
        is_left = self._parts.config.settings.get("padding_side") == "left"

        def padded(row: list[Any], filler: int | None) -> list[Any]:
            gap = [filler] * (width - len(row) if padding else 0)
            return gap + row if is_left else row + gap

        pad = self.pad_token_id
        batch: dict[str, Any] = {
            "input_ids": [padded(row, pad) for row in rows],
            "attention_mask": [padded([1] * len(row), 0) for row in rows],
        }
        if return_tensors:
            shape = len(rows), width
            batch = {key: np.array(value, np.int64).reshape(shape) for key, value in batch.items()}
        if return_tensors == "pt":
            import torch

            batch = {key: torch.from_numpy(value) for key, value in batch.items()}
        return batch

    def _cut(self, row: list[int], limit: int) -> list[int]:
        """The tokens around the text stay. The library's own limit would need a lock."""
        before, after = self._once("template", lambda: around(self._parts.model))
        if self._parts.config.settings.get("truncation_side") == "left":
            return before + row[len(row) - max(len(after), limit - len(before)) :]
        return row[: max(len(before), limit - len(after))] + after


LoadedTokenizer = Tokenizer  # its name in the pickles of release 0.2


def _unpickled(text: str) -> Tokenizer:
    model, config, new_tokens, old_ids = json.loads(text)
    new_tokens = new_tokens and [parts.NewToken(**each) for each in new_tokens]
    return Tokenizer(
        parts.Tokenizer(parse_model(model), parts.Config(*config), new_tokens, old_ids)
    )
