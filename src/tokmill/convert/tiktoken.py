"""tiktoken's ranks, written and read, if tiktoken would give the same ids."""

import base64
import re
from pathlib import Path

from tokmill.convert.bare import BadFileError, Bare, merges_of, wrong_split
from tokmill.convert.checking import RefusedError, compare, sample_texts
from tokmill.convert.vocab_files import lines_of
from tokmill.core.errors import SettingError, first_line
from tokmill.core.files import write_json, write_text
from tokmill.core.records import Json
from tokmill.core.settings import validate
from tokmill.count.settings import BYTE_LEVEL, Counting
from tokmill.models.families import ByteBpe
from tokmill.models.model import AddedToken, Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.pattern import UnsupportedError, parse, shortest
from tokmill.split.presets import GPT2
from tokmill.split.rules import WordRules, byte_level, spell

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


def _checked(model: Model) -> tuple[dict[bytes, int], Json]:
    """The ranks and the other settings with which tiktoken gives a model's ids."""
    import tiktoken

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
    return ranks, {"pat_str": pattern, "special_tokens": added}


def write_tiktoken(path: Path, tokenizer: Tokenizer) -> list[str]:
    """The ranks; and beside them, in `settings_file(path)`, the split and the special tokens."""
    ranks, settings = _checked(tokenizer.model)
    lines = (
        f"{base64.b64encode(token).decode()} {ranks[token]}\n"
        for token in sorted(ranks, key=ranks.__getitem__)
    )
    write_text(path, "".join(lines))
    write_json(settings_file(path), settings)
    return []


def settings_file(path: Path) -> Path:
    return path.with_name(SETTINGS if path.name == RANKS else f"{path.name}.json")


_LINE = re.compile(r"((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?|=)[ \t]+(\d{1,7})")
_PRESETS = "gpt2 for r50k and p50k, llama3 for cl100k and Llama 3, o200k, or qwen2"


def is_ranks(start: bytes) -> bool:
    """By a file's first bytes. Llama 3 calls its ranks `tokenizer.model`."""
    return bool(_LINE.fullmatch(lines_of(start.decode("utf-8-sig", errors="replace"))[0]))


def _ranks(name: str, text: str) -> dict[str, int]:
    ranks, seen = dict[str, int](), set()
    for number, line in enumerate(lines_of(text), 1):
        if found := _LINE.fullmatch(line):
            token, rank = spell(base64.b64decode(found[1])), int(found[2])
            if token in ranks or rank in seen:
                raise BadFileError(f"{name}:{number}: an earlier line has this token or rank")
            ranks[token] = rank
            seen.add(rank)
        elif line:
            raise BadFileError(f"{name}:{number}: expected a token in base64, a space and a rank")
    return ranks


def _stated_rules(name: str, stated: Json) -> WordRules:
    split = stated.get("split")
    if isinstance(pattern := stated.get("pat_str"), str):
        split = "gpt2" if pattern == GPT2 else {"regex": pattern}
    if not split:
        raise SettingError(
            "split",
            f"{name} holds tiktoken ranks, which do not say how text is split. Write "
            f'{{"split": "gpt2"}} into {settings_file(Path(name))} beside it, or set split under '
            f"pretrained or in tokmill.load. Choose {_PRESETS}",
        )
    return validate({"split": split}, Counting).rules(BYTE_LEVEL)


def read_ranks(
    name: str, text: str, stated: Json, rules: WordRules | None,
    specials: dict[str, int] | None, known: dict[str, int],
) -> Bare:  # fmt: skip
    """The user's `rules` and `specials` take the place of those `stated` in the settings file.

    `known` has the tokens that a config adds.
    """
    rules, ranks = rules or _stated_rules(name, stated), _ranks(name, text)
    specials = known | (stated.get("special_tokens", {}) if specials is None else specials)
    owners = {index: token for token, index in ranks.items()}
    for token, index in specials.items():
        if owners.setdefault(index, token) != token or ranks.get(token, index) != index:
            taken = f"the id {index} of {token} is taken by {owners[index]!r}"
            problem = taken if owners[index] != token else f"{token} has the id {ranks[token]}"
            raise SettingError("special_tokens", f"{problem}; give the id that the model has")
    merges = merges_of(ranks)
    model = ByteBpe(
        rules=rules,
        added=tuple(AddedToken(i, owners[i]) for i in sorted(specials.values())),
        decoder=byte_level(),
        # tiktoken first looks each word up whole
        ignore_merges=len(merges) < sum(len(token) > 1 for token in ranks),
        vocab={owners[index]: index for index in sorted(owners)},
        merges=merges,
    )
    if model.missing_bytes:
        problem = f"{name} lacks {len(model.missing_bytes)} of the 256 bytes that tiktoken needs"
        raise BadFileError(problem, "copy the whole file again")
    try:
        _checked(model)
    except RefusedError as error:
        advice = r"in a regex, write {1,3}+ as {1,3} and $ as \z; or set this to a preset"
        raise SettingError("split", f"{error}; {advice}: {_PRESETS}") from None
    return Bare(model, warnings=wrong_split(model, merges), has_own_split=True)
