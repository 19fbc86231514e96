"""Seeded random numbers that no version of NumPy can change."""

import numpy as np

from tokmill.core.arrays import Array


def _scramble(values: Array) -> Array:
    """SplitMix64's finaliser. It is one-to-one, so no two documents tie."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values


def random_keys(numbers: Array, seed: int) -> Array:
    start = _scramble(np.array([seed + 1], np.uint64))
    return _scramble(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + start)
