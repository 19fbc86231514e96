"""Drop documents in other languages, as py3langid detects them. Its model is in its package."""

import re
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import Field

from tokmill.clean.filters.filter import Check, Drop, Filter
from tokmill.core.errors import SettingError, suggest
from tokmill.core.settings import Settings, one_or_many
from tokmill.documents.documents import Document

CHARS = 2000  # from the middle of a document, where there are fewer menus
_WORD = re.compile(r"[^\W\d_]+")
UNDETERMINED = "und"
CHINESE = ("yue", "wuu")  # the model takes some Traditional Chinese for one of these


class Languages(Settings):
    languages: Annotated[Annotated[list[str], Field(min_length=1)] | None, one_or_many(str)] = None
    """Keep only documents in these languages, by ISO 639 code: `[ru, uk]`. Needs the extra
    `languages`."""
    label_by_language: bool | None = None
    """Make each document's detected language its source label. Needs that extra too."""


@cache
def _identifier() -> Any:
    try:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier
    except ImportError:
        advice = "install tokmill's extra languages: pip install '/path/to/tokmill[languages]'"
        raise SettingError("languages", f"detecting them needs py3langid; {advice}") from None
    return LanguageIdentifier.from_model_file(MODEL_FILE)


@lru_cache(maxsize=1)
def _detect(text: str) -> str:
    if not any(map(str.isalpha, text)):
        return UNDETERMINED
    # The model knows few words in capitals or in Title Case.
    initials = [word[0] for word in _WORD.findall(text)]
    if 2 * sum(map(str.isupper, initials)) > len(initials):
        text = text.replace("İ", "i").lower()  # İ would keep its dot as a mark
    return str(_identifier().classify(text)[0])


def language_of(document: Document, settings: Languages) -> str:
    start = max(0, len(text := document.text) - CHARS) // 2
    found = _detect(text[start : start + CHARS])
    return "zh" if found in CHINESE and found not in (settings.languages or ()) else found


def _make(settings: Languages) -> Check | None:
    if not (wanted := settings.languages):
        return None
    known = [*sorted(_identifier().labels), UNDETERMINED]
    for code in (each for each in wanted if each not in known):
        raise SettingError(
            "languages", f"{code} is no code that py3langid has; {suggest(code, known)}"
        )

    def check(document: Document) -> Drop | None:
        found = language_of(document, settings)
        return None if found in wanted else Drop("language", f"detected as {found}")

    return check


FILTER = Filter(
    Languages,
    {"language": "It is in none of the languages that the settings keep."},
    _make,
    always_counted=False,
)
