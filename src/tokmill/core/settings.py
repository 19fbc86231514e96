"""The base of every settings class, the kinds of value that they share, and their checking."""

import re
import typing
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tokmill.core.errors import SettingError, suggest
from tokmill.core.records import Json

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")  # DVC skips or rejects other names
REPO = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


class Settings(BaseModel):
    """What users write. The string under each field goes into the JSON Schema and the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    def plain(self, *without: str) -> Json:
        """The settings as JSON data, for manifests."""
        return self.model_dump(mode="json", exclude=set(without), exclude_none=True)

    def at_default(self, *names: str) -> list[str]:
        """Those of some settings that have their default values."""
        fields = type(self).model_fields
        return [name for name in names if getattr(self, name) == fields[name].default]


class Separator(Settings):
    # Not a string below the field: this class is made before `tokmill schema` asks for those.
    separator: str = Field(
        description="The text between two documents, or between two words. It is removed."
    )


def parse_size(value: object) -> int:
    """
    >>> parse_size("1.5 GB"), parse_size("2KiB"), parse_size(100)
    (1500000000, 2048, 100)
    """
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I)?)?B?", str(value).strip().upper())
    if found:
        power = " KMGT".index(found[2] or " ")
        if count := round(float(found[1]) * (1024 if found[3] else 1000) ** power):
            return int(count)
    raise ValueError(f"expected a size such as 64MB or 5GB, not {value!r}")


def parse_count(value: object) -> int:
    """
    >>> parse_count("1.5B"), parse_count("300k"), parse_count(1e6), parse_count("2,000")
    (1500000000, 300000, 1000000, 2000)
    """
    text = f"{value:.0f}" if isinstance(value, float) else str(value)
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMBT])?", re.sub(r",(?=\d{3}\b)", "", text).upper())
    if found and (count := round(float(found[1]) * 1000 ** " KMBT".index(found[2] or " "))):
        return int(count)
    raise ValueError(f"expected a count such as 500M or 10B, not {value!r}")


def parse_share(value: object) -> float:
    """
    >>> parse_share("2.5%"), parse_share(0.25), parse_share(0)
    (0.025, 0.25, 0.0)
    """
    if isinstance(value, str) and re.fullmatch(r"\d*\.?\d+ ?%", value):
        if (share := float(value[:-1]) / 100) <= 1:
            return share
    elif isinstance(value, float) and 0 <= value <= 1:
        return value
    elif value == 0 and value is not False:
        return 0.0
    hint = (
        f"; did you mean {value}%?" if isinstance(value, int | float) and 1 < value <= 100 else ""
    )
    raise ValueError(f"expected a share from 0% to 100%, not {value!r}{hint}")


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def one_or_many(item: Any) -> BeforeValidator:
    """Lets a list with one item be written as that item."""
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


def _repo(value: str) -> str:
    if not REPO.fullmatch(value):
        raise ValueError(f"expected a Hub repo such as org/name, not {value!r}")
    return value


Size = Annotated[int, BeforeValidator(parse_size, json_schema_input_type=str | int)]
Count = Annotated[int, BeforeValidator(parse_count, json_schema_input_type=str | float)]
Share = Annotated[float, BeforeValidator(parse_share, json_schema_input_type=str | float)]
Repo = Annotated[str, AfterValidator(_repo)]
VocabSize = Annotated[int, Field(ge=1, le=2**24)]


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
