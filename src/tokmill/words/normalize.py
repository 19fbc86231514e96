"""Normalise text at the scanner's speed, with the library's exact result.

The normalisers below never look past a cluster: a character and the marks that follow it. So
the scanner cuts text into clusters and runs of plain ASCII; the library normalises each distinct
cluster once, and a table of 128 bytes does the rest.
"""

from functools import cache

import numpy as np

from tokmill.core.arrays import Array, grown, offsets_of
from tokmill.core.kernel import at, kernel
from tokmill.core.spans import Spans
from tokmill.words.pattern import UnsupportedError, parse
from tokmill.words.rules import WordRules
from tokmill.words.scan import scan
from tokmill.words.table import WordTable
from tokmill.words.transducer import Automaton, compile_automaton

BY_CLUSTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer"}
MAX_CLUSTERS = 1_000_000

# What can combine with the character before it, or can vanish and so let its neighbours combine:
# marks, controls, the vowels and finals of Hangul and Kirat Rai, and their compatibility forms.
JOINING = (
    r"[\p{M}\p{C}\x{FFFD}\x{0E33}\x{0EB3}\x{1160}-\x{11FF}\x{3130}-\x{318F}\x{FF9E}-\x{FFDC}"
    r"\x{16D63}-\x{16D6A}&&[^\t\n\r]]"
)
_PLAIN = b"\t\n\r" + bytes(range(32, 127))


@cache
def _clusters() -> Automaton:
    return compile_automaton(parse(rf"(?:[\t\n\r -~](?!{JOINING}))+|[\s\S]{JOINING}*"))


@kernel
def _rewrite(
    data: Array, starts: Array, ends: Array, plain: Array, numbers: Array, text: Array,
    offsets: Array, out: Array, out_offsets: Array,
) -> None:  # fmt: skip
    used = cluster = 0
    for piece in range(len(starts)):
        if at(plain, at(data, at(ends, piece) - 1)):
            for index in range(at(starts, piece), at(ends, piece)):
                out[np.uint64(used)] = at(plain, at(data, index))
                used += 1
        else:
            number, cluster = at(numbers, cluster), cluster + 1
            for index in range(at(offsets, number), at(offsets, number + 1)):
                out[np.uint64(used)] = at(text, index)
                used += 1
        out_offsets[piece + 1] = used


class Normalizer:
    def __init__(self, rules: WordRules) -> None:
        for step in rules.normalizers:
            if step["type"] not in BY_CLUSTER:
                raise UnsupportedError(f"the normaliser {step['type']}")
        self._normalize = rules.library().normalizer.normalize_str
        self._plain = np.zeros(256, np.uint8)  # what a plain byte becomes; 0 for the others
        self._plain[list(_PLAIN)] = list(self._normalize(_PLAIN.decode()).encode())
        self._forget()

    def _forget(self) -> None:
        self._table = WordTable()
        self._text, self._offsets = np.zeros(0, np.uint8), np.zeros(1, np.int64)

    def __call__(self, documents: Spans) -> Spans:
        if self._table.size > MAX_CLUSTERS:
            self._forget()
        pieces, first = scan(_clusters(), documents)
        known = self._table.size
        numbers = self._table.number(pieces.select(self._plain[pieces.data[pieces.ends - 1]] == 0))
        if new := [self._normalize(each).encode() for each in self._table.words(known).to_text()]:
            edges = self._offsets[known] + offsets_of([*map(len, new)])
            self._offsets = grown(self._offsets, known + len(edges))
            self._offsets[known : known + len(edges)] = edges
            self._text = grown(self._text, edges[-1])
            self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(new), np.uint8)
        room = len(documents.data) + (self._offsets[numbers + 1] - self._offsets[numbers]).sum()
        out, offsets = np.empty(room, np.uint8), np.zeros(pieces.size + 1, np.int64)
        _rewrite(*pieces, self._plain, numbers, self._text, self._offsets, out, offsets)
        return Spans.of(out, offsets[first])
