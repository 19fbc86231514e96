"""Read vocab.json with merges.txt, as GPT-2 has them, and BERT's vocab.txt."""

import json
import re
from collections.abc import Iterable, Mapping

from tokmill.convert.bare import SAVE_IT, BadFileError, Bare, wrong_split
from tokmill.convert.classes import CLASSES
from tokmill.core.records import Json
from tokmill.models.families import UNKNOWN, ByteBpe, WordPiece
from tokmill.models.model import AddedToken, numbered
from tokmill.models.post_processors import bert_template
from tokmill.models.tokenizer import BERT_ROLES, CONFIG
from tokmill.split.rules import BYTE_SYMBOLS, WordRules, byte_level

VOCAB, MERGES, VOCAB_LINES = "vocab.json", "merges.txt", "vocab.txt"
ASSUMED_SPLIT = (
    f"{VOCAB} and {MERGES} do not say how text is cut into words, so tokmill assumes the split "
    f"gpt2; settle that with tokenizer_class in {CONFIG} beside them, such as GPT2Tokenizer, or "
    "with split in a pretrained entry or tokmill.load"
)
_LIKE_A_CONTROL = re.compile(r"<[!-~]+>|\[[!-~]+\]")


def lines_of(text: str) -> list[str]:
    """Not `splitlines`, which also cuts at characters that are tokens."""
    return [line.rstrip(" \t") for line in re.split(r"\r?\n|\r", text.rstrip("\r\n \t"))]


def _specials(tokens: Iterable[str], ids: Mapping[str, int]) -> tuple[AddedToken, ...]:
    found = {ids[text]: text for text in tokens if text in ids}
    return tuple(AddedToken(*each) for each in sorted(found.items()))


def _vocab(text: str) -> dict[str, int]:
    try:
        vocab = {**json.loads(text)}
    except (ValueError, TypeError) as error:
        raise BadFileError(f"{VOCAB} is no JSON object: {error}") from None
    seen = set()
    for token, index in vocab.items():
        if type(index) is not int or not 0 <= index < 2**24 or index in seen:
            raise BadFileError(f"in {VOCAB}, {token[:40]!r} needs a whole number as its own id")
        seen.add(index)
    return vocab


def read_merges(
    vocab_text: str, merges_text: str, config: Json, rules: WordRules | None, is_known: bool
) -> Bare:
    """Without `rules`, text is split as GPT-2 does it, or as its class does if that `is_known`."""
    vocab, merges = _vocab(vocab_text), []
    symbols = sum(each in vocab for each in BYTE_SYMBOLS)
    if "Ġ" not in vocab or "Ġ</w>" in vocab or (symbols < 128 and "▁" in vocab):
        raise BadFileError(f"{VOCAB} is not of a byte-level BPE like GPT-2's", SAVE_IT)
    for number, line in enumerate(lines_of(merges_text), 1):
        if not line or (number == 1 and line.startswith("#version")):
            continue
        if len(pair := line.split(" ")) != 2:
            raise BadFileError(f"{MERGES}:{number}: {line[:40]!r} is not two tokens and a space")
        for token in (each for each in (*pair, "".join(pair)) if each not in vocab):
            problem = f"{MERGES}:{number}: {VOCAB} has no token {token[:40]!r}"
            raise BadFileError(problem, "take both files from the same tokenizer")
        merges.append(pair)
    unmade = sorted(vocab.keys() - {*BYTE_SYMBOLS, *map("".join, merges)}, key=vocab.__getitem__)
    model = ByteBpe(
        rules=rules or CLASSES["GPT2"].build(config, {}).rules,
        added=() if is_known else _specials(filter(_LIKE_A_CONTROL.fullmatch, unmade), vocab),
        decoder=byte_level(),
        vocab=vocab,
        merges=merges,
    )
    doubts = wrong_split(model, merges)
    warnings, assumed = (doubts, []) if rules else ([], [ASSUMED_SPLIT, *doubts])
    lost = [each for each in unmade if not _LIKE_A_CONTROL.fullmatch(each)]
    if len(lost) > max(3, len(vocab) // 100):
        warnings.append(
            f"no merge makes {len(lost):,} tokens of {VOCAB}, such as {lost[-1]!r}, so no text "
            f"becomes them; if {MERGES} is cut short, copy it again"
        )
    return Bare(model, warnings=warnings, has_own_split=bool(rules), assumed=assumed)


def read_vocab_lines(text: str, config: Json, is_known: bool) -> Bare:
    """`is_known` says whether a class, with its own defaults, is going to rebuild it."""
    vocab = numbered(lines_of(text))
    names = [config.get("unk_token"), BERT_ROLES["unk_token"], UNKNOWN]
    if not (unknown := next((x for x in names if isinstance(x, str) and x in vocab), None)):
        advice = f"it needs one token a line; if another is for unknown words, name it in {CONFIG}"
        raise BadFileError(f"{VOCAB_LINES} has no line [UNK]", f"{advice} as unk_token")
    words = [each for each in vocab if not _LIKE_A_CONTROL.fullmatch(each)]
    capitals = [each for each in words if each.isascii() and each != each.lower()]
    warnings = []
    if capitals and "do_lower_case" not in config:
        done = "but its class lowercases text" if is_known else "so text keeps its case"
        warnings.append(
            f"{VOCAB_LINES} has capitals, such as {capitals[0]!r}, {done}; "
            f"settle that with do_lower_case in {CONFIG} beside it"
        )
    parts = CLASSES["Bert"].build(
        {"do_lower_case": not capitals} | config | {"unk_token": unknown}, {}
    )
    cls, sep = BERT_ROLES["cls_token"], BERT_ROLES["sep_token"]
    model = WordPiece(
        rules=parts.rules,
        added=_specials([unknown, *BERT_ROLES.values()], vocab),
        post_processor=bert_template(cls, sep, vocab) if {cls, sep} <= vocab.keys() else None,
        decoder=parts.decoder,
        vocab=vocab,
        **{key: value for key, value in parts.model.items() if key != "type"},
    )
    roles = {role: token for role, token in BERT_ROLES.items() if token in vocab}
    return Bare(model, {} if is_known else roles | {"unk_token": unknown}, warnings)
