"""What the Numba kernels share: the decorators, and a few machine operations.

Kernels allocate nothing: NumPy does that outside, which spares them reference counting. A kernel
calls only helpers from its own file or from this one. Numba's disk cache watches the kernel's own
file, and the cache folder is named after this file's hash, so compiled code is never stale.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from tokmill.core.arrays import Array
from tokmill.core.files import file_hash
from tokmill.core.machine import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

VECTOR = 32

_CACHE = f"kernels-{file_hash(Path(__file__))[:12]}"
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, but that it loads a kernel without first importing the whole compiler.

    That takes 0.2 s, and only code that allocates needs it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder(_CACHE))
    try:
        compiled = numba.njit(**_OPTIONS)(function)
        compiled._cache = _Cache(function)
        return cast(F, compiled)
    finally:
        numba.config.CACHE_DIR = before


def helper(function: F) -> F:
    """Compile into the kernels that call it."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def _operation(signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    def two(context: Any, first: Any, second: Any) -> Any:
        return signature(first, second), emit

    return intrinsic(two)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where `array[index]` starts, without NumPy's rule for negative indices."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    rest = [context.get_constant(types.intp, 0)] * (kind.ndim - 1)
    return cgutils.get_item_pointer(context, builder, kind, array, [index, *rest])


def _emit_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = builder.load(_address(context, builder, signature, arguments))
    return context.cast(builder, value, signature.args[0].dtype, types.int64)


def _emit_load8(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments)
    word = ir.IntType(64)
    return builder.load(builder.bitcast(address, word.as_pointer()), align=1, typ=word)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
    number = ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [address, number(0), number(3), number(1)])
    return context.get_dummy_value()


def _emit_least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    number = ir.IntType(32)
    vector = ir.VectorType(number, VECTOR)
    address = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
    name = f"llvm.vector.reduce.smin.v{VECTOR}i32"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(number, [vector]), name
    )
    return builder.sext(
        builder.call(function, [builder.load(address, align=4, typ=vector)]), ir.IntType(64)
    )


def _emit_shift(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.lshr(*arguments)


at: Callable[[Array, int], int] = _operation(types.int64, _emit_at)
"""`array[index]` as an int64, for an index that is known not to be negative."""

load8: Callable[[Array, int], int] = _operation(types.int64, _emit_load8)
"""The eight bytes from `array[index]` on, as a little-endian int64."""

least: Callable[[Array, int], int] = _operation(types.int64, _emit_least)
"""The smallest of the VECTOR int32s from `array[index]` on."""

prefetch: Callable[[Array, int], None] = _operation(types.void, _emit_prefetch)
"""Ask for `array[index]` to be brought into the cache."""

shift_right: Callable[[int, int], int] = _operation(
    lambda value, bits: types.int64(types.int64, types.int64), _emit_shift
)
"""`value >> bits`, filling with zeros."""


@helper
def mix(value: int) -> int:
    """Spread a number's bits over all 64, for a hash table."""
    value = (value ^ shift_right(value, 32)) * 0x2545F4914F6CDD1D
    return value ^ shift_right(value, 29)
