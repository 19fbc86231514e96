"""Cut text that a tokenizer takes whole, where that changes no id, so that words can be cached.

Llama 2 and its kin have no split. But no token of theirs runs from a word on into the marks that
stand for the spaces after it, so a text can be cut before each run of marks.
"""

import re
from functools import partial

from tokmill.models.bpe import Bpe
from tokmill.models.model import Model
from tokmill.models.unigram import Unigram
from tokmill.words.pattern import Chain, Choice, Repeat, one_of
from tokmill.words.rules import MARK
from tokmill.words.scan import scan
from tokmill.words.splitter import Splitter
from tokmill.words.transducer import compile_automaton


def free_cuts(model: Model) -> Splitter | None:
    rules = model.rules
    is_cut = any(step.get("split") for step in rules.splits)
    if is_cut or rules.is_byte_level or not rules.marks_spaces or MARK not in model.own_ids:
        return None
    if isinstance(model, Bpe):
        if model.ignore_merges:
            return None
    elif not (isinstance(model, Unigram) and model.adds_up_exactly):
        return None  # the scores of the text before a word would round its own
    inner = (text for text in model.own_ids if MARK in text.lstrip(MARK))
    joined = {ord(each) for text in inner for each in re.findall(f"([^{MARK}]){MARK}", text)}
    if any(f">{MARK}" in text and "<0x" in text for text in model.own_ids):
        return None  # a merge joins a byte's token to the mark
    mark, other = (one_of([ord(MARK)], negated=each) for each in (False, True))
    marks = Repeat(mark, 1, None)
    rest = Repeat(Choice((Chain((one_of(joined), marks)), other)), 1, None)
    word = Choice((Chain((Repeat(mark, 0, None), rest)), marks))
    return partial(scan, compile_automaton(word))
