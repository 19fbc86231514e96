"""Share a function's keywords out among the settings classes that know them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from tokmill.api.texts import FOR_FILES, FOR_RECORDS
from tokmill.core.errors import SettingError, suggest
from tokmill.core.settings import Settings, validate
from tokmill.fetch.sources.source import Source

READING = (*FOR_RECORDS, *FOR_FILES)

S = TypeVar("S", bound=Settings)


def _plain(value: Any) -> Any:
    """As params.yaml would give it."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if hasattr(value, "item") and not getattr(value, "shape", ()) else value


class Keywords:
    """Raises SettingError for one that neither `kinds` nor the readers know."""

    def __init__(self, given: Mapping[str, Any], kinds: Iterable[type[Settings]] = ()) -> None:
        known = [*(name for kind in kinds for name in kind.model_fields), *READING]
        for name in given:
            if name not in known:
                raise SettingError(name, f"unknown setting; {suggest(name, dict.fromkeys(known))}")
        self.given = {name: _plain(value) for name, value in given.items()}

    def of(self, kind: type[S]) -> S:
        return validate(self._only(kind.model_fields), kind)

    @property
    def source(self) -> Source:
        return validate({"path": "."} | self._only(READING), Source)

    def _only(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.given[name] for name in names if name in self.given}
