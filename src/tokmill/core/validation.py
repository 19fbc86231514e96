"""Check settings, and turn a mistake in them into one line."""

import typing
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from tokmill.core.errors import SettingError, suggest
from tokmill.core.settings import Settings

S = TypeVar("S", bound=Settings)


def validate(data: object, kind: type[S]) -> S:
    """Raises SettingError for the first mistake."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        # A mistyped key also leaves a required one missing: the first is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = problem["loc"]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    match problem["type"]:
        case "extra_forbidden":
            what = f"unknown setting; {_hint(kind, place)}"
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
    raise SettingError(where.removeprefix("."), what)


def _hint(kind: type[Settings], place: Sequence[str | int]) -> str:
    """For an unknown setting, which may only stand a level too high."""
    name, beside = str(place[-1]), _fields(kind, place[:-1])
    homes = [each for each in beside if name in _fields(kind, [*place[:-1], each])]
    return f"it belongs under {homes[0]}" if len(homes) == 1 else suggest(name, beside)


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
