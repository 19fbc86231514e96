"""Keep kernels' machine code on disk, and load it without importing Numba, which takes 0.2 s.

The code is an object file, with the entry point for Python that Numba wrote. LLVM links it against
two small C modules of Numba's. The entry point trusts its arguments' types, so `kernel` picks the
code by them. A file is named after all that shapes it, the processor too, and has a checksum.

This rests on private parts of Numba. Where they fail us, each process has Numba compile the
kernel in the usual way.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from tokmill.core.cache import cache_folder, first_use, read_checked, remembered
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, file_hash, locked
from tokmill.core.jit.kernel import globals_used, is_helper
from tokmill.core.work.code import installed

KERNELS = "kernels"  # in the cache folder


def _numba_module(name: str) -> Any:
    """One that is written in C, without the package around it."""
    if "numba" in sys.modules:
        return import_module(f"numba.{name}")
    package: Any = find_spec("numba")
    spec: Any = PathFinder.find_spec(f"numba.{name}", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(spec.name, None)  # or a later import of Numba would not bind it
    return module


@cache
def _runtime() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, address in _numba_module("_helperlib").c_helpers.items():
        llvm.add_symbol(f"numba_{name}", address)
    return _numba_module("_dynfunc")


@cache
def _tools() -> str:
    """A hash of what turns source into machine code here."""
    ours = [Path(__file__).with_stem(name) for name in ("kernel", "compiler")]
    return digest(
        [sys.implementation.cache_tag, installed("numba"), *map(file_hash, ours)],
        [llvm.get_process_triple(), llvm.get_host_cpu_name(), dict(llvm.get_host_cpu_features())],
        {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")},
    )


@cache
def _sources(function: Callable[..., Any]) -> str:
    """A hash of what Numba bakes into a function: its code, and the globals that it uses."""

    def content(value: Any) -> object:
        if isinstance(value, np.ndarray):
            return str(value.dtype), value.tolist()
        if is_helper(value):
            return _sources(value)
        if isinstance(value, tuple):
            return [type(value).__name__, *map(content, value)]
        return None if callable(value) or isinstance(value, ModuleType) else repr(value)

    code = function.__code__
    used = {name: content(value) for name, value in globals_used(function).items()}
    return digest(code.co_name, code.co_code.hex(), code.co_names, repr(code.co_consts), used)


def _linked(function: Callable[..., Any], code: bytes) -> Any:
    runtime, module = _runtime(), sys.modules[__name__]
    entry, environment_name, content = code.split(b"\n", 2)
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(content))
    engine.finalize_object()
    environment = runtime.Environment(vars(module))
    place = engine.get_global_value_address(environment_name.decode())
    if not (place and (address := engine.get_function_address(entry.decode()))):
        raise LookupError(f"the machine code of {function.__name__} has no entry point")
    ctypes.c_void_p.from_address(place).value = id(environment)
    return runtime.make_function(module, function.__name__, "", address, environment, engine)


def key_of(*parts: object) -> tuple[object, ...]:
    """For an entry of the cache of kernels."""
    return _tools(), *parts


def is_stored(key: object) -> bool:
    return read_checked(cache_folder(KERNELS) / digest(key)) is not None


def _machine_code(function: Callable[..., Any], arguments: tuple[Any, ...], types: object) -> bytes:
    """If another process is compiling it, this waits for that one's result."""

    def compile_it() -> bytes:
        from tokmill.core.jit.compiler import machine_code

        return machine_code(function, arguments)

    with ExitStack() as held:
        if not is_stored(key := key_of(_sources(function), str(types))):
            with suppress(OSError):  # some file systems have no locks
                held.enter_context(locked(cache_folder("compiling") / digest(key)))
        return remembered(KERNELS, key, compile_it)


def load(
    function: Callable[..., Any], arguments: tuple[Any, ...], types: object, loaded: dict[Any, Any]
) -> Any:
    """Put the code for arguments of some `types` into `loaded`, and return it."""
    with first_use():  # LLVM is not for two threads at once, either
        if types not in loaded:
            try:
                loaded[types] = _linked(function, _machine_code(function, arguments, types))
            except (TokmillError, MemoryError):
                raise
            except Exception:  # a private part can fail in any way; the kernel's own fault recurs
                from tokmill.core.jit.compiler import compiled

                loaded[types] = compiled(function, arguments)
    return loaded[types]
