"""The families of model, and the one place where a tokenizer.json's kind is worked out.

    BPE        a word starts as its characters or bytes, and a list of merges joins them
    WordPiece  a word is cut by taking its longest known start, again and again
    WordLevel  a word is one token, or unknown
    Unigram    each token has a score, and a word is cut so that the scores add up highest

With byte fallback, a character that is no token is spelled as its bytes, such as `<0xE4>`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tokmill.core.records import Json
from tokmill.core.work.manifest import damaged
from tokmill.models.model import TOKENIZER_FILE, ByteLevel, LookupModel, Model, numbered
from tokmill.split.rules import MARK, WordRules


@dataclass(frozen=True, kw_only=True, repr=False)
class Bpe(LookupModel):
    family = "BPE"

    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    vocab: Mapping[str, int]
    merges: Sequence[Sequence[str]]  # pairs, the first to apply first

    @property
    def is_marked(self) -> bool:
        """Whether its tokens say where in a word they stand."""
        return bool(self.continuing_subword_prefix or self.end_of_word_suffix)

    def merged(self, left: str, right: str) -> str:
        """The token that a merge makes: `a` and `##b` give `ab`."""
        return left + right[len(self.continuing_subword_prefix or "") :]

    def _renamed(self, names: Mapping[str, str]) -> Self:
        """No merge leads to or from a renamed token."""
        marked = len(self.continuing_subword_prefix or "")
        merges = [
            pair
            for pair in self.merges
            if not (pair[0] in names or pair[1] in names or pair[0] + pair[1][marked:] in names)
        ]
        return replace(super()._renamed(names), merges=merges)

    def _only(self, ids: Mapping[str, int]) -> Self:
        merges = [pair for pair in self.merges if {*pair, self.merged(*pair)} <= ids.keys()]
        return replace(super()._only(ids), merges=merges)

    def cut(self, size: int) -> Self:
        smaller = self._first_tokens(size, self.continuing_subword_prefix or "")
        merges = [
            pair for pair in self.merges if {*pair, self.merged(*pair)} <= smaller.vocab.keys()
        ]
        # Training stops at the last new token, before a later merge can spell an added one.
        added = {each.content for each in self.added}
        while size < self.size and merges and self.merged(*merges[-1]) in added:
            merges.pop()
        return replace(smaller, merges=merges)


@dataclass(frozen=True, kw_only=True, repr=False)
class ByteBpe(Bpe, ByteLevel):
    """BPE over bytes, as GPT-2 has it."""


@dataclass(frozen=True, kw_only=True, repr=False)
class WordPiece(LookupModel):
    family = "WordPiece"

    unk_token: str
    continuing_subword_prefix: str
    max_input_chars_per_word: int
    vocab: Mapping[str, int]

    def cut(self, size: int) -> Self:
        return self._first_tokens(size, self.continuing_subword_prefix)


@dataclass(frozen=True, kw_only=True, repr=False)
class WordLevel(LookupModel):
    family = "WordLevel"

    vocab: Mapping[str, int]
    unk_token: str


NEVER = -10_000.0  # the score of a token that text should not become, such as `<0x41>`


@dataclass(frozen=True, kw_only=True, repr=False)
class Unigram(Model):
    family = "Unigram"

    unk_id: int | None = None
    vocab: Sequence[tuple[str, float]]  # in order of id
    byte_fallback: bool = False

    @cached_property
    def own_ids(self) -> Mapping[str, int]:
        return numbered(text for text, _ in self.vocab)

    @property
    def unknown_id(self) -> int | None:
        return self.unk_id

    @cached_property
    def adds_up_exactly(self) -> bool:
        """Whether its scores do. Else rounding decides between two cuts that are equally good."""
        return all(abs(score) < 2**14 and score * 256 % 1 == 0 for _, score in self.vocab)

    def _renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, vocab=[(names.get(text, text), score) for text, score in self.vocab])

    def _only(self, ids: Mapping[str, int]) -> Self:
        scores = dict(self.vocab)
        unk_id = None if self.unk_id is None else ids[self.vocab[self.unk_id][0]]
        vocab = [(text, scores[text]) for text in ids if text in scores]
        return replace(self, vocab=vocab, unk_id=unk_id)


@dataclass(frozen=True, kw_only=True, repr=False)
class ByteUnigram(Unigram, ByteLevel):
    """Unigram over bytes."""


BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
UNKNOWN = "<unk>"


def fallback_ids(model: Model) -> list[int]:
    """The token for each byte; -1 where the model would not fall back on one."""
    known = model.own_ids if getattr(model, "byte_fallback", False) else {}
    return [known.get(token, -1) for token in BYTE_TOKENS]


def text_lengths(model: Model) -> list[int]:
    """By id: the bytes of text that a token stands for. A special or unknown one has none."""
    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    is_marked, is_byte_level = model.rules.marks_spaces, model.rules.is_byte_level
    lengths = [0] * model.size
    for token, index in model.own_ids.items():
        text = token.removeprefix(prefix).removesuffix(suffix) or token
        text = text.replace(MARK, " ") if is_marked else text
        lengths[index] = len(text) if is_byte_level else len(text.encode())
    for index in (each for each in fallback_ids(model) if each >= 0):
        lengths[index] = 1
    for each in model.added:
        lengths[each.id] = 0 if each.special else len(each.content.encode())
    if model.unknown_id is not None:
        lengths[model.unknown_id] = 0
    return lengths


def fallback_decoder(rules: WordRules) -> Json:
    steps: list[Json] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if rules.marks_spaces:
        steps.insert(0, {"type": "Replace", "pattern": {"String": MARK}, "content": " "})
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}


FAMILIES: dict[str, type[Model]] = {
    "BPE": Bpe,
    "WordPiece": WordPiece,
    "Unigram": Unigram,
    "WordLevel": WordLevel,
}


def parse_model(data: Json) -> Model:
    """From tokenizer.json, in the form that `tokenizers` writes today."""
    model = data["model"]
    family = FAMILIES[model["type"]]
    marks = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if family is Bpe and WordRules.of(data).is_byte_level and not marks:
        family = ByteBpe
    elif family is Unigram and WordRules.of(data).is_byte_level:
        family = ByteUnigram
    return family.from_json(data)


def read_model(folder: Path) -> Model:
    """From a folder that tokmill wrote."""
    try:
        return parse_model(json.loads((folder / TOKENIZER_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise damaged(folder / TOKENIZER_FILE) from None


def from_library(tokenizer: Any, original: str) -> Model:
    """From a `tokenizers.Tokenizer`, which reads older forms too. It was loaded from `original`."""
    data, file = json.loads(tokenizer.to_str()), json.loads(original)
    if data["model"]["type"] == Unigram.family:  # each parse there can change a score's last digit
        data["model"]["vocab"] = file["model"]["vocab"]
    data["added_tokens"].sort(key=lambda each: each["id"])
    if (written := WordRules.of(file)) == WordRules.of(data):
        data |= written._asdict()  # keeps key order
    return parse_model(data)
