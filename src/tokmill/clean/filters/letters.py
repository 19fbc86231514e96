"""Drop documents that are mostly digits and signs."""

import numpy as np

from tokmill.clean.filters.filter import Check, Drop, Filter, beyond
from tokmill.core.settings import Settings, Share
from tokmill.core.unicode import members
from tokmill.documents.documents import Document


class Letters(Settings):
    min_letter_ratio: Share | None = None
    """Drop documents in which letters and marks are a smaller share of all but the spaces."""


def _letter_ratio(text: str) -> float:
    """Marks count as letters: they are the vowels of Hindi and Thai."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    visible = len(points) - int(np.count_nonzero(members(r"\s")[points]))
    return float(np.count_nonzero(members(r"[\p{L}\p{M}]")[points]) / max(1, visible))


def _make(settings: Letters) -> Check | None:
    if not (least := settings.min_letter_ratio):
        return None

    def check(document: Document) -> Drop | None:
        if (share := _letter_ratio(document.text)) < least:
            return Drop("few_letters", beyond("share of letters", share, least))
        return None

    return check


FILTER = Filter(Letters, {"few_letters": "Too small a share of it is letters."}, _make)
