"""The table of formats that a tokenizer can be exported to."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokmill.convert import gguf, sentencepiece, tiktoken
from tokmill.models.tokenizer import Tokenizer


class Format(NamedTuple):
    file: str  # its usual name
    # Returns how its reader is known to differ. Raises RefusedError, and then writes nothing.
    write: Callable[[Path, Tokenizer], list[str]]


FORMATS = {
    "tiktoken": Format(tiktoken.RANKS, tiktoken.write_tiktoken),
    "sentencepiece": Format(sentencepiece.MODEL, sentencepiece.write_sentencepiece),
    "gguf": Format(gguf.FILE, gguf.write_gguf),
}
