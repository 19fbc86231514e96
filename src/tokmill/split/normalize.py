"""A tokenizer's normalisers as our own steps, with the library's exact result.

NFC and its like never look past a cluster: a character and the marks that follow it. So
the scanner cuts text into clusters and runs of plain ASCII; the library normalises each distinct
cluster once, and a table of 128 bytes does the rest.
"""

from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np

from tokmill.core.arrays import Array, grown, offsets_of
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.records import Json
from tokmill.core.spans import Spans
from tokmill.split.pattern import UnsupportedError, of_pattern, parse, shortest
from tokmill.split.replace import ALWAYS, MAX_MARK, NEVER, Marker, replace, stripped
from tokmill.split.rules import WordRules, sequence
from tokmill.split.scan import scan
from tokmill.split.table import WordTable
from tokmill.split.transducer import Automaton, compile_automaton

MAX_CLUSTERS = 1_000_000

# What can combine with the character before it, or can vanish and so let its neighbours combine:
# marks, controls, the vowels and finals of Hangul and Kirat Rai, and their compatibility forms.
JOINING = (
    r"[\p{M}\p{C}\x{FFFD}\x{0E33}\x{0EB3}\x{1160}-\x{11FF}\x{3130}-\x{318F}\x{FF9E}-\x{FFDC}"
    r"\x{16D63}-\x{16D6A}&&[^\t\n\r]]"
)
_PLAIN = b"\t\n\r" + bytes(range(32, 127))
# SentencePiece's normaliser works on graphemes. So a cluster also takes skin tones, and whatever
# follows a joining character, a CR, a leading Hangul consonant or a sign that Unicode prepends.
_EXTENDS = rf"[{JOINING}\x{{1F3FB}}-\x{{1F3FF}}]"
_GOES_ON = (
    rf"[{JOINING}\r"
    r"\x{0D4E}\x{1100}-\x{115F}\x{A960}-\x{A97F}\x{111C2}\x{111C3}\x{113D1}\x{1193F}\x{11941}"
    r"\x{11A3A}\x{11A84}-\x{11A89}\x{11D46}\x{11F02}]"
)


@cache
def _clusters(graphemes: bool) -> Automaton:
    regex = rf"(?:[\t\n\r -~](?!{JOINING}))+|[\s\S]{JOINING}*"
    if graphemes:
        unit = rf"{_GOES_ON}*[\s\S]"
        regex = rf"(?:[\t\n -~](?!{_EXTENDS}))+|{unit}(?:(?={_EXTENDS}){unit})*"
    return compile_automaton(parse(regex))


@kernel
def _rewrite(
    data: Array, starts: Array, ends: Array, plain: Array, is_run: Array, numbers: Array,
    text: Array, offsets: Array, out: Array, out_offsets: Array,
) -> None:  # fmt: skip
    used = cluster = 0
    for piece in range(len(starts)):
        if is_run[piece]:
            for index in range(at(starts, piece), at(ends, piece)):
                out[np.uint64(used)] = at(plain, at(data, index))
                used += 1
        else:
            number, cluster = at(numbers, cluster), cluster + 1
            for index in range(at(offsets, number), at(offsets, number + 1)):
                out[np.uint64(used)] = at(text, index)
                used += 1
        out_offsets[piece + 1] = used


class ClusterNormalizer:
    def __init__(self, steps: list[Json], *, graphemes: bool) -> None:
        library = WordRules(sequence(steps, "normalizers"), None).library()
        self._normalize, self._automaton = library.normalizer.normalize_str, _clusters(graphemes)
        self._plain = np.zeros(256, np.uint8)  # what a plain byte becomes; 0 for the others
        for byte in _PLAIN.replace(b"\r", b"") if graphemes else _PLAIN:
            if len(result := self._normalize(chr(byte)).encode()) != 1 or result == b"\0":
                raise UnsupportedError(f"a normaliser that rewrites {chr(byte)!r}")
            self._plain[byte] = result[0]
        self._forget()

    def _forget(self) -> None:
        self._table = WordTable()
        self._text, self._offsets = np.zeros(0, np.uint8), np.zeros(1, np.int64)

    def __call__(self, documents: Spans) -> Spans:
        if self._table.size > MAX_CLUSTERS:
            self._forget()
        pieces, first = scan(self._automaton, documents)
        known = self._table.size
        seconds = np.minimum(pieces.starts + 1, pieces.ends - 1)  # a cluster's is never plain
        is_run = (self._plain[pieces.data[pieces.starts]] > 0) & (
            self._plain[pieces.data[seconds]] > 0
        )
        numbers = self._table.number(pieces.select(~is_run))
        if new := [self._normalize(each).encode() for each in self._table.words(known).to_text()]:
            edges = self._offsets[known] + offsets_of([*map(len, new)])
            self._offsets = grown(self._offsets, known + len(edges))
            self._offsets[known : known + len(edges)] = edges
            self._text = grown(self._text, edges[-1])
            self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(new), np.uint8)
        room = len(documents.data) + (self._offsets[numbers + 1] - self._offsets[numbers]).sum()
        out, offsets = np.empty(room, np.uint8), np.zeros(pieces.size + 1, np.int64)
        _rewrite(*pieces, self._plain, is_run, numbers, self._text, self._offsets, out, offsets)
        return Spans.of(out, offsets[first])


BY_CLUSTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer"}

Step = Callable[[Spans], Spans]  # as many texts come out as went in


def _step(step: Json) -> Step:
    match step:
        case {"type": "Precompiled"}:
            return ClusterNormalizer([step], graphemes=True)
        case {"type": "Prepend", "prepend": mark}:
            return Marker(mark, for_spaces=False, before=ALWAYS)
        case {"type": "Replace", "pattern": {"String": " "}, "content": mark} if (
            0 < len(mark.encode()) <= MAX_MARK
        ):
            return Marker(mark, for_spaces=True, before=NEVER)
        case {"type": "Replace", "pattern": pattern, "content": content}:
            if not shortest(node := of_pattern(pattern)):
                raise UnsupportedError("a replacement of something that can be empty")
            matches = compile_automaton(node, keep_gaps=False)
            return lambda texts: replace(texts, scan(matches, texts), content.encode())
        case {"type": "Strip", "strip_left": left, "strip_right": right}:
            return lambda texts: stripped(texts, left, right)
    raise UnsupportedError(f"the normaliser {step['type']}")


class Normalizer:
    """Not to be shared between threads."""

    def __init__(self, rules: WordRules) -> None:
        """Raises UnsupportedError for a normaliser that only the library can run."""
        self._steps: list[Step] = []
        for by_cluster, steps in groupby(
            rules.normalizers, lambda step: step["type"] in BY_CLUSTER
        ):
            if by_cluster:
                self._steps.append(ClusterNormalizer([*steps], graphemes=False))
            else:
                self._steps += map(_step, steps)

    def __call__(self, texts: Spans) -> Spans:
        for step in self._steps:
            texts = step(texts)
        return texts
