"""Compile a kernel to machine code, with Numba. loader.py keeps that code, and runs it."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba

from tokmill.core.kernel import Operation, globals_used, is_helper
from tokmill.core.operations import OPERATIONS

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


def machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    """For such arguments: the names of its entry point and its environment, then an object file."""
    signature = tuple(map(numba.typeof, arguments))
    _jitted(function).compile(signature)
    result = _jitted(function).overloads[signature]
    if result.library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} uses a large global array; pass it as an argument")
    names = f"{result.fndesc.llvm_cpython_wrapper_name}\n{result.fndesc.env_name}\n"
    return names.encode() + bytes(result.library._get_compiled_object())
