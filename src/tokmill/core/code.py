"""Fingerprint a piece of code: its own bytes, all that it imports, and package versions."""

import ast
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tokmill.core.files import digest, file_hash

PACKAGE = Path(__file__).parents[1]

# The packages that can shape an output, by the name under which they are imported.
DISTRIBUTIONS = {
    "altair": "altair",
    "ftfy": "ftfy",
    "jinja2": "jinja2",
    "numba": "numba",
    "numpy": "numpy",
    "pyarrow": "pyarrow",
    "tiktoken": "tiktoken",
    "tokenizers": "tokenizers",
    "vl_convert": "vl-convert-python",
    "xxhash": "xxhash",
}

installed = cache(version)

# Parsing only these lines is ten times quicker than parsing the files, which every stage would.
_IMPORT = re.compile(
    rb"(?m)^[ \t]*(from [\w.]+ import (?:\([^)]*\)|.+)"
    rb"|import [\w.]+(?: as \w+)?(?:, [\w.]+)*(?= *(?:#|\r?$)))"
)


@cache
def _imports(path: Path) -> set[str]:
    """Every dotted name that a file imports, inside functions too."""
    names: set[str] = set()
    for node in ast.parse(b"\n".join(_IMPORT.findall(path.read_bytes()))).body:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
    return names


@cache
def module_file(name: str) -> Path | None:
    """The file of one of tokmill's own modules."""
    top, *parts = name.split(".")
    # A capital means a class, which a Mac's file system would take for its module.
    if top == "tokmill" and parts and name.islower():
        base = PACKAGE.joinpath(*parts)
        for path in (base.with_suffix(".py"), base / "__init__.py"):
            if path.is_file():
                return path
    return None


@cache
def code_hash(path: Path) -> str:
    """Changes when the file, or anything that it imports, changes.

    A module's templates count as part of it: they are named after it, as `page.html.jinja`.
    """
    files, versions, queue = {path}, {}, [path]
    while queue:
        for name in _imports(queue.pop()):
            if distribution := DISTRIBUTIONS.get(name.partition(".")[0]):
                versions[distribution] = installed(distribution)
            elif (found := module_file(name)) and found not in files:
                files.add(found)
                queue.append(found)
    templates = {each for file in files for each in file.parent.glob(f"{file.stem}.*jinja")}
    return digest(sorted(map(file_hash, files | templates)), versions)
