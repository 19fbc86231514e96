"""Parse the part of Oniguruma's syntax that a DFA can run exactly.

A class such as `[^\\s\\p{L}]` is never taken apart: we find where it ends, and ask the library
what it holds. Whatever else we are not sure of raises UnsupportedError, and runs in the library.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from tokmill.core.unicode import class_edges, contains, pre_tokenizer_edges

MAX_NESTING = 50


class UnsupportedError(Exception):
    """Something that only the library can run. The message names it."""


@dataclass(frozen=True)
class Char:
    edges: tuple[int, ...]  # it holds the code points from edge 0 to edge 1, 2 to 3, and so on
    folded: str = ""  # for a literal under (?i): its case-folded form


@dataclass(frozen=True)
class Ahead:
    char: Char
    negated: bool


@dataclass(frozen=True)
class Chain:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Node", ...]  # the first that matches wins


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


Node = Char | Ahead | Chain | Choice | Repeat

_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "a": "\a", "e": "\x1b"}
_CODE = r"\\x\{([0-9a-fA-F]{1,8})\}|\\u([0-9a-fA-F]{4})|\\x([0-7][0-9a-fA-F])"
_CLASS = r"\\[dDsSwWhH]|\\[pP]\{[^}]*\}|\."


def literal(text: str) -> Node:
    return Chain(tuple(Char((ord(each), ord(each) + 1)) for each in text))


def of_pattern(pattern: dict[str, str]) -> Node:
    """From the form that tokenizer.json has."""
    return parse(pattern["Regex"]) if "Regex" in pattern else literal(pattern["String"])


def one_of(points: Iterable[int], *, negated: bool = False) -> Char:
    """
    >>> one_of([5, 3, 4, 9]).edges, one_of([0], negated=True).edges
    ((3, 6, 9, 10), (1,))
    """
    starts = set(points)
    edges = starts ^ {point + 1 for point in starts} ^ ({0} if negated else set())
    return Char(tuple(sorted(edges)))


def library_class(name: str, *effects: str, negated: bool = False) -> Char:
    """The characters on which a pre-tokenizer of the library has any of the effects."""
    every = [pre_tokenizer_edges(name, effect) for effect in effects]
    points = np.array(sorted({0, *np.concatenate(every).tolist()}))
    inside = np.any([contains(edges, points) for edges in every], axis=0) != negated
    return Char(tuple(points[np.diff(inside, prepend=False)].tolist()))


def char_class(pattern: str) -> Char:
    try:
        return Char(tuple(class_edges(pattern).tolist()))
    except Exception as error:  # the library raises nothing more exact
        if type(error) is not Exception:
            raise
        raise UnsupportedError(f"the class {pattern}") from None


def shortest(node: Node) -> int:
    """The fewest characters in a match."""
    match node:
        case Char():
            return 1
        case Ahead():
            return 0
        case Chain(parts):
            return sum(map(shortest, parts))
        case Choice(options):
            return min(map(shortest, options))
        case Repeat(body, least):
            return least * shortest(body)


@cache
def long_folds() -> dict[int, str]:
    """Characters such as ß, which match several under (?i). All lie in the first plane."""
    points = [*range(0x600), *range(0x1E00, 0x2000), *range(0xFB00, 0xFB18)]
    return {point: chr(point).casefold() for point in points if len(chr(point).casefold()) > 1}


def parse(pattern: str) -> Node:
    parser = _Parser(pattern)
    node = parser.choice(False, 0)
    if parser.at < len(pattern):
        raise UnsupportedError("an unmatched parenthesis")
    return node


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.at = pattern, 0

    def take(self, regex: str) -> re.Match[str] | None:
        if found := re.compile(regex, re.DOTALL).match(self.pattern, self.at):
            self.at = found.end()
        return found

    def choice(self, fold: bool, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise UnsupportedError("groups nested so deeply")
        options = [self.chain(fold, depth)]
        while self.take(r"\|"):
            options.append(self.chain(fold, depth))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def chain(self, fold: bool, depth: int) -> Node:
        parts = []
        while self.pattern[self.at : self.at + 1] not in ("", "|", ")"):
            if flag := self.take(r"\(\?(-?)i\)"):  # covers the rest of its group, options too
                parts.append(self.choice(not flag[1], depth + 1))
            else:
                parts.append(self.repeats(self.atom(fold, depth)))
        return parts[0] if len(parts) == 1 else Chain(tuple(parts))

    def repeats(self, node: Node) -> Node:
        while True:
            if found := self.take(r"([?*+])([?+]?)"):
                least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}[found[1]]
                mode = found[2]
            elif found := self.take(r"\{([0-9]+)\}"):  # a ? or + after it is a repeat of its own
                least, most, mode = int(found[1]), int(found[1]), ""
            elif found := self.take(r"\{(?!,\})([0-9]*),([0-9]*)\}(\??)"):
                least, most, mode = (
                    int(found[1] or 0),
                    int(found[2]) if found[2] else None,
                    found[3],
                )
            else:
                return node
            node = _repeat(node, least, most, mode)

    def atom(self, fold: bool, depth: int) -> Node:
        if found := self.take(r"\(\?([=!])|\(\?(-?i):|\(\?:|\(\?<[A-Za-z_]\w*>|\((?![?*])"):
            node = self.choice(found[2] == "i" if found[2] else fold, depth + 1)
            if not self.take(r"\)"):
                raise UnsupportedError("an unmatched parenthesis")
            return _ahead(node, found[1] == "!") if found[1] else node
        if found := self.take(r"\$|\\z"):
            return Ahead(char_class(r"[^\n]" if found[0] == "$" else r"[\s\S]"), True)
        if self.pattern[self.at] == "[":
            return _class(self.brackets(), fold)
        if found := self.take(_CLASS):
            return _class(found[0], fold)
        if found := self.take(_CODE):
            point = int(found[found.lastindex or 0], 16)
        elif found := self.take(r"\\([nrtfvae])"):
            point = ord(_LETTERS[found[1]])
        elif found := self.take(r"\\([^0-9A-Za-z])|([^\\(^?*+])"):
            point = ord(found[1] or found[2])
        else:
            construct = self.take(r"\(\?<?.?|\\?.")
            raise UnsupportedError(construct[0] if construct else "this pattern")
        if point > 0x10FFFF or 0xD800 <= point < 0xE000:
            raise UnsupportedError("a code point that is no character")
        if not fold or (point < 128 and not chr(point).isalpha()):
            return Char((point, point + 1))
        return Char(_class(f"\\x{{{point:x}}}", fold).edges, chr(point).casefold())

    def brackets(self) -> str:
        start, depth = self.at, 0
        while True:
            if self.take(r"\[\^?\]?"):
                depth += 1
            elif self.take(r"\]"):
                if not (depth := depth - 1):
                    return self.pattern[start : self.at]
            elif not self.take(rf"{_CODE}|{_CLASS}|\\[nrtfvaeb]|\\[^0-9A-Za-z]|[^\\]"):
                raise UnsupportedError(f"the class at {self.pattern[start:][:20]}")


def _class(pattern: str, fold: bool) -> Char:
    char = char_class(pattern)
    if not fold or pattern in (".", r"\s", r"\S", r"\d", r"\D"):
        return char
    if contains(np.array(char.edges), np.array([*long_folds()])).any():
        raise UnsupportedError(f"{pattern} under (?i), where one character can match several")
    return char_class(f"(?i:{pattern})")


def _ahead(node: Node, negated: bool) -> Node:
    match node:
        case Char():
            return Ahead(node, negated)
        case Ahead(char, inner):
            return Ahead(char, inner != negated)
        case Choice(options):
            return (Chain if negated else Choice)(tuple(_ahead(each, negated) for each in options))
    raise UnsupportedError("a lookahead of more than one character")


def _repeat(body: Node, least: int, most: int | None, mode: str) -> Node:
    if most is not None and most < least:
        raise UnsupportedError("a repeat with its bounds reversed")
    if not shortest(body) and (most != 1 or isinstance(body, Ahead | Repeat)):
        raise UnsupportedError("a repeat of something that can be empty")
    if isinstance(body, Repeat) and (body.lazy or mode):  # the library rewrites these
        raise UnsupportedError("a lazy or possessive repeat of a repeat")
    if mode != "+":
        return Repeat(body, least, most, lazy=mode == "?")
    if not isinstance(body, Char):
        raise UnsupportedError("a possessive repeat of a group")
    stop = Ahead(body, True)  # never giving a character back is the same as leaving none behind
    return Choice((body, stop)) if most == 1 else Chain((Repeat(body, least, None), stop))
