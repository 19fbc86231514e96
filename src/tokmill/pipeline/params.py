"""Read params.yaml as DVC does, and turn a mistake in it into one line."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from tokmill.core.errors import SettingError, TokmillError, first_line, suggest, within

if TYPE_CHECKING:
    from tokmill.core.settings import Settings

S = TypeVar("S", bound="Settings")


def mistake(where: str, what: str) -> TokmillError:
    """The error for a wrong setting, such as `bpe.base.vocab_size`."""
    return TokmillError(f"params.yaml: {where}: {what}")


@contextmanager
def in_params(place: str) -> Iterator[None]:
    """Say of a SettingError that its setting stands below `place` in params.yaml."""
    try:
        with within(place):
            yield
    except SettingError as error:
        raise mistake(error.setting, error.problem) from None


class _Constructor(SafeConstructor):
    def refuse_date(self, node: ScalarNode) -> NoReturn:
        problem = f"DVC cannot read a bare date; put {node.value} in quotes"
        raise MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.refuse_date)


def read_yaml(source: str | bytes, name: str) -> Any:
    """As DVC reads it, with the same library: in YAML 1.2, `no` is a word and `010` is ten."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        with warnings.catch_warnings(action="ignore"):
            return reader.load(source)
    except MarkedYAMLError as error:
        problem = error.problem
        if isinstance(error, DuplicateKeyError) and (key := re.search('"(.*?)"', problem)):
            problem = f"{key[1]} appears twice; keep one"
        elif "alias" in f"{error.context} {problem}":
            problem = 'a value that starts with * needs quotes, as in "*"'
        elif "escape character" in problem:
            problem = f"{problem}; put a text with backslashes in single quotes"
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TokmillError(f"{name}:{line}: {problem}") from None
    except YAMLError:
        raise TokmillError(f"{name}: this is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise TokmillError(f"{name}: not valid YAML ({first_line(error)}); mend it") from None


class Params:
    """The content of params.yaml, validated entry by entry as it is asked for."""

    def __init__(self, source: str | bytes) -> None:
        data = read_yaml(source, "params.yaml")
        if not isinstance(data, dict):
            raise TokmillError("params.yaml: expected sections such as corpora: and bpe:")
        self.data: dict[str, Any] = data

    @classmethod
    def read(cls) -> "Params":
        try:
            return cls(Path("params.yaml").read_bytes())
        except FileNotFoundError:
            raise TokmillError(
                "there is no params.yaml here; go to the project's folder, or run tokmill init DIR"
            ) from None

    def names(self, section: str) -> list[str]:
        entries = self.data.get(section, {})
        if not isinstance(entries, dict):
            raise mistake(section, "expected named entries; add one, or remove the section")
        return list(entries)

    def section_of(self, name: str, sections: Sequence[str]) -> str:
        """The one of some sections that has an entry."""
        homes = {each: section for section in sections for each in self.names(section)}
        if name not in homes:
            hint = suggest(name, map(str, homes))
            raise mistake(", ".join(sections), f"no entry is named {name}; {hint}")
        return homes[name]

    def entry(self, section: str, name: str, kind: type[S]) -> S:
        from tokmill.core.settings import validate  # late: see script.py

        if name not in (names := self.names(section)):
            raise mistake(section, f"no entry is named {name}; {suggest(name, map(str, names))}")
        with in_params(f"{section}.{name}"):
            return validate(self.data[section][name], kind)
