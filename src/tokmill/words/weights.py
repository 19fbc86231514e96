"""How much each source counts. Counts stay whole numbers, so fractions multiply them all."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tokmill.core.errors import SettingError
from tokmill.words.counts import Volume

FINEST = 1000  # a weight is a whole number of so many parts
MAX_WEIGHT = 1_000_000
MAX_TOTAL = 2**62  # of weighted bytes; no pair can occur more often


class Weights(NamedTuple):
    by_label: dict[str, int]
    scale: int  # what one occurrence adds to a count, at a weight of 1


def weigh(volumes: Mapping[str, Volume], given: Mapping[str, float], temperature: float) -> Weights:
    """With a temperature, the largest source keeps its weight, and the others gain.

    >>> weigh({"en": Volume(bytes=800), "de": Volume(bytes=100)}, {"en": 0.5}, 3)
    Weights(by_label={'en': 1, 'de': 8}, scale=2)
    """
    largest = max((each.bytes for each in volumes.values()), default=0)
    parts = {}
    for label, volume in volumes.items():
        gain = (largest / volume.bytes) ** (1 - 1 / temperature) if volume.bytes else 1
        parts[label] = max(1, round(FINEST * given.get(label, 1) * gain))
    common = math.gcd(FINEST, *parts.values())
    weights = Weights({label: each // common for label, each in parts.items()}, FINEST // common)
    if sum(weights.by_label[label] * each.bytes for label, each in volumes.items()) > MAX_TOTAL:
        raise SettingError("weights", "the counts would not fit 64 bits; make them all smaller")
    return weights
