"""What every family of model has: the parts of tokenizer.json around the vocabulary."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from tokmill.core.errors import SettingError
from tokmill.core.files import write_text
from tokmill.core.records import Json
from tokmill.split.rules import BYTE_SYMBOLS, WordRules, unspell

TOKENIZER_FILE = "tokenizer.json"


@dataclass(frozen=True)
class AddedToken:
    """A token that is looked for in the text before the text is split."""

    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True


@dataclass(frozen=True)
class ModelFigures:
    type: str
    vocab_size: int
    merges: int | None = None
    kept: int | None = None  # of an extension: the base's tokens
    words_too_long: int | None = None  # of WordPiece: those that will be unknown
    # Of an extension, in a sample of its corpus: the documents with none of its scripts,
    other_documents: int | None = None
    changed_documents: int | None = None  # and those of them that the base gives other ids


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(ABC):
    """A family adds the fields of tokenizer.json's `model`, with their names and in their order.

    Saved truncation and padding are never kept: they would silently cut every document.
    """

    family: ClassVar[str]  # the `type` in tokenizer.json

    rules: WordRules
    added: tuple[AddedToken, ...] = ()
    post_processor: Json | None = None
    decoder: Json | None = None

    # What a family says of itself

    @property
    @abstractmethod
    def own_ids(self) -> Mapping[str, int]:
        """The vocabulary, which need not hold the added tokens."""

    @property
    @abstractmethod
    def unknown_id(self) -> int | None: ...

    @abstractmethod
    def _renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for some tokens of the vocabulary."""

    @abstractmethod
    def _only(self, ids: Mapping[str, int]) -> Self:
        """With just some tokens in the vocabulary. `ids` has their new ids, in order."""

    def cut(self, size: int) -> Self:
        """As it was when training had reached `size` tokens, with its added tokens below that."""
        raise SettingError("", f"a {self.family} model cannot be cut; remove this, and use trim")

    def token_bytes(self, token: str) -> bytes:
        """What a token of the vocabulary stands for."""
        return token.encode()

    @property
    def missing_bytes(self) -> list[int]:
        """The bytes that vanish from text, for lack of a token."""
        return []

    def token_widths(self) -> list[int]:
        """The bytes of each token, by id; empty if tokens are not simply slices of the text."""
        return []

    # What follows from that

    @cached_property
    def ids(self) -> dict[str, int]:
        """Every token's id, the added ones too."""
        return {**self.own_ids, **{each.content: each.id for each in self.added}}

    @cached_property
    def size(self) -> int:
        """The highest id plus one."""
        return max([-1, *self.own_ids.values(), *(each.id for each in self.added)]) + 1

    @property
    def specials(self) -> dict[str, int]:
        return {each.content: each.id for each in self.added if each.special}

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for some tokens, and the same ids."""
        added = (
            replace(each, content=names.get(each.content, each.content)) for each in self.added
        )
        return replace(self._renamed(names), added=tuple(added))

    def only(self, tokens: Iterable[str]) -> Self:
        """With just some tokens and the added ones, numbered from 0 in their old order."""
        kept = {*tokens, *(each.content for each in self.added)}
        ids = numbered(sorted(kept, key=self.ids.__getitem__))
        added = tuple(replace(each, id=ids[each.content]) for each in self.added)
        return replace(self._only(ids), added=added)

    def figures(self, **more: int) -> ModelFigures:
        return ModelFigures(self.family, self.size, **more)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {self.size:,} tokens>"

    # tokenizer.json

    @classmethod
    def _own_fields(cls) -> list[str]:
        return [each.name for each in fields(cls)[len(fields(Model)) :]]

    @classmethod
    def from_json(cls, data: Json) -> Self:
        model = data["model"]
        return cls(
            rules=WordRules.of(data),
            added=tuple(AddedToken(**each) for each in data.get("added_tokens", ())),
            post_processor=data.get("post_processor"),
            decoder=data.get("decoder"),
            **{name: model[name] for name in cls._own_fields() if name in model},
        )

    def to_json(self) -> Json:
        own = {name: getattr(self, name) for name in self._own_fields()}
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [asdict(each) for each in self.added],
            **self.rules._asdict(),
            "post_processor": self.post_processor,
            "decoder": self.decoder,
            "model": {"type": self.family, **own},
        }

    def write(self, folder: Path) -> None:
        text = json.dumps(self.to_json(), ensure_ascii=False, separators=(",", ":"))
        write_text(folder / TOKENIZER_FILE, text + "\n")

    def library(self) -> Any:
        """The `tokenizers.Tokenizer`."""
        from tokenizers import Tokenizer

        return Tokenizer.from_str(json.dumps(self.to_json()))


def numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {text: index for index, text in enumerate(tokens)}


class LookupModel(Model):
    """Each family declares these two as fields, in the place that tokenizer.json gives them."""

    vocab: Mapping[str, int]
    unk_token: str | None

    @property
    def own_ids(self) -> Mapping[str, int]:
        return self.vocab

    @property
    def unknown_id(self) -> int | None:
        return self.vocab.get(self.unk_token) if self.unk_token else None

    def _renamed(self, names: Mapping[str, str]) -> Self:
        vocab = dict(self.vocab)
        vocab |= {new: vocab.pop(old) for old, new in names.items() if old in vocab}
        return self._with(vocab=vocab, unk_token=names.get(self.unk_token or "", self.unk_token))

    def _only(self, ids: Mapping[str, int]) -> Self:
        return self._with(vocab={text: index for text, index in ids.items() if text in self.vocab})

    def with_ids(self, ids: Mapping[str, int]) -> Self:
        """With some more tokens in the vocabulary itself."""
        return self._with(vocab={**self.vocab, **ids})

    def _first_tokens(self, size: int, prefix: str) -> Self:
        """Never fewer than the alphabet: the single characters, with `prefix` or without."""
        alphabet = (i for text, i in self.vocab.items() if len(text.removeprefix(prefix)) == 1)
        if size < (least := max(alphabet, default=0) + 1):
            raise SettingError("", f"{size:,} would cut into the alphabet; use at least {least:,}")
        return self._with(
            vocab={text: index for text, index in self.vocab.items() if index < size},
            added=tuple(each for each in self.added if each.id < size),
        )

    def _with(self, **changes: Any) -> Self:
        return replace(self, **changes)


class ByteLevel(Model):
    def token_bytes(self, token: str) -> bytes:
        return unspell(token)

    @property
    def missing_bytes(self) -> list[int]:
        return [byte for byte, symbol in enumerate(BYTE_SYMBOLS) if symbol not in self.own_ids]

    def token_widths(self) -> list[int]:
        if any(step.get("add_prefix_space") for step in self.rules.splits):
            return []
        widths = [0] * self.size
        for text, index in self.own_ids.items():
            widths[index] = len(text)
        for each in self.added:
            widths[each.id] = len(each.content.encode())
        return widths
