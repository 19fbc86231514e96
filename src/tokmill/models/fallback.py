"""Byte fallback: a character that is no token is spelled as its bytes, such as `<0xE4>`."""

from tokmill.core.records import Json
from tokmill.models.model import Model
from tokmill.words.rules import MARK, WordRules

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
UNKNOWN = "<unk>"


def fallback_ids(model: Model) -> list[int]:
    """The token for each byte; -1 where the model would not fall back on one."""
    known = model.own_ids if getattr(model, "byte_fallback", False) else {}
    return [known.get(token, -1) for token in BYTE_TOKENS]


def decoder(rules: WordRules) -> Json:
    steps: list[Json] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if rules.marks_spaces:
        steps.insert(0, {"type": "Replace", "pattern": {"String": MARK}, "content": " "})
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}
