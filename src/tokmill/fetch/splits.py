"""Files that are read with the training data, although their names say that they are none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tokmill.fetch.readers.formats import archive_kind, format_of
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.sources.source import InputFile

NAMED = 12  # files in a warning
_SPLIT = re.compile(  # the words by which `datasets` finds splits
    r"(?<![^-._ 0-9/=])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
    r"(?![^-._ 0-9/])"
)
_ABOUT = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|datasheet|(data|dataset)[-_]?card"
    r"|dataset_infos?)([-_.].*)?"
)
_AUTO = Reading()


@dataclass
class Splits:
    """How many files there are of each role, and the names of the first few."""

    counts: dict[str, int] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str) -> None:
        role = _role(name)
        self.counts[role] = self.counts.get(role, 0) + 1
        if role in ("held out", "about") and self.counts[role] <= NAMED:
            self.names.setdefault(role, []).append(name)


def splits_of(files: Iterable[InputFile], reading: Reading) -> Splits:
    """But for archives, whose members are known only when they are read."""
    splits = Splits()
    for file in files:
        if not archive_kind(file.name, reading):
            splits.add(file.name)
    return splits


def _role(name: str) -> str:
    """
    >>> [*map(_role, ["train_test/dev-01.csv", "LICENSE", "train/a.txt", "latest.csv", "a.py"])]
    ['held out', 'about', 'data', 'data', 'other']
    """
    kind = format_of(name := name.lower(), _AUTO)
    if _ABOUT.fullmatch(base := name.rpartition("/")[2]) and (kind == "txt" or "dataset" in base):
        return "about"
    if words := _SPLIT.findall(name):
        return "data" if words[-1].startswith("train") else "held out"
    return "other" if kind == "txt" else "data"


def strays(parts: Iterable[Splits], reading: Reading) -> Iterator[str]:
    """Warnings. A folder of code or prose has tests and a README too, so most must be data."""
    parts = list(parts)
    counts = sum((Counter(each.counts) for each in parts), Counter[str]())
    if reading.use in ("heldout", "avoid") or counts["data"] < max(1, counts["other"]):
        return
    advice = {
        "held out": "for training too, although named as another split; list that under exclude, "
        "and give it a source with use: heldout or use: avoid",
        "about": "as data too, although named as a description; list that under exclude",
    }
    for role, text in advice.items():
        if names := [name for each in parts for name in each.names.get(role, [])][:NAMED]:
            more = f" and {counts[role] - len(names):,} more" if counts[role] > len(names) else ""
            yield f"{', '.join(names)}{more}: read {text}"
