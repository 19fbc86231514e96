"""The settings `quality` and `quality_by_source`, and the table of rule sets."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainSerializer

from tokmill.clean.quality import c4, fineweb, gopher_quality, gopher_repetition
from tokmill.clean.quality.c4 import C4
from tokmill.clean.quality.fineweb import FineWeb
from tokmill.clean.quality.gopher_quality import GopherQuality
from tokmill.clean.quality.gopher_repetition import GopherRepetition
from tokmill.core.errors import suggest
from tokmill.core.settings import Settings, one_or_many

RULE_SETS = {
    "gopher_repetition": gopher_repetition.RULE_SET,
    "gopher_quality": gopher_quality.RULE_SET,
    "c4": c4.RULE_SET,
    "fineweb": fineweb.RULE_SET,
}
# By the reason for a drop, which names the setting to change
RULES = {
    f"{name}.{setting}": rule
    for name, each in RULE_SETS.items()
    for setting, rule in each.rules.items()
}
_OFF = {"line_phrases": "[]", "min_line_words": "0"}  # settings of c4 that take no null


class Chosen(Settings):
    """One rule set: its name alone, or its name with the limits that differ from the defaults."""

    gopher_repetition: GopherRepetition | None = None
    """Against repeated lines, paragraphs and runs of words."""
    gopher_quality: GopherQuality | None = None
    """For the length, the words and the marks of prose."""
    c4: C4 | None = None
    """Removes lines such as menus and cookie notices; against code, and text with few sentences."""
    fineweb: FineWeb | None = None
    """Against lists, and lines that are not sentences."""

    @property
    def name(self) -> str:
        [name] = self.model_fields_set
        return name

    @property
    def limits(self) -> Settings:
        limits: Settings = getattr(self, self.name)
        return limits


def _chosen(value: object) -> object:
    if value is None:
        raise ValueError("expected a rule set, not null; for no rules at all, write []")
    value = {value: None} if isinstance(value, str) else value
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError(
            "expected one rule set in each item of the list, as in [c4, {fineweb: "
            f"{{min_line_punctuation: 0.1}}}}], not {value!r}"
        )
    [(name, limits)] = value.items()
    if name not in RULE_SETS:
        raise ValueError(f"unknown rule set {name!r}; {suggest(str(name), RULE_SETS)}")
    for setting, off in _OFF.items() if name == "c4" and isinstance(limits, dict) else ():
        if limits.get(setting, off) is None:
            raise ValueError(f"c4.{setting} cannot be null; to turn it off, write {off}")
    return {name: {} if limits is None else limits}


def _written(chosen: Chosen) -> object:
    """As in params.yaml. A limit that is off must stay, which `Settings.plain` would leave out."""
    limits = chosen.limits.model_dump(mode="json", exclude_defaults=True)
    return {chosen.name: limits} if limits else chosen.name


_Given = Literal[*RULE_SETS] | Chosen  # type: ignore[valid-type]
_Entry = Annotated[
    Chosen, BeforeValidator(_chosen, json_schema_input_type=_Given), PlainSerializer(_written)
]
RuleSets = Annotated[list[_Entry], one_or_many(_Given)]


class Quality(Settings):
    quality: RuleSets | None = None
    """Rule sets for English prose, applied in turn: `gopher_repetition`, `gopher_quality`, `c4` and
    `fineweb`. Other limits are given as in `{fineweb: {min_line_punctuation: 0.1}}`."""
    quality_by_source: dict[str, RuleSets] | None = None
    """For some labels, the list to use in place of `quality`. `{code: []}` leaves one alone. With
    `label_by_language`, a document goes by its source's label if that is here, and else by its
    language."""

    @property
    def left_alone(self) -> list[str]:
        return [label for label, own in (self.quality_by_source or {}).items() if not own]

    def rule_sets(self, label: str) -> list[Chosen]:
        return (self.quality_by_source or {}).get(label, self.quality or [])

    def limits_of(self, reason: str) -> list[float]:
        """Those that one of RULES has, for any label."""
        name, _, setting = reason.partition(".")
        lists = [self.quality or [], *(self.quality_by_source or {}).values()]
        found = {
            getattr(each.limits, setting) for own in lists for each in own if each.name == name
        }
        return sorted(found - {None})
