"""What the byte-level families share: a token is a stretch of the text, with no mark on it."""

from tokmill.models.model import Model
from tokmill.words.byte_symbols import BYTE_SYMBOLS, unspell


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
