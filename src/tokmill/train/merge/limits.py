"""Which pairs of tokens may merge."""

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokmill.models.families import BYTE_TOKENS, Bpe, ByteBpe
from tokmill.split.rules import MARK, unspell
from tokmill.split.scripts import holds


def content_of(token: str, model: Bpe) -> bytes:
    """The bytes of text that a token stands for."""
    if isinstance(model, ByteBpe):
        return unspell(token)
    return (token.replace(MARK, " ") if model.rules.marks_spaces else token).encode()


def keeps_characters(content: bytes) -> bool:
    """Whether some bytes are whole characters, or the first bytes of one (arXiv 2505.24689).

    >>> text = "é中".encode()
    >>> [keeps_characters(each) for each in (text, text[2:4], text[:3], text[3:])]
    [True, True, False, False]
    """
    try:
        _, used = codecs.utf_8_decode(content, "strict", False)
    except UnicodeDecodeError:
        return False
    return used in (0, len(content))


class Limits(NamedTuple):
    most_bytes: int | None = None
    most_words: int | None = None
    colon_rule: bool = False
    scripts: Sequence[str] = ()
    whole_characters: bool | None = None

    def allow(self, content: bytes) -> bool:
        if self.most_bytes and len(content) > self.most_bytes:
            return False
        if self.most_words and sum(map(bool, content.split(b" "))) > self.most_words:
            return False
        if self.whole_characters and not keeps_characters(content):
            return False
        if self.colon_rule and b": " in content:
            return False
        return not self.scripts or holds(content, self.scripts)


def joiner(model: Bpe, limits: Limits) -> Callable[[str, str], str | None]:
    """Over characters, a token that only names a byte or a role is no text, and never merges."""
    names = set() if isinstance(model, ByteBpe) else {*BYTE_TOKENS, *model.specials}

    def join(left: str, right: str) -> str | None:
        text = left + right
        is_text = names.isdisjoint((left, right, text))
        return text if is_text and limits.allow(content_of(text, model)) else None

    return join
