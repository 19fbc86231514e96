"""train_bpe: a byte-level BPE model from word counts."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tokmill.core.console import plural, warn
from tokmill.core.manifest import Artifact
from tokmill.core.stage import Output
from tokmill.vocab.merge import Symbols, check_memory, learn
from tokmill.vocab.settings import Model, check_byte_level
from tokmill.vocab.spec import new_spec, numbered
from tokmill.vocab.trained import check_room, save_model
from tokmill.words.counts import pipeline_of, read_counts
from tokmill.words.pipeline import BYTE_SYMBOLS, Pipeline, byte_level


class Bpe(Model):
    """A byte-level BPE model."""

    max_token_bytes: Annotated[int, Field(ge=2)] | None = None
    """The longest token, inclusive. The library's `max_token_length` is this plus one."""
    alphabet: Literal["bytes", "seen"] = "bytes"
    """`bytes` is all 256. `seen` is those in the corpus, and loses any other from later text."""

    @model_validator(mode="after")
    def _fits_bytes(self) -> Self:
        for each in self.special_tokens:
            check_byte_level(each.token)
        least = len(self.added) + 256
        if self.alphabet == "bytes" and self.vocab_size < least:
            raise ValueError(
                f"vocab_size must hold the special tokens and 256 bytes: {least} or more"
            )
        return self


def train_bpe(counts: Artifact, settings: Bpe, out: Output) -> str:
    room = check_memory(counts, settings.vocab_size)
    present = np.full(256, settings.alphabet == "bytes")
    for words, _ in read_counts(counts) if settings.alphabet == "seen" else ():
        present[words.data] = True
    if not present.all():
        warn(
            f"{out.label}: alphabet: seen is lossy: "
            f"{plural(256 - int(present.sum()), 'byte value')} "
            "never occurred, and will vanish from any text; alphabet: bytes keeps them"
        )
    pipeline = pipeline_of(counts)
    if _drops_text(pipeline):
        warn(f"{out.label}: this split drops spaces or separators, so decoding cannot restore them")
    alphabet = sorted(BYTE_SYMBOLS[byte] for byte in np.flatnonzero(present))
    added = [(each.token, each.special) for each in settings.added]
    check_room(f"bpe.{out.name}", settings.vocab_size, len(added), len(alphabet))
    ids = numbered([*(text for text, _ in added), *alphabet])
    byte_ids = np.array([ids.get(symbol, 0) for symbol in BYTE_SYMBOLS], np.int32)
    longest = settings.max_token_bytes or float("inf")
    learned = learn(
        (
            Symbols(byte_ids[words.data], np.append(0, words.ends), times)
            for words, times in read_counts(counts)
        ),
        room,
        list(ids),
        lambda left, right: left + right if len(left) + len(right) <= longest else None,
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        label=out.label,
    )
    model = {
        "type": "BPE",
        **dict.fromkeys(
            ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix")
        ),
        **dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False),
        "vocab": numbered(learned.tokens),
        "merges": learned.merges,
    }
    spec = new_spec(pipeline, added, model, byte_level())
    line = save_model(out, spec, settings, learned, [counts], {"merges": len(learned.merges)})
    return f"{line} and {plural(len(learned.merges), 'merge')}"


def _drops_text(pipeline: Pipeline) -> bool:
    return any(
        step["type"] in ("BertPreTokenizer", "WhitespaceSplit") or step.get("behavior") == "Removed"
        for step in pipeline.splits
    )
