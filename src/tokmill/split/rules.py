"""The part of a tokenizer that makes words: its normaliser, its pre-tokenizer, its byte symbols."""

import json
from typing import Any, NamedTuple

from tokmill.core.records import Json

MARK = "▁"  # SentencePiece's stand-in for a space
MARKING: list[Json] = [
    {"type": "Prepend", "prepend": MARK},
    {"type": "Replace", "pattern": {"String": " "}, "content": MARK},
]


def byte_level(*, use_regex: bool = False) -> Json:
    # With trim_offsets, the masks of chat templates would miss tokens that start with a space.
    return {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def flatten(part: Json | None, key: str) -> list[Json]:
    """The steps of a normaliser, pre-tokenizer or post-processor; `key` holds a Sequence's."""
    if part is None:
        return []
    if part["type"] == "Sequence":
        return [step for inner in part[key] for step in flatten(inner, key)]
    return [part]


def sequence(steps: list[Json], key: str) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


class WordRules(NamedTuple):
    """Both parts are in the form that tokenizer.json has."""

    normalizer: Json | None
    pre_tokenizer: Json | None

    @classmethod
    def of(cls, tokenizer: Json) -> "WordRules":
        return cls(tokenizer.get("normalizer"), tokenizer.get("pre_tokenizer"))

    @property
    def normalizers(self) -> list[Json]:
        return flatten(self.normalizer, "normalizers")

    @property
    def splits(self) -> list[Json]:
        return flatten(self.pre_tokenizer, "pretokenizers")

    @property
    def is_byte_level(self) -> bool:
        return any(step["type"] == "ByteLevel" for step in self.splits)

    @property
    def marks_spaces(self) -> bool:
        """Whether a space becomes MARK."""
        metaspace = any(step.get("replacement") == MARK for step in self.splits)
        return metaspace or MARKING[1] in self.normalizers

    @property
    def drops_text(self) -> bool:
        """Whether a split removes spaces or separators."""
        dropping = ("BertPreTokenizer", "WhitespaceSplit")
        return any(
            step["type"] in dropping or step.get("behavior") == "Removed" for step in self.splits
        )

    def library(self) -> Any:
        """A `tokenizers.Tokenizer` with these parts and no vocabulary."""
        from tokenizers import Tokenizer

        model = {"type": "BPE", "vocab": {}, "merges": []}
        return Tokenizer.from_str(json.dumps({**self._asdict(), "model": model}))


# Byte-level tokens spell each byte as a visible character: most as themselves, the rest from 256.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = sorted(set(range(256)) - set(_VISIBLE))
BYTE_SYMBOLS = "".join(chr(256 + _HIDDEN.index(b) if b in _HIDDEN else b) for b in range(256))
_SYMBOLS = frozenset(BYTE_SYMBOLS)
_TO_BYTES = {ord(symbol): byte for byte, symbol in enumerate(BYTE_SYMBOLS)}


def spell(content: bytes) -> str:
    """
    >>> spell(b" a")
    'Ġa'
    """
    return content.decode("latin-1").translate(BYTE_SYMBOLS)


def unspell(token: str) -> bytes:
    """As the library decodes: a token with any other character stands for its own text."""
    if _SYMBOLS.issuperset(token):
        return token.translate(_TO_BYTES).encode("latin-1")
    return token.encode()
