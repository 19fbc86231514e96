"""Logarithms and the like from plain arithmetic, which gives the same bits on every processor.

NumPy's own differ in the last bit from one instruction set to another, and that could break a tie.
"""

import numpy as np

from tokmill.core.arrays import Array

LN2 = 0.6931471805599453


def log(values: Array) -> Array:
    """
    >>> np.allclose(log(x := np.array([1e-9, 0.5, 1, 3, 1e12])), np.log(x), rtol=0, atol=1e-10)
    True
    """
    fractions, powers = np.frexp(values)
    ratio = (fractions - 1) / (fractions + 1)
    square, series = ratio * ratio, np.zeros_like(ratio)
    for odd in range(21, 0, -2):
        series = series * square + 1 / odd
    result: Array = 2 * ratio * series + powers * LN2
    return result


def exp_digamma(values: Array) -> Array:
    """Within 1%, from a half on. It is about a half less than a large value, and so favours those.

    >>> exp_digamma(np.array([0.5, 1, 10])).round(2).tolist()
    [0.14, 0.56, 9.5]
    """
    later = values + 0.5  # digamma(x) = digamma(x + 1) - 1 / x
    step, series = 1 / values, np.ones_like(values)
    for term in range(8, 0, -1):
        series = 1 + series * step / term
    result: Array = (later + 1 / (24 * later)) / series
    return result


def highest(values: Array, count: int) -> Array:
    """The places of the highest values, in order. Of equal ones the first count.

    >>> highest(np.array([1, 5, 3, 3, 9]), 3).tolist()
    [1, 2, 4]
    """
    if count >= len(values) or count <= 0:
        return np.arange(len(values) if count > 0 else 0)
    least = np.partition(values, -count)[-count]
    above, level = values > least, values == least
    return np.flatnonzero(above | level & (np.cumsum(level) <= count - np.count_nonzero(above)))
