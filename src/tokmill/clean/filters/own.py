"""The user's own filter: a function in a Python file of the project."""

import json
import re
import sys
import traceback
from collections.abc import Callable, Container
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from tokmill.core.errors import SettingError, first_line, raise_if_exhausted, suggest
from tokmill.core.settings import Settings
from tokmill.core.work.code import code_hash
from tokmill.core.work.keys import Stored
from tokmill.documents.columns import Kind, from_column
from tokmill.documents.documents import Document

REASON = "filter"  # for a plain False
EDITED = "edited by filter"
MAX_REASON = 80  # characters


def _valid(setting: str) -> str:
    if not re.fullmatch(r"[^/~].*\.py:[A-Za-z_]\w*", setting):
        raise ValueError(
            f"expected a file of the project and a function, as in filters.py:keep, not {setting!r}"
        )
    return setting


def _roots(path: Path, name: str) -> tuple[Path, ...]:
    """Where the file `name` imports from: its folder, and those above up to the project's."""
    return tuple(path.parents[: len(Path(name).parts)])


class OwnFilter(Settings):
    filter: Annotated[str, AfterValidator(_valid)] | None = None
    """Your own function of a document, as `filters.py:keep`. It returns True to keep it, and False
    or a reason to drop it. It may set `document.text`."""

    def filter_file(self, start: Path) -> Stored | None:
        """Its hash covers the project's files that it imports, and the versions of packages."""
        if not self.filter:
            return None
        name = self.filter.rpartition(":")[0]
        if not (path := (start / name).absolute()).is_file():
            raise SettingError("filter", f"there is no {name} beside params.yaml; write it")
        return Stored(path, code_hash(path, _roots(path, name)))


class Text(str):
    """What the function is given: the document's text, which has these attributes too."""

    text: str  # the function may set it
    source: str
    origin: str
    messages: list[dict[str, Any]]  # empty unless it is a conversation
    fields: dict[str, Any]  # those of `keep_fields`


def _failure(error: BaseException, file: Stored, doing: str) -> SettingError:
    raise_if_exhausted(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [each.lineno for each in frames if each.filename == str(file.path)]
    where = f"{file.path.name}:{lines[-1]}" if lines else file.path.name
    problem = f"{where} raised {type(error).__name__} ({first_line(error)}) {doing}"
    return SettingError("filter", f"{problem}; mend it, and run again")


@cache
def _load(file: Stored, setting: str) -> Callable[[Text], object]:
    relative, _, name = setting.rpartition(":")
    spec: Any = spec_from_file_location(f"filter_{file.hash}", file.path)
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path += map(str, _roots(file.path, relative))
    try:
        exec(compile(file.path.read_bytes(), file.path, "exec"), vars(module))  # no stale bytecode
    except (Exception, SystemExit) as error:
        raise _failure(error, file, "as it was loaded") from None
    if not callable(function := getattr(module, name, None)):
        names = [key for key, value in vars(module).items() if callable(value)]
        raise SettingError(
            "filter", f"{file.path.name} has no function {name}; {suggest(name, names)}"
        )
    found: Callable[[Text], object] = function
    return found


def _new_text(text: object, document: Document, setting: str) -> bytes:
    if document.messages:
        problem = (
            "a conversation, whose turns would stay as they are; leave it alone if "
            "document.messages is not empty, and use replace for those"
        )
    elif not isinstance(text, str):
        problem = f"to {repr(text)[:60]}; give it a str"
    else:
        try:
            return text.encode()
        except UnicodeEncodeError:
            problem = "to a str with half a character (a surrogate); remove that"
    raise SettingError("filter", f"{setting} set document.text of {document.origin}, {problem}")


# Gives the reason to drop a document; or its new text; or None to keep it as it is.
OwnCheck = Callable[[Document], str | bytes | None]


def own_check(
    file: Stored, setting: str, columns: dict[str, Kind], taken: Container[str], unknown: set[str]
) -> OwnCheck:
    """A reason that is `taken` by clean itself is counted apart, as `filter_REASON`.

    It adds to `unknown` the attributes that the function sets, and that a document does not have.
    """
    function, known = _load(file, setting), len(Text.__annotations__)

    def check(document: Document) -> str | bytes | None:
        given = Text(text := document.text)
        given.text, given.source, given.origin = text, document.source, str(document.origin)
        given.messages = json.loads(document.messages or "[]")
        given.fields = {
            name: from_column([document.batch.values(name)[document.row]], kind)[0]
            for name, kind in columns.items()
        }
        try:
            answer = function(given)
        except (Exception, SystemExit) as error:
            raise _failure(error, file, f"on {document.origin}") from None
        if len(vars(given)) > known:
            unknown.update(vars(given).keys() - Text.__annotations__.keys())
        if isinstance(answer, bool | np.bool_):
            if not answer:
                return REASON
            new = getattr(given, "text", None)
            is_same = isinstance(new, str) and new == text
            return None if is_same else _new_text(new, document, setting)
        if isinstance(answer, str) and 0 < len(answer) <= MAX_REASON:
            return f"{REASON}_{answer}" if answer in taken else str(answer)
        problem = f"{setting} returned {repr(answer)[:60]} for {document.origin}"
        advice = "return True, False or a short reason. To edit, set document.text and return True"
        raise SettingError("filter", f"{problem}; {advice}")

    return check
