"""A tokenizer's normalisers as our own steps, with the library's exact result."""

from collections.abc import Callable
from itertools import groupby

from tokmill.core.records import Json
from tokmill.core.spans import Spans
from tokmill.words.clusters import ClusterNormalizer
from tokmill.words.pattern import Repeat, UnsupportedError, library_class, of_pattern, shortest
from tokmill.words.replace import ALWAYS, MAX_MARK, NEVER, Marker, replace, without_edges
from tokmill.words.rules import WordRules
from tokmill.words.scan import scan
from tokmill.words.transducer import compile_automaton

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
            space = library_class("WhitespaceSplit", "drops")
            runs = compile_automaton(Repeat(space, 1, None), keep_gaps=False)
            return lambda texts: without_edges(texts, scan(runs, texts), left=left, right=right)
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
