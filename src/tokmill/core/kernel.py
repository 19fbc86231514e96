"""What the Numba kernels share: the decorators, and a few machine operations.

Kernels allocate nothing: NumPy does that outside, which spares them reference counting. Compiled
code is stale when its file changes, or a helper or a number that the file imports.
With NUMBA_BOUNDSCHECK=1, an index outside an array raises IndexError.
"""

import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import intrinsic, is_jitted

from tokmill.core.arrays import Array
from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.files import digest, file_hash

F = TypeVar("F", bound=Callable[..., Any])

VECTOR = 32

wide: Any = np.int64  # for one integer type everywhere, so that each helper is compiled once

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


def _sources(function: Callable[..., Any]) -> list[object]:
    """What Numba bakes into a function: its file, and that file's helpers and whole numbers."""
    found: list[object] = [_hash_of(inspect.getfile(function)), _hash_of(__file__)]
    for value in function.__globals__.values():
        if isinstance(value, int):
            found.append(value)
        elif is_jitted(value) and value.py_func.__globals__ is not function.__globals__:
            found += _sources(value.py_func)
    return found


@cache
def _hash_of(file: str) -> str:
    return file_hash(Path(file))


class _Cache(NullCache):  # type: ignore[misc]
    """One checked file for each compiled form of a kernel, named after all that shapes it.

    Numba's own cache has an index that two kinds of CPU can mix up, and it imports the whole
    compiler before it loads a kernel. That takes 0.2 s, and only code that allocates needs it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self.sources = _sources(function)

    def _path(self, signature: Any, context: Any) -> Path:
        tools = sys.implementation.cache_tag, numba.__version__, bool(numba.config.BOUNDSCHECK)
        processor = context.codegen().magic_tuple()
        key = digest(self.sources, tools, processor, str(signature))
        return cache_folder("kernels") / f"{self.name}-{key}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = read_checked(self._path(signature, context))
        return CompileResult._rebuild(context, *pickle.loads(stored)) if stored else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # such code holds addresses of this process
            write_checked(self._path(signature, result.target_context), dumps(result._reduce()))


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile into the kernels that call it."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def _operation(signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    def two(context: Any, first: Any, second: Any) -> Any:
        return signature(first, second), emit

    return intrinsic(two)


def _items(signature: Any, length: int) -> int:
    """How many items of the array take up so many bytes."""
    return int(8 * length // signature.args[0].dtype.bitwidth)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, items: int = 1) -> Any:
    """Where `array[index]` starts, without NumPy's rule for negative indices.

    So many `items` will be read from there.
    """
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if numba.config.BOUNDSCHECK and items:
        length = cgutils.unpack_tuple(builder, array.shape)[0]
        for offset in (0, items - 1):
            cgutils.do_boundscheck(context, builder, builder.add(index, index.type(offset)), length)
    rest = [context.get_constant(types.intp, 0)] * (kind.ndim - 1)
    return cgutils.get_item_pointer(context, builder, kind, array, [index, *rest])


def _emit_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = builder.load(_address(context, builder, signature, arguments))
    return context.cast(builder, value, signature.args[0].dtype, types.int64)


def _emit_load8(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, items=_items(signature, 8))
    word = ir.IntType(64)
    return builder.load(builder.bitcast(address, word.as_pointer()), align=1, typ=word)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, items=0)  # any address is safe
    address = builder.bitcast(address, cgutils.voidptr_t)
    number = ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [address, number(0), number(3), number(1)])
    return context.get_dummy_value()


def _emit_least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    number = ir.IntType(32)
    vector = ir.VectorType(number, VECTOR)
    address = _address(context, builder, signature, arguments, items=VECTOR)
    address = builder.bitcast(address, vector.as_pointer())
    name = f"llvm.vector.reduce.smin.v{VECTOR}i32"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(number, [vector]), name
    )
    return builder.sext(
        builder.call(function, [builder.load(address, align=4, typ=vector)]), ir.IntType(64)
    )


def _emit_store8(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, items=_items(signature, 8))
    builder.store(arguments[2], builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
    return context.get_dummy_value()


def _emit_flag_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    items = ir.VectorType(ir.IntType(signature.args[0].dtype.bitwidth), 64)
    lanes = ir.VectorType(ir.IntType(8), 64)
    address = _address(context, builder, signature, arguments, items=64)
    low = builder.trunc(
        builder.load(builder.bitcast(address, items.as_pointer()), align=1, typ=items), lanes
    )
    flag = builder.trunc(arguments[2], ir.IntType(8))
    flags = builder.insert_element(lanes(None), flag, ir.IntType(32)(0))
    flags = builder.shuffle_vector(flags, flags, ir.VectorType(ir.IntType(32), 64)(None))
    found = builder.icmp_unsigned("!=", builder.and_(low, flags), lanes(None))
    return builder.bitcast(found, ir.IntType(64))


def _emit_trailing_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], ir.IntType(1)(1))


def _emit_shift(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.lshr(*arguments)


at: Callable[[Array, int], int] = _operation(types.int64, _emit_at)
"""`array[index]` as an int64, for an index that is known not to be negative."""

load8: Callable[[Array, int], int] = _operation(types.int64, _emit_load8)
"""The eight bytes from `array[index]` on, as a little-endian int64."""

store8: Callable[[Array, int, int], None] = intrinsic(
    lambda context, array, index, value: (types.void(array, index, types.int64), _emit_store8)
)
"""Write an int64 over the eight bytes from `array[index]` on."""

flag_bits: Callable[[Array, int, int], int] = intrinsic(
    lambda context, array, index, flag: (types.int64(array, index, types.int64), _emit_flag_bits)
)
"""Bit `i` says whether `array[index + i]` has a flag, which lies in its lowest byte."""

trailing_zeros: Callable[[int], int] = intrinsic(
    lambda context, value: (types.int64(types.int64), _emit_trailing_zeros)
)
"""The place of the lowest bit that is set. One must be."""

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
