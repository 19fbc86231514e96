"""Read as much of a source as `take` asks for, add up what it gave, and say what to know of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import plural
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.figures import NOT_A_PAGE, REJECTED, Fetched
from tokmill.fetch.inputs import Piece, plan
from tokmill.fetch.raw import MAX_LABELS, NO_DROPS, Noted, ReadPiece, read_piece, too_many_labels
from tokmill.fetch.readers.columnar import decoding
from tokmill.fetch.readers.formats import archive_kind, format_of
from tokmill.fetch.readers.records import naming
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.sources import hub
from tokmill.fetch.sources.source import InputFile, Source

SMALL = 8_000_000  # bytes of input that one process reads sooner than two can start


class Part(NamedTuple):
    saved: Saved[ReadPiece]
    lines_before: int  # what to add to its line numbers


def read_source(source: Source, files: list[InputFile], work: Work) -> list[Part]:
    reading = source.reading
    pieces = plan(files, reading)
    large = bool(source.python) or sum(file.size for file in files) > SMALL

    def read(wanted: list[tuple[Piece, int | None]]) -> list[Saved[ReadPiece]]:
        calls = [(piece, _for_piece(piece, reading), take, source.python) for piece, take in wanted]
        return work.run(read_piece, calls, holds_gil=large, resumes=True)

    whole: list[tuple[Piece, int | None]] = [(piece, None) for piece in pieces]
    if source.take is None:
        done = read(whole)
    elif isinstance(source.take, int):
        done, left = [], source.take
        for piece in pieces:
            if left:
                done += read([(piece, left)])
                left -= done[-1].result.read
    elif source.hub and all(format_of(file.name, reading) == "parquet" for file in files):
        rows = [_parquet_rows(file) for file in files]  # each file of a Hub source is one piece
        done = read(_first_share(pieces, rows, source.take))
    else:
        rows = [saved.result.read for saved in read(whole)]
        done = read(_first_share(pieces, rows, source.take))

    parts, lines = [], 0
    for piece, saved in zip(pieces, done, strict=False):
        lines = lines if piece.span and piece.span.start else 0
        parts.append(Part(saved, lines))
        lines += saved.result.lines
    return parts


def _for_piece(piece: Piece, reading: Reading) -> Reading:
    """Files are excluded before this, so a change to `exclude` need only reread archives."""
    has_archive = any(archive_kind(file.name, reading) for file in piece.files)
    return reading if has_archive else reading.model_copy(update={"exclude": []})


def _first_share(
    pieces: list[Piece], rows: list[int], share: float
) -> list[tuple[Piece, int | None]]:
    """The pieces that hold a share of the rows; the last with how many of its own are wanted."""
    wanted = []
    left = round(sum(rows) * round(share * 100, 10) / 100)  # as `datasets` rounds
    for piece, count in zip(pieces, rows, strict=True):
        if left > 0:
            wanted.append((piece, left if left < count else None))
        left -= count
    return wanted


def _parquet_rows(file: InputFile) -> int:
    with naming(file), decoding("Parquet"):
        return hub.parquet_rows(file)


NOTHING = Fetched(dropped=NO_DROPS)


def by_label(source: Source, parts: list[Part]) -> dict[str, Fetched]:
    """Stops if the settings name a field that decides something, and that no record has."""
    found: dict[str, list[Fetched]] = defaultdict(list)
    for part in parts:
        for label, counts in part.saved.result.by_label.items():
            found[label or source.label].append(counts)
    labels = {label: total(Fetched, found[label]) for label in sorted(found)}
    if len(kept := [label for label in labels if labels[label].kept]) > MAX_LABELS:
        raise too_many_labels(str(source.source_field), kept)
    never = _never_found(parts)
    for role in ("user", "assistant"):
        names = getattr(source.conversation, role, [])
        if names and set(names).issubset(never):
            problem = f"no record has the field {names[0]}; correct it"
            raise SettingError(f"conversation.{role}", problem)
    for name in never:
        if name in source.where or name == source.source_field:
            setting = "where" if name in source.where else "source_field"
            raise SettingError(setting, f"no record has the field {name}; correct it")
    return labels or {source.label: NOTHING}


def _absent(parts: list[Part]) -> Counter[str]:
    return sum((Counter(part.saved.result.absent) for part in parts), Counter[str]())


def _never_found(parts: list[Part]) -> list[str]:
    counts = total(
        Fetched, (each for part in parts for each in part.saved.result.by_label.values())
    )
    records = counts.read - counts.dropped.get(REJECTED, 0) - counts.dropped.get(NOT_A_PAGE, 0)
    return [name for name, count in _absent(parts).items() if count >= records]


def warnings(source: Source, parts: list[Part]) -> Iterator[str]:
    results, never = [part.saved.result for part in parts], _never_found(parts)
    if not any(result.shards for result in results):
        yield f"source {source.label} gave no documents"
    for name in never:
        yield f"source {source.label}: no record has the field {name}; correct it"
    for name, count in _absent(parts).items():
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
    for part in parts:
        for text, each in part.saved.result.notes.items():
            first = notes.get(text) or Noted(
                0, each.file, each.record and each.record + part.lines_before
            )
            notes[text] = Noted(first.count + each.count, first.file, first.record)
    for text, each in notes.items():
        more = f" (and {each.count - 1:,} more)" if each.count > 1 else ""
        yield f"{each.file}{f':{each.record}' if each.record else ''}{more}: {text}"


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
