"""Which of a network's rows each token of another tokenizer starts from.

Tokens are matched by their bytes and never by their ids, so it does not matter how one tokenizer
came from the other, or whether it did. A token that the network knows keeps its row. Any other
gets the mean of the rows of its *pieces*: the tokens that the old tokenizer cuts it into.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tokmill.models.families import Bpe, fallback_ids
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.rules import MARK, sequence, spell, unspell


class Matching(NamedTuple):
    """Both are by new id."""

    copied: dict[int, int]  # the old id
    made: dict[int, list[int]]  # the pieces; none if the old tokenizer cannot spell it


def _contents(model: Model) -> dict[str, bytes]:
    """The bytes of each token but the added ones. `▁a`, `Ġa` and WordPiece's `a` are all ` a`."""
    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    is_byte_level, marks_spaces = model.rules.is_byte_level, model.rules.marks_spaces
    single = {index: bytes([byte]) for byte, index in enumerate(fallback_ids(model)) if index >= 0}

    def content(token: str) -> bytes:
        text = token.removeprefix(prefix).removesuffix(suffix) or token
        before = b" " if prefix and not token.startswith(prefix) and text[:1].isalnum() else b""
        after = b" " if suffix and token.endswith(suffix) else b""
        text = text.replace(MARK, " ") if marks_spaces else text
        return before + (unspell(text) if is_byte_level else text.encode()) + after

    added = {each.content for each in model.added}
    return {
        token: single.get(index) or content(token)
        for token, index in model.own_ids.items()
        if token not in added
    }


def _longest_first(content: bytes, known: dict[bytes, int]) -> list[int]:
    """As WordPiece cuts a word, but a byte that starts no token is passed over.

    >>> _longest_first(b" mills?", {b" m": 0, b" mill": 1, b"s": 2})
    [1, 2]
    """
    pieces = []
    while content:
        end = next((n for n in range(len(content), 1, -1) if content[:n] in known), 1)
        pieces += [known[content[:end]]] if content[:end] in known else []
        content = content[end:]
    return pieces


def _cutter(old: Model, known: dict[bytes, int]) -> Callable[[bytes], list[int]]:
    """Cuts part of a word: so nothing is put before it, and it may hold half a character."""
    steps = [each for each in old.rules.normalizers if each["type"] not in ("Prepend", "Strip")]
    old = replace(old, rules=old.rules._replace(normalizer=sequence(steps, "normalizers")))
    library = (replace(old, dropout=None) if isinstance(old, Bpe) else old).library()
    model, normalizer = library.model, library.normalizer
    is_byte_level, marks_spaces = old.rules.is_byte_level, old.rules.marks_spaces
    by_lookup = old.is_marked if isinstance(old, Bpe) else old.family != "Unigram"

    def cut(content: bytes) -> list[int]:
        # Whole characters and stray bytes, in turn
        runs = re.split("([\udc80-\udcff]+)", content.decode(errors="surrogateescape"))
        runs[::2] = map(normalizer.normalize_str if normalizer else str, runs[::2])
        parts = [each.encode(errors="surrogateescape") for each in runs]
        if by_lookup:
            return _longest_first(b"".join(parts).replace(MARK.encode(), b" "), known)
        if is_byte_level:
            return [each.id for each in model.tokenize(spell(b"".join(parts)))]
        pieces = []
        for number, (text, part) in enumerate(zip(runs, parts, strict=True)):
            if number % 2:
                pieces += _longest_first(part, known)
            elif text:
                text = text.replace(" ", MARK) if marks_spaces else text
                pieces += [each.id for each in model.tokenize(text)]
        return pieces

    return cut


def match(old: Tokenizer, new: Tokenizer, rows: int) -> Matching:
    """The network has `rows` rows, which may be too few for the old tokenizer's last tokens."""
    ids = {token: index for token, index in old.model.ids.items() if index < rows}
    theirs, ours = _contents(old.model), _contents(new.model)
    # Of two tokens with the same bytes, `A` is the one that text becomes, and not `<0x41>`.
    in_turn = sorted(theirs.keys() & ids.keys(), key=lambda token: (-len(token), token))
    known = {x.content.encode(): x.id for x in old.model.added if not x.special and x.id < rows}
    known |= {theirs[token]: ids[token] for token in in_turn}
    renamed = {
        token: ids[before]
        for role, token in reversed(new.config.roles.items())
        if (before := old.config.roles.get(role, "")) in ids and before not in new.model.ids
    }
    cut = whole = None  # slow to make, and a trimmed tokenizer needs neither
    found = Matching({}, {})
    for token, index in new.model.ids.items():
        content = ours.get(token, token.encode())
        if token in ids and (token not in ours or theirs.get(token, content) == content):
            found.copied[index] = ids[token]
        elif content in known:
            found.copied[index] = known[content]
        elif token in renamed:
            found.copied[index] = renamed[token]
        else:
            if token in ours:
                cut = cut or _cutter(old.model, known)
                pieces = cut(content)
            else:  # an added token is a text of its own
                whole = whole or old.model.library()
                pieces = whole.encode(token, add_special_tokens=False).ids
            found.made[index] = [i for i in pieces if i != old.model.unknown_id and i < rows]
    found.made.update({index: [] for index in {*range(new.model.size)} - {*new.model.ids.values()}})
    return found
