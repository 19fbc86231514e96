"""A tokenizer in tiktoken's format, if tiktoken would give the same ids."""

import base64
import random
from pathlib import Path

from tokmill.core.errors import first_line
from tokmill.core.files import write_json, write_text
from tokmill.encode.passages import PASSAGES
from tokmill.models.bpe import ByteBpe
from tokmill.models.model import Model
from tokmill.words.pattern import UnsupportedError, parse, shortest
from tokmill.words.presets import GPT2

RANKS = "tokenizer.tiktoken"
SETTINGS = "tiktoken.json"
SAMPLES = 2000


class _LeftOutError(Exception):
    pass


def _pattern(model: Model) -> str:
    if not isinstance(model, ByteBpe):
        raise _LeftOutError("tiktoken runs only byte-level BPE")
    if model.rules.normalizers:
        raise _LeftOutError("tiktoken has no normaliser")
    if model.missing_bytes:
        raise _LeftOutError("tiktoken needs all 256 bytes")
    match model.rules.splits:
        case [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}]:
            return GPT2
        case [
            {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": str(regex)}},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]:
            try:
                if not shortest(parse(regex)):
                    raise _LeftOutError("tiktoken fails on a split that can match nothing")
            except UnsupportedError:
                pass  # the sample decides
            return regex
    raise _LeftOutError("tiktoken splits by a single regex, and this tokenizer does not")


def _sample(tokens: list[bytes]) -> list[str]:
    """Our passages, and the tokenizer's own tokens in random order, with awkward bits between."""
    draw = random.Random(0).random  # the one method that never changes between Pythons
    awkward = [
        b" ",
        b"  ",
        b"\n",
        b"\r\n",
        b"\t",
        b"'s",
        b"1234567",
        b"_",
        "é\u0301\xa0\u3000😀".encode(),
    ]
    kinds = [tokens, tokens, awkward]

    def pick() -> bytes:
        some = kinds[int(draw() * len(kinds))]
        return some[int(draw() * len(some))]

    rows = ([pick() for _ in range(16)] for _ in range(SAMPLES))
    return [*PASSAGES.values(), *(b"".join(row).decode(errors="ignore") for row in rows)]


def write_tiktoken(folder: Path, model: Model) -> str:
    """Returns why the file is left out; or nothing."""
    import tiktoken

    try:
        pattern = _pattern(model)
    except _LeftOutError as error:
        return str(error)
    added = {each.content: each.id for each in model.added}
    ranks = {
        model.token_bytes(text): index for text, index in model.own_ids.items() if text not in added
    }
    texts = _sample(list(ranks))
    try:
        theirs = tiktoken.Encoding(
            "check", pat_str=pattern, mergeable_ranks=ranks, special_tokens=added
        )
        got = [theirs.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in its Rust is no Exception
        return f"tiktoken cannot run the split ({first_line(error)})"
    expected = model.library().encode_batch_fast(texts, add_special_tokens=False)
    if wrong := sum(ids != each.ids for ids, each in zip(got, expected, strict=True)):
        return f"tiktoken gave other ids for {wrong:,} of {len(texts):,} sample texts"
    lines = (
        f"{base64.b64encode(token).decode()} {ranks[token]}\n"
        for token in sorted(ranks, key=ranks.__getitem__)
    )
    write_text(folder / RANKS, "".join(lines))
    write_json(folder / SETTINGS, {"pat_str": pattern, "special_tokens": added})
    return ""
