"""tokmill trace FILE:RECORD: where a record of the user's files went, or why it went nowhere."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc
import pyarrow.parquet as pq

from tokmill.chunks.reader import ChunkRows
from tokmill.chunks.rows import ChunkFigures
from tokmill.chunks.trace import rows_with
from tokmill.core.errors import TokmillError
from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST, Artifact, damaged, open_artifact
from tokmill.documents.columns import FILE, RECORD, SOURCE
from tokmill.documents.figures import FETCH_REASONS, REJECTED, CleanFigures
from tokmill.documents.shards import SPLITS, shards_of
from tokmill.fetch.intake import Intake
from tokmill.fetch.raw import REJECTS
from tokmill.fetch.readers.records import Broken
from tokmill.fetch.sources.locate import Located, NoFilesError, Surroundings, locate
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.pipeline import clean, fetch
from tokmill.pipeline.paths import DATA, STORE, inputs_folder, read_pins
from tokmill.pipeline.project import Corpus, Project
from tokmill.report.page import explained

SHOWN_ROWS = 20


class Wanted(NamedTuple):
    source: Source
    name: str  # as in origins: relative to the source, and with any member of an archive
    record: int
    file: InputFile | None  # if it is on this machine


def _located(source: Source, hash_cache: Path | None = None) -> Located | None:
    """If it is on this machine."""
    with suppress(NoFilesError):
        return (
            locate(source, Surroundings(inputs_folder(), hash_cache)) if source.is_local else None
        )
    return None


def _changes(name: str, entry: Corpus, corpus: Artifact[CleanFigures]) -> list[str]:
    """What is no longer as it was when the corpus was built."""
    built, raw = corpus.manifest, corpus.manifest.upstream.get(f"raw/{name}")
    own, pinned = entry.clean.filter_file(inputs_folder()), read_pins().get("filters", {}).get(name)
    located = (_located(source, STORE / "hashes") for source in entry.sources)
    hashes = {each.hash for each in built.sources}
    changed = {
        "files": any(each and each.provenance.hash not in hashes for each in located),
        "sources": raw and raw.settings != fetch.recorded(entry.sources),
        "clean settings": built.settings
        != clean.recorded(entry.clean.settled(entry.has_own_heldout)),
        "filter": own and pinned and own.hash != pinned,
    }
    return [what for what, is_changed in changed.items() if is_changed]


def _candidates(sources: list[Source], given: str, record: int) -> list[Wanted]:
    """`given` is a path to a file of some sources; or else a name that any of them may have."""
    real, by_path, by_name = os.path.realpath(Path(given).expanduser()), [], []
    for source in sources:
        found, named = _located(source), None
        for file in found.files if found else ():
            if f"{real}/".startswith(f"{(own := os.path.realpath(file.address))}/"):
                by_path.append(Wanted(source, file.name + real.removeprefix(own), record, file))
            elif f"{given}/".startswith(f"{file.name}/"):
                named = file
        by_name.append(Wanted(source, given, record, named))
    return by_path or by_name


def _find(path: Path, columns: list[str], wanted: Wanted) -> Iterator[tuple[int, Json]]:
    """The rows whose first two columns have its file and record, and their numbers."""
    if not path.is_file():
        raise damaged(path)
    with pq.ParquetFile(str(path)) as file:
        if columns[0] not in file.schema_arrow.names:  # release 0.1 kept no origins
            return
        table = file.read(columns)
    same = pc.and_(pc.equal(table[0], wanted.name), pc.equal(table[1], wanted.record))
    for row in pc.indices_nonzero(same).to_pylist():
        yield row, table.slice(row, 1).to_pylist()[0]


def _in_chunks(
    project: Project, corpus: Artifact[CleanFigures], split: str, number: int
) -> Iterator[str]:
    for name, entry in project.chunks.items():
        if f"clean/{entry.corpus}" != corpus.label:
            continue
        folder = DATA / (label := f"chunks/{name}")
        chunks = open_artifact(folder, ChunkFigures) if (folder / MANIFEST).is_file() else None
        built_from = chunks and chunks.manifest.upstream.get(corpus.label)
        if not chunks or built_from != corpus.manifest.lineage[corpus.label]:
            yield f"{label}: not built from this corpus yet; run make"
            continue
        rows, found = ChunkRows(folder, split, False), rows_with(folder, split, number)
        unit = "tokens" if chunks.figures.dtype else "bytes"
        for row in islice(found, SHOWN_ROWS):
            own = (each for each in rows.segments(row).tolist() if each[4] == number)
            spans = ", ".join(f"{column}:{column + length}" for _, column, length, *_ in own)
            yield f"{label}: {split} row {row}, {unit} {spans}"
        if len(found) > SHOWN_ROWS:
            yield f"{label}: and {len(found) - SHOWN_ROWS:,} more rows, up to row {found[-1]}"
        if not found:
            yield f"{label}: in no row; mix, tokens, phases, tail or overlong can leave one out"


def _in_corpus(project: Project, corpus: Artifact[CleanFigures], wanted: Wanted) -> Iterator[str]:
    for split in SPLITS:
        start, verb = 0, "kept for training" if split == "train" else "held out"
        for shard in shards_of(corpus, split):
            is_own = shard.source == wanted.source.label
            for row, found in _find(shard.path, [FILE, RECORD, SOURCE], wanted) if is_own else ():
                place = f"row {row} of {shard.path.name}"
                yield f"{corpus.label}: {verb} under the label {found[SOURCE]}, in {place}"
                yield from _in_chunks(project, corpus, split, start + row)
            start += shard.amount.documents
    for name, source in (corpus.figures.dropped_files or {}).items():
        path, columns = corpus.folder / name, ["file", "record", "reason", "evidence"]
        for _, found in _find(path, columns, wanted) if source == wanted.source.label else ():
            yield _dropped(corpus.label, found["reason"], found["evidence"])


def _dropped(label: str, reason: str, evidence: str = "") -> str:
    return f"{label}: dropped as {reason} ({evidence or explained(reason).removesuffix('.')})"


def _why_not(name: str, corpus: Artifact[CleanFigures], wanted: Wanted) -> Iterator[str]:
    """Fetch lists only the broken records that it skips, so a local file is read again."""
    source, label, last = wanted.source, f"raw/{name}", 0
    with suppress(FileNotFoundError), (DATA / label / REJECTS).open("rb") as lines:
        for each in map(json.loads, lines):
            if (each["source"], each["file"], each["line"]) == (source.label, *wanted[1:3]):
                yield _dropped(label, REJECTED, each["reason"])
                return
    if not wanted.file:
        return
    reading = source.reading.model_copy(update={"on_error": "skip"})
    hint = ""
    with closing(Intake(reading).files([wanted.file])) as outcomes:
        for file, record, row, document in outcomes:
            if file != wanted.name:
                hint = hint or f"; in an archive, give a member, as in {file}:{record}"
                continue
            if record > wanted.record:
                hint = f"; the first is {file}:{record}"
                break
            if (last := record) < wanted.record:
                continue
            if document is None or isinstance(document, Broken):
                why = (REJECTED, document.reason) if document else (row.dropped,)
                yield _dropped(label, *why)
            elif corpus.figures.dropped_files is None:
                yield f"{corpus.label}: an earlier release built it, and listed no drops; run make"
            elif source.take:
                yield f"{label}: not read, since take ends the source before it"
            else:
                yield f"{label}: not read, since the file or its source has changed; run make"
            return
    hint = f"; the one before it is {wanted.name}:{last}" if last else hint
    yield f"{label}: no record starts there{hint}"


def trace_record(project: Project, target: str) -> Iterator[str]:
    given, _, number = target.rpartition(":")
    if not (given and number.isdecimal() and len(number) < 19):
        given, number = target, "1"
    if not int(number):
        raise TokmillError(f"{target}: records count from 1; the first is {given}:1")
    is_found, skipping = False, list[str]()
    for name, entry in project.corpora.items():
        folder = DATA / "clean" / name
        corpus = open_artifact(folder, CleanFigures) if (folder / MANIFEST).is_file() else None
        for wanted in _candidates(entry.sources, given, int(number)):
            unbuilt = "not built yet; run make. If clean drops everything, its error says why"
            lines = [f"clean/{name}: {unbuilt}"] if wanted.file else []
            if corpus:
                lines = [*_in_corpus(project, corpus, wanted)] or [*_why_not(name, corpus, wanted)]
                if lines and (changes := _changes(name, entry, corpus)):
                    since = f"built before a change to its {' and '.join(changes)}"
                    lines.insert(0, f"{corpus.label}: {since}, so this is out of date; run make")
                if not wanted.source.is_local:
                    skipping += [each for each in FETCH_REASONS if corpus.figures.dropped.get(each)]
            if lines:
                is_found = True
                yield f"{wanted.name}:{wanted.record} of {wanted.source.label}"
                yield from (f"  {line}" for line in lines)
    if not is_found:
        unlisted = ", ".join(each for each in dict.fromkeys(skipping) if each != REJECTED)
        raise TokmillError(
            f"{target} is in no corpus: no source has that file, or its exclude or format "
            "leaves it out"
            + f", or fetch skipped this record of a remote file ({unlisted})" * bool(unlisted)
            + "; give FILE:RECORD, a path or a name as origins have it and a number; or chunks/NAME"
        )
