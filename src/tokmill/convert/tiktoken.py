"""A tokenizer in tiktoken's format, if tiktoken would give the same ids."""

import base64
from pathlib import Path

from tokmill.convert.checking import RefusedError, compare, sample_texts
from tokmill.core.errors import first_line
from tokmill.core.files import write_json, write_text
from tokmill.models.families import ByteBpe
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.pattern import UnsupportedError, parse, shortest
from tokmill.split.presets import GPT2

RANKS = "tokenizer.tiktoken"
SETTINGS = "tiktoken.json"


def _pattern(model: Model) -> str:
    if not isinstance(model, ByteBpe):
        raise RefusedError("tiktoken runs only byte-level BPE")
    if model.rules.normalizers:
        raise RefusedError("tiktoken has no normaliser")
    if model.missing_bytes:
        raise RefusedError("tiktoken needs all 256 bytes, and this tokenizer lacks some")
    match model.rules.splits:
        case [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}]:
            return GPT2
        case [
            {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": str(regex)}},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]:
            try:
                if not shortest(parse(regex)):
                    raise RefusedError("tiktoken fails on a split that can match nothing")
            except UnsupportedError:
                pass  # the sample decides
            return regex
    raise RefusedError("tiktoken splits by a single regex, and this tokenizer does not")


def write_tiktoken(path: Path, tokenizer: Tokenizer) -> list[str]:
    """The ranks; and beside them, in `settings_file(path)`, the split and the special tokens."""
    import tiktoken

    model = tokenizer.model
    pattern = _pattern(model)
    added = {each.content: each.id for each in model.added}
    ranks = {
        model.token_bytes(text): index for text, index in model.own_ids.items() if text not in added
    }
    texts = sample_texts(model)
    try:
        theirs = tiktoken.Encoding(
            "check", pat_str=pattern, mergeable_ranks=ranks, special_tokens=added
        )
        got = [theirs.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in its Rust is no Exception
        raise RefusedError(f"tiktoken cannot run the split ({first_line(error)})") from None
    compare("tiktoken", texts, got, model)
    lines = (
        f"{base64.b64encode(token).decode()} {ranks[token]}\n"
        for token in sorted(ranks, key=ranks.__getitem__)
    )
    write_text(path, "".join(lines))
    write_json(settings_file(path), {"pat_str": pattern, "special_tokens": added})
    return []


def settings_file(path: Path) -> Path:
    return path.with_name(SETTINGS if path.name == RANKS else f"{path.name}.json")
