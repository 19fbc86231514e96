"""Compile a kernel with Numba, with the machine operations of kernel.py as LLVM instructions."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tokmill.core.jit.kernel import VECTOR, Operation, globals_used, is_helper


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


def _one(result: Any, emit: Any) -> Any:
    return intrinsic(lambda context, value: (result(types.int64), emit))


def _two(result: Any, emit: Any) -> Any:
    return intrinsic(lambda context, array, index: (result(array, index), emit))


def _three(result: Any, emit: Any) -> Any:
    return intrinsic(lambda context, array, index, value: (result(array, index, types.int64), emit))


OPERATIONS = {
    "at": _two(types.int64, _emit_at),
    "load8": _two(types.int64, _emit_load8),
    "store8": _three(types.void, _emit_store8),
    "flag_bits": _three(types.int64, _emit_flag_bits),
    "least": _two(types.int64, _emit_least),
    "prefetch": _two(types.void, _emit_prefetch),
    "trailing_zeros": _one(types.int64, _emit_trailing_zeros),
    "shift_right": _two(lambda value, bits: types.int64(types.int64, types.int64), _emit_shift),
}


_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _jitted(function: Callable[..., Any]) -> Any:
    """A copy of the function, in which Numba's own objects stand for helpers and operations."""
    names = dict(function.__globals__)
    for name, value in globals_used(function).items():
        if isinstance(value, Operation):
            names[name] = OPERATIONS[value.name]
        elif is_helper(value):
            names[name] = _jitted(value)
    inline = {"forceinline": True, "no_cpython_wrapper": True} if is_helper(function) else {}
    return numba.njit(**inline, **_OPTIONS)(FunctionType(function.__code__, names))


def compiled(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Numba's own function for such arguments."""
    _jitted(function).compile(tuple(map(numba.typeof, arguments)))
    return _jitted(function)


def machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    """For such arguments: the names of its entry point and its environment, then an object file."""
    result = compiled(function, arguments).overloads[tuple(map(numba.typeof, arguments))]
    if result.library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} uses a large global array; pass it as an argument")
    names = f"{result.fndesc.llvm_cpython_wrapper_name}\n{result.fndesc.env_name}\n"
    return names.encode() + bytes(result.library._get_compiled_object())
