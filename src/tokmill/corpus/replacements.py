"""The repair `replace`: put a marker in place of whatever a pattern finds."""

import ipaddress
import re
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from tokmill.core.errors import suggest
from tokmill.core.settings import Settings
from tokmill.core.time_limit import within_seconds
from tokmill.corpus.filters.regex import seconds_for, valid_regex

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}\b", re.ASCII)
_IPV4 = r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)"
_IPV6 = (
    r"(?<![\w:])(?:[\da-fA-F]{0,4}:){2,7}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-fA-F]{1,4})(?![\w]|:\w)"
)
_IP = re.compile(f"{_IPV6}|{_IPV4}", re.ASCII)


def _email(text: str) -> str:
    return _EMAIL.sub("<email>", text) if "@" in text else text


def _ip(text: str) -> str:
    def marker(found: re.Match[str]) -> str:
        """With under three groups it is more likely code, as in `a::b` or `x[::2]`."""
        try:
            ipaddress.ip_address(found[0])
        except ValueError:
            return found[0]
        return "<ip>" if len(re.findall(r"\w+", found[0])) > 2 else found[0]

    return _IP.sub(marker, text)


PRESETS = {"email": _email, "ip": _ip}


class Pattern(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    regex: Annotated[str, AfterValidator(valid_regex)]
    """A Python regex."""
    marker: Annotated[str, Field(alias="with")]
    r"""What takes the place of each match; `\1` stands for its first group."""


def _known(value: object) -> object:
    if isinstance(value, str) and value not in PRESETS:
        raise ValueError(
            f"unknown preset {value!r}; {suggest(value, PRESETS)}, or {{regex: R, with: TEXT}}"
        )
    if not isinstance(value, str):
        if not isinstance(value, dict) or value.keys() != {"regex", "with"}:
            raise ValueError(f"expected a preset or {{regex: R, with: TEXT}}, not {value!r}")
        pattern = re.compile(valid_regex(str(value["regex"])))
        if pattern.search("") or not isinstance(value["with"], str):
            raise ValueError("regex must match some text, and with must be a text; correct them")
        try:
            pattern.sub(value["with"], "")
        except (re.error, IndexError) as error:
            raise ValueError(f"with has {error}; write a plain backslash twice") from None
    return value


Replacement = Annotated[Literal["email", "ip"] | Pattern, BeforeValidator(_known)]


def replacement_step(setting: str | Pattern) -> tuple[str, Callable[[str], str]]:
    """The name under which it is counted, and what it does. A pattern may raise TimeoutError."""
    if isinstance(setting, str):
        return setting, PRESETS[setting]
    pattern = re.compile(setting.regex)
    return setting.regex, lambda text: within_seconds(
        seconds_for(text), pattern.sub, setting.marker, text
    )
