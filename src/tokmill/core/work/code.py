"""Fingerprint a piece of code: what it does, all that it imports, and package versions.

A file counts by its syntax tree, so comments, docstrings and layout do not matter.
"""

import ast
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple

from tokmill.core.cache import remembered
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, file_hash

PACKAGE = Path(__file__).parents[2]

# Every package that is imported counts with its version, but for these where tokmill imports them.
# There they read settings, draw progress or move bytes; and some are not installed everywhere.
NEUTRAL = {
    "aiohttp", "backports", "compression", "distributed", "dvc", "fsspec", "huggingface_hub",
    "pydantic", "rich", "ruamel", "simdjson", "torch", "tqdm",
}  # fmt: skip
DISTRIBUTIONS = {"yaml": "pyyaml"}  # those of ours that are imported under another name

_THIS_FILE = file_hash(Path(__file__))


class _Outline(NamedTuple):
    hash: str
    imports: list[tuple[int, str]]  # the dots before each imported name, and the name


def _is_docstring(node: object) -> bool:
    """Any string that stands alone, as under a setting."""
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _shape(node: object) -> object:
    """A tree as JSON data. Empty fields are left out, since newer Pythons add some."""
    if isinstance(node, list):
        return [_shape(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        parts = {name: _shape(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: part for name, part in parts.items() if part}]
    return node


def _imports(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Inside functions too. In `from a import b`, `b` may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, f"{alias.name}.*") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((node.level, prefix + alias.name) for alias in node.names)


@cache
def _outline(path: Path) -> _Outline:
    """Kept on disk, since parsing a stage's files would add 0.2 s to its start."""

    def parse() -> bytes:
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError as error:
            raise TokmillError(f"{path}:{error.lineno}: {error.msg}; mend it") from None
        return json.dumps([digest(_shape(tree)), sorted(set(_imports(tree)))]).encode()

    return _Outline(*json.loads(remembered("code", (_THIS_FILE, file_hash(path)), parse)))


@cache
def _module_files(folder: Path, name: str) -> list[Path]:
    """What importing a dotted name runs below a folder: each package on the way, and the module."""
    found: list[Path] = []
    for part in name.split("."):
        # By the listing, since a Mac's file system would take the class `Bpe` for `bpe.py`.
        if f"{part}.py" in _listing(folder):
            return [*found, folder / f"{part}.py"]
        if part not in _listing(folder):
            break
        folder /= part
        if "__init__.py" in _listing(folder):
            found.append(folder / "__init__.py")
    return found


@cache
def _listing(folder: Path) -> set[str]:
    return {each.name for each in folder.iterdir()} if folder.is_dir() else set()


def _holds_installed(folder: Path) -> bool:
    return folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))


@cache
def _source_root(package: str) -> tuple[Path, ...]:
    """The folder of a package that runs from its source, as after `pip install -e`."""
    spec = util.find_spec(package) if package != "__main__" else None
    if not spec or not (spec.submodule_search_locations or spec.has_location):
        return ()
    places = spec.submodule_search_locations or [str(spec.origin)]
    folders = (Path(each).parent for each in places)
    return tuple(each for each in folders if not _holds_installed(each))


def _our_files(name: str) -> list[Path]:
    # The top __init__.py names the whole Python API, but loads it only on use.
    api, *inner = _module_files(PACKAGE.parent, name)
    if len(inner) < name.count(".") - 1:  # a module that legacy/ stands in for
        return [*PACKAGE.glob("pipeline/*.py"), *PACKAGE.glob("legacy/*.py")]
    return inner or [api]


@cache
def _imported(file: Path, roots: tuple[Path, ...]) -> tuple[set[Path], set[str]]:
    """The files that a file itself imports, and the packages that count."""
    files, packages = set[Path](), set[str]()
    for dots, name in _outline(file).imports:
        if dots:
            files.update(_module_files(file.absolute().parents[dots - 1], name))
        elif (top := name.partition(".")[0]) == "tokmill":
            files.update(_our_files(name))
        elif top in sys.stdlib_module_names:
            continue
        elif PACKAGE in file.parents:
            packages |= {top} - NEUTRAL
        else:
            folders = (file.parent, *roots, *_source_root(top))
            files.update(found := [each for root in folders for each in _module_files(root, name)])
            packages |= set() if found else {top}
    return files, packages


def closure(*paths: Path, roots: tuple[Path, ...] = ()) -> tuple[set[Path], set[str]]:
    """The files that some files import, with themselves; and the packages that count.

    A user's file can import what lies beside it, or in one of the `roots`.
    """
    files, packages, queue = set(paths), set[str](), list(paths)
    while queue:
        found, named = _imported(queue.pop(), roots)
        queue += found - files
        files |= found
        packages |= named
    return files, packages


@cache
def installed(package: str) -> str:
    """The version of what is imported as `package`."""
    # Asking which distribution holds a package takes 0.3 s, so we try its own name first.
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(DISTRIBUTIONS.get(package, package))
    names = metadata.packages_distributions().get(package, [])
    return " ".join(sorted(map(metadata.version, names))) or "not installed"


@cache
def code_hash(path: Path, roots: tuple[Path, ...] = ()) -> str:
    """Changes when the file, or anything that it imports, does something else.

    A module's templates count as part of it: they are named after it, as `card.md.jinja` is, or
    lie in a folder that is.
    """
    files, packages = closure(path, roots=roots)
    templates = [
        file.with_name(name)
        for file in files
        for name in _listing(file.parent)
        if name.startswith(f"{file.stem}.") and name.endswith(".jinja")
    ]
    own = (file.with_suffix("") for file in files if PACKAGE in file.parents)
    templates += [folder / name for folder in own for name in _listing(folder)]
    return digest(
        sorted(_outline(file).hash for file in files),
        sorted(map(file_hash, templates)),
        {name: installed(name) for name in packages},
    )
