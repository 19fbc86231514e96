"""What the Numba kernels share: the decorators, and a few machine operations.

Kernels allocate nothing: NumPy does that outside, which spares them reference counting. With
NUMBA_BOUNDSCHECK=1, an index outside an array raises IndexError.

Numba takes 0.25 s to import, so compiler.py is loaded only when a kernel is first called.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tokmill.core.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])

VECTOR = 32

# For one integer type everywhere, so that each helper is compiled once.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compiled = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            from tokmill.core.compiler import compile_kernel

            compiled = compile_kernel(function)
        return compiled(*arguments)

    return cast(F, call)


def helper(function: F) -> F:
    """Compile into the kernels that call it."""
    vars(function)["is_helper"] = True
    return function


class Operation(NamedTuple):
    """Stands for an instruction or a few, which compiler.py writes."""

    name: str


def _operation(name: str) -> Any:
    return Operation(name)


at: Callable[[Array, int], int] = _operation("at")
"""`array[index]` as an int64, for an index that is known not to be negative."""

load8: Callable[[Array, int], int] = _operation("load8")
"""The eight bytes from `array[index]` on, as a little-endian int64."""

store8: Callable[[Array, int, int], None] = _operation("store8")
"""Write an int64 over the eight bytes from `array[index]` on."""

flag_bits: Callable[[Array, int, int], int] = _operation("flag_bits")
"""Bit `i` says whether `array[index + i]` has a flag, which lies in its lowest byte."""

least: Callable[[Array, int], int] = _operation("least")
"""The smallest of the VECTOR int32s from `array[index]` on."""

prefetch: Callable[[Array, int], None] = _operation("prefetch")
"""Ask for `array[index]` to be brought into the cache."""

trailing_zeros: Callable[[int], int] = _operation("trailing_zeros")
"""The place of the lowest bit that is set. One must be."""

shift_right: Callable[[int, int], int] = _operation("shift_right")
"""`value >> bits`, filling with zeros."""


@helper
def mix(value: int) -> int:
    """Spread a number's bits over all 64, for a hash table."""
    value = (value ^ shift_right(value, 32)) * 0x2545F4914F6CDD1D
    return value ^ shift_right(value, 29)
