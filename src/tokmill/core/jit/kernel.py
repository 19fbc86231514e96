"""What the Numba kernels share: the decorators, and a few machine operations.

Kernels allocate nothing: NumPy does that outside, which spares them reference counting. With
NUMBA_BOUNDSCHECK=1, an index outside an array raises IndexError.

loader.py runs a kernel, and calls compiler.py if its code is not on disk yet.
"""

from collections.abc import Callable
from functools import partial, wraps
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tokmill.core.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])

VECTOR = 32
_LAYOUT = 0x503  # of an array's flags: contiguous in either order, aligned, writeable

# For one integer type everywhere, so that each helper is compiled once.
wide = cast(Callable[[Any], int], np.int64)


def _types(arguments: tuple[Any, ...]) -> tuple[object, ...]:
    return tuple(
        [
            (each.dtype, each.ndim, each.flags.num & _LAYOUT)
            if isinstance(each, np.ndarray)
            else type(each)
            for each in arguments
        ]
    )


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    loaded: dict[object, Any] = {}

    def code_for(*arguments: Any) -> Any:
        if (found := loaded.get(types := _types(arguments))) is None:
            from tokmill.core.jit.loader import load

            found = load(function, arguments, types, loaded)
        return found

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return code_for(*arguments)(*arguments)

    vars(call)["code_for"] = code_for
    return cast(F, call)


def bound(compiled: Callable[..., Any], *arguments: Any, numbers: int = 1) -> Callable[..., Any]:
    """A kernel with all its arguments but so many last ones, ints. Calling it checks no types."""
    return partial(vars(compiled)["code_for"](*arguments, *[0] * numbers), *arguments)


def helper(function: F) -> F:
    """Compile into the kernels that call it."""
    vars(function)["is_helper"] = True
    return function


def is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and "is_helper" in vars(value)


def globals_used(function: Callable[..., Any]) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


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


@helper
def character(data: Array, index: int) -> tuple[int, int]:
    """The code point at an index, and the index of the next."""
    lead = at(data, index)
    if lead < 0x80:
        return lead, index + 1
    point = at(data, index + 1) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | point, index + 2
    point = point << 6 | at(data, index + 2) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | point, index + 3
    return (lead & 0x07) << 18 | point << 6 | at(data, index + 3) & 0x3F, index + 4
