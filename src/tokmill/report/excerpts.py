"""Short texts for the page, cut into tokens so that each one can be seen."""

import re
from typing import NamedTuple

import numpy as np

from tokmill.core.unicode import class_edges, contains
from tokmill.encode.inspection import PASSAGES, token_spans
from tokmill.report.comparison import Compared
from tokmill.report.sample import Sample
from tokmill.split.scripts import main_script

EXCERPT_CHARS = 220
EXCERPTS = 8
MORE = {"Right to left": "طحنَ الطحّانُ 12 كيسًا من القمح، ثم نام! הטחנה (Old Mill) עומדת ליד הנהר."}
CARRIER = "◌"  # a mark has no width of its own, and would sit on the token before it
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Shown(NamedTuple):
    text: str
    ids: list[int]
    is_unknown: bool


def direction(text: str) -> str:
    """A browser would go by the first letter, but such text often starts with a Latin name.

    >>> direction("%s שלום"), direction("the word for it is שם")
    ('rtl', 'ltr')
    """
    letters = len(_RIGHT_TO_LEFT.findall(text))
    return "rtl" if 4 * letters > sum(map(str.isalpha, text)) else "ltr"


def carried(text: str) -> str:
    is_mark = bool(text) and contains(class_edges(r"\p{M}"), np.array(ord(text[0])))
    return CARRIER + text if is_mark else text


def cut(tokenizer: Compared, text: str) -> list[Shown]:
    return [
        Shown(carried(each.text), each.ids, tokenizer.unknown_id in each.ids)
        for each in token_spans(tokenizer.library, text)
    ]


def excerpts(sample: Sample) -> dict[str, str]:
    """Ours, and from the middle of a long document of some sources: one for each script first."""
    found = {}
    for source, batches in sample.by_source.items():
        texts = batches[0].to_text()
        text = next((each for each in texts if len(each) > EXCERPT_CHARS), max(texts, key=len))
        start = text.rfind("\n", 0, max(0, (len(text) - EXCERPT_CHARS) // 2)) + 1
        found[f"From {source}"] = text[start : start + EXCERPT_CHARS]
    if len(found) > EXCERPTS:
        by_script = {main_script([found[title]]): title for title in reversed(found)}
        chosen = sorted(found, key=lambda title: title not in by_script.values())[:EXCERPTS]
        found = {title: found[title] for title in found if title in chosen}
    return PASSAGES | MORE | found
