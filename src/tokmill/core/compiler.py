"""Compile kernels with Numba, and keep them on disk.

Compiled code is stale when the file of its kernel or of a helper changes, or a number that it uses.
"""

import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from tokmill.core import operations
from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.files import digest, file_hash
from tokmill.core.kernel import VECTOR, Operation

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_lock = threading.Lock()


def _names(function: Callable[..., Any]) -> dict[str, Any]:
    """The globals that a function uses."""
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


def _is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and "is_helper" in vars(value)


@cache
def _hash_of(file: str) -> str:
    return file_hash(Path(file))


@cache
def _sources(function: Callable[..., Any]) -> str:
    """A hash of what Numba bakes into a function."""
    files = (inspect.getfile(function), __file__, operations.__file__)
    used = _names(function).values()
    return digest(
        [*map(_hash_of, files), VECTOR],
        [each for each in used if isinstance(each, int | float)],
        [_sources(each) for each in used if _is_helper(each)],
    )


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


@cache
def _jitted(function: Callable[..., Any]) -> Any:
    """A copy of the function, in which Numba's own objects stand for helpers and operations."""
    names = dict(function.__globals__)
    for name, value in _names(function).items():
        if isinstance(value, Operation):
            names[name] = operations.OPERATIONS[value.name]
        elif _is_helper(value):
            names[name] = _jitted(value)
    copy = FunctionType(function.__code__, names)
    if _is_helper(function):
        return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(copy)
    compiled = numba.njit(**_OPTIONS)(copy)
    compiled._cache = _Cache(function)
    return compiled


def compile_kernel(function: Callable[..., Any]) -> Any:
    with _lock:
        return _jitted(function)
