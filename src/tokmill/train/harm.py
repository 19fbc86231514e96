"""What an extension does to text that it was not meant for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tokmill.core.machine import library_only
from tokmill.core.spans import Texts
from tokmill.encode.encoder import Encoder
from tokmill.models.model import Model
from tokmill.words.pattern import Repeat, char_class
from tokmill.words.scan import scan
from tokmill.words.scripts import class_of
from tokmill.words.transducer import compile_automaton


class Harm(NamedTuple):
    documents: int
    others: int  # with none of the scripts
    changed: int  # of those


def harm(base: Model, extended: Model, batches: Iterable[Texts], scripts: Sequence[str]) -> Harm:
    """With no `scripts`, every document counts as another."""
    runs = Repeat(char_class(class_of(scripts) if scripts else r"[^\s\S]"), 1, None)
    automaton, encoders = compile_automaton(runs, keep_gaps=False), list[Encoder]()
    documents = others = changed = 0
    for texts in batches:
        without = texts.select(np.diff(scan(automaton, texts).first) == 0)
        documents, others = documents + texts.size, others + without.size
        if without.size:
            encoders = encoders or [Encoder(each, slow=library_only()) for each in (base, extended)]
            old, new = (each.encode(without).documents.to_lists() for each in encoders)
            changed += sum(one != other for one, other in zip(old, new, strict=True))
    return Harm(documents, others, changed)
