"""Python files as rows of bytecode: compiled, never run.

A row is one code object. Names and constants are numbered in the order in which they first
appear, so a row holds no address and nothing that depends on the hash seed. `x = y + 1` gives

    RESUME 0 <SEP> LOAD_NAME <mask_0> <SEP> LOAD_CONST <mask_1> <SEP> BINARY_OP + <SEP> ...
"""

import dis
import sys
import warnings
from collections.abc import Iterator
from types import CodeType

from tokmill.fetch.readers.records import Broken, Records, too_large
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
SEPARATOR = " <SEP> "

_NAMES = {*dis.hasname, *dis.haslocal, *dis.hasfree}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


def read_bytecode(file: Opened, reading: Reading) -> Records:
    source = file.stream.read(reading.max_document_size + 1)
    if len(source) > reading.max_document_size:
        yield 1, too_large(reading, source)
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            text = source if reading.encoding == "utf-8" else source.decode(reading.encoding)
            module = compile(text, "<source>", "exec", dont_inherit=True, optimize=0)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = f"Python {PYTHON} cannot compile it ({getattr(error, 'msg', error)}); mend it"
        yield getattr(error, "lineno", None) or 1, Broken(reason, source)
        return
    for code in _code_objects(module):
        yield code.co_firstlineno, SEPARATOR.join(_instructions(code))


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _instructions(code: CodeType) -> Iterator[str]:
    masks: dict[object, str] = {}

    def mask(key: object) -> str:
        return masks.setdefault(key, f"<mask_{len(masks)}>")

    # `dis` prints each constant, which fails for a huge integer; their places are all we need.
    for step in dis.get_instructions(code.replace(co_consts=(None,) * len(code.co_consts))):
        if step.opname == "EXTENDED_ARG":
            continue
        if step.arg is None:
            yield step.opname
        elif step.opcode in dis.hasconst:
            yield f"{step.opname} {mask(step.arg)}"
        elif step.opcode in _NAMES:
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            yield " ".join([step.opname, *map(mask, names)])
        elif step.opcode in _JUMPS:
            yield f"{step.opname} {step.arg}"
        else:
            yield f"{step.opname} {step.argrepr or step.arg}"
