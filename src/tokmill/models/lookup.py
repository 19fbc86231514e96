"""What the families share whose vocabulary maps each token to its id."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from tokmill.core.errors import SettingError
from tokmill.models.model import Model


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
