"""Read params.yaml as DVC does, and turn a mistake in it into one line."""

import re
import typing
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from tokmill.core.errors import TokmillError, suggest
from tokmill.core.settings import Settings

S = TypeVar("S", bound=Settings)


class _Loader(yaml.SafeLoader):
    """YAML 1.2, in which `no` is a word and `010` is ten, and a key may not repeat."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} appears twice; keep one", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int:
    return int(node.value.replace("_", ""), 0 if node.value[:2] in ("0x", "0o") else 10)


def _date(loader: _Loader, node: yaml.ScalarNode) -> None:
    raise yaml.MarkedYAMLError(
        problem=f"DVC cannot read a bare date; put {node.value} in quotes",
        problem_mark=node.start_mark,
    )


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "timestamp": r"[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]+:[0-9]+:[0-9].*)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _date)


def mistake(where: str, what: str) -> TokmillError:
    """The error for a wrong setting, such as `bpe.base.vocab_size`."""
    return TokmillError(f"params.yaml: {where}: {what}")


class Params:
    """The content of params.yaml, validated entry by entry as it is asked for."""

    def __init__(self, source: str | bytes) -> None:
        try:
            data = yaml.load(source, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise TokmillError(f"params.yaml:{line}: {error.problem}") from None
        except yaml.YAMLError:
            raise TokmillError("params.yaml: this is not UTF-8 text; save it as UTF-8") from None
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
        if name not in (names := self.names(section)):
            raise mistake(section, f"no entry is named {name}; {suggest(name, map(str, names))}")
        return validate(self.data[section][name], kind, f"{section}.{name}")


def validate(data: object, kind: type[S], where: str) -> S:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        # A mistyped key also leaves a required one missing: the first is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = problem["loc"]
    where += "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    match problem["type"]:
        case "extra_forbidden":
            what = f"unknown setting; {suggest(str(place[-1]), _fields(kind, place[:-1]))}"
        case "missing":
            what = "this setting is required; add it"
        case "value_error":
            what = str(problem["ctx"]["error"])
        case "model_type":
            what = f"expected settings such as {_fields(kind, place)[0]}: ..."
        case "string_type":
            what = f"expected text, not {problem['input']!r}; put it in quotes"
        case _:
            expected = problem["msg"].replace("Input should be", "expected").replace("valid ", "")
            expected = expected.replace("a integer", "an integer")
            what = f"{expected[0].lower()}{expected[1:]}, not {problem['input']!r}"
    raise mistake(where.removeprefix("."), what)


def _fields(kind: type[Settings], place: Sequence[str | int]) -> list[str]:
    """The names of the settings that may stand at a place below `kind`."""
    for part in place:
        if isinstance(part, str) and part in kind.model_fields:
            kind = _settings_in(kind.model_fields[part].annotation) or kind
    return list(kind.model_fields)


def _settings_in(annotation: Any) -> type[Settings] | None:
    if inner := typing.get_args(annotation):
        return next(filter(None, map(_settings_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Settings) else None
