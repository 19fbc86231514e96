"""Read as much of a source as `take` asks for, add up what it gave, and say what to know of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import plural
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.figures import NOT_A_PAGE, REJECTED, Fetched
from tokmill.fetch.inputs import Input, plan
from tokmill.fetch.intake import Noted
from tokmill.fetch.raw import MAX_LABELS, NO_DROPS, ReadInput, read_input, too_many_labels
from tokmill.fetch.readers.columnar import decoding
from tokmill.fetch.readers.formats import archive_kind, format_of
from tokmill.fetch.readers.records import naming
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.sources import hub
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.fetch.splits import splits_of, strays

SMALL = 8_000_000  # bytes of input that one process reads sooner than two can start


class SavedInput(NamedTuple):
    saved: Saved[ReadInput]
    lines_before: int  # what to add to its line numbers


def read_source(source: Source, files: list[InputFile], work: Work) -> list[SavedInput]:
    reading = source.reading
    planned = plan(files, reading)
    large = bool(source.python) or sum(file.size for file in files) > SMALL

    def read(wanted: list[tuple[Input, int | None]]) -> list[Saved[ReadInput]]:
        calls = [(given, _for_input(given, reading), take, source.python) for given, take in wanted]
        return work.run(read_input, calls, holds_gil=large, resumes=True)

    whole: list[tuple[Input, int | None]] = [(given, None) for given in planned]
    if source.take is None:
        done = read(whole)
    elif isinstance(source.take, int):
        done, left = [], source.take
        for given in planned:
            if left:
                done += read([(given, left)])
                left -= done[-1].result.read
    elif source.hub and all(format_of(file.name, reading) == "parquet" for file in files):
        rows = [_parquet_rows(file) for file in files]  # each file of a Hub source is one input
        done = read(_first_share(planned, rows, source.take))
    else:
        rows = [saved.result.read for saved in read(whole)]
        done = read(_first_share(planned, rows, source.take))

    inputs, lines = [], 0
    for given, saved in zip(planned, done, strict=False):
        lines = lines if given.span and given.span.start else 0
        inputs.append(SavedInput(saved, lines))
        lines += saved.result.lines
    return inputs


def _for_input(given: Input, reading: Reading) -> Reading:
    """Files are excluded before this, so a change to `exclude` need only reread archives."""
    has_archive = any(archive_kind(file.name, reading) for file in given.files)
    return reading if has_archive else reading.model_copy(update={"exclude": []})


def _first_share(
    planned: list[Input], rows: list[int], share: float
) -> list[tuple[Input, int | None]]:
    """The inputs that hold a share of the rows; the last with how many of its own are wanted."""
    wanted = []
    left = round(sum(rows) * round(share * 100, 10) / 100)  # as `datasets` rounds
    for given, count in zip(planned, rows, strict=True):
        if left > 0:
            wanted.append((given, left if left < count else None))
        left -= count
    return wanted


def _parquet_rows(file: InputFile) -> int:
    with naming(file), decoding("Parquet"):
        return hub.parquet_rows(file)


NOTHING = Fetched(dropped=NO_DROPS)


def by_label(source: Source, inputs: list[SavedInput]) -> dict[str, Fetched]:
    """Stops if the settings name a field that decides something, and that no record has."""
    found: dict[str, list[Fetched]] = defaultdict(list)
    for one in inputs:
        for label, counts in one.saved.result.by_label.items():
            found[label or source.label].append(counts)
    labels = {label: total(Fetched, found[label]) for label in sorted(found)}
    if len(kept := [label for label in labels if labels[label].kept]) > MAX_LABELS:
        raise too_many_labels(str(source.source_field), kept)
    never = _never_found(inputs)
    for role in ("user", "assistant"):
        names = getattr(source.conversation, role, [])
        if names and set(names).issubset(never):
            problem = f"no record has the field {names[0]}; correct it"
            raise SettingError(f"conversation.{role}", problem)
    for name in never:
        if name in source.where or name == source.source_field:
            setting = "where" if name in source.where else "source_field"
            raise SettingError(setting, _no_field(name, source))
    return labels or {source.label: NOTHING}


def _no_field(name: str, source: Source) -> str:
    for folder in (source.path or "").split("/"):
        key, _, value = folder.partition("=")
        if key.lower() == name.lower() and value and "*" not in value:
            return (
                f"no record has the field {name}, since a folder that path spells out gives none; "
                f"in path, write {key}=* for {folder}"
            )
    return f"no record has the field {name}; correct it"


def _absent(inputs: list[SavedInput]) -> Counter[str]:
    return sum((Counter(one.saved.result.absent) for one in inputs), Counter[str]())


def _never_found(inputs: list[SavedInput]) -> list[str]:
    counts = total(Fetched, (each for one in inputs for each in one.saved.result.by_label.values()))
    records = counts.read - counts.dropped.get(REJECTED, 0) - counts.dropped.get(NOT_A_PAGE, 0)
    return [name for name, count in _absent(inputs).items() if count >= records]


def warnings(source: Source, files: list[InputFile], inputs: list[SavedInput]) -> Iterator[str]:
    results, never = [one.saved.result for one in inputs], _never_found(inputs)
    if not any(result.shards for result in results):
        yield f"source {source.label} gave no documents"
    for text in strays([splits_of(files, source), *(each.members for each in results)], source):
        yield f"source {source.label}: {text}"
    for name in never:
        yield f"source {source.label}: {_no_field(name, source)}"
    for name, count in _absent(inputs).items():
        if name in source.where and name not in never:
            lacking = f"{plural(count, 'record')} without it"
            yield f"source {source.label}: where takes {name} for empty in {lacking}"
    if source.source_field and (
        count := sum(each.by_label.get("", NOTHING).kept for each in results)
    ):
        lacking = f"{plural(count, 'document')} with no {source.source_field}"
        yield f"{lacking} got the label {source.label}"
    if source.format == "gettext" and isinstance(wanted := source.where.get("locale"), list):
        found = {label for each in results for label in each.locales}
        for locale in (each for each in map(str, wanted) if each not in found):
            yield f"source {source.label}: no catalogue is for {locale}; {suggest(locale, found)}"
    is_whole = "documents" not in source.model_fields_set
    if source.hub and is_whole and any("txt" in result.formats for result in results):
        yield (
            f"source {source.label}: each text file is one document, where load_dataset gives a "
            "row for each line; set documents: line, or documents: file to say that this is meant"
        )
    notes: dict[str, Noted] = {}
    for one in inputs:
        for text, each in one.saved.result.notes.items():
            first = notes.get(text) or Noted(
                0, each.file, each.record and each.record + one.lines_before
            )
            notes[text] = Noted(first.count + each.count, first.file, first.record)
    yield from (each.told(text) for text, each in notes.items())


def shared_names(sources: list[Source]) -> Iterator[str]:
    """Warnings about sources that have the same label by accident."""
    first: dict[str, Source] = {}
    for source in sources:
        if source.label_field:
            continue
        other = first.setdefault(source.label, source)
        by_default = not (source.name and other.name)
        if other is not source and by_default and source.use == other.use:
            yield (
                f"two sources are both named {source.label}, and count as one in reports, weights "
                "and mixes; give each a name (the same one, if that is meant)"
            )
