"""fetch: a corpus's sources, as raw Parquet shards."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tokmill.core.console import plural, size, warn
from tokmill.core.errors import TokmillError
from tokmill.core.hub import Revision
from tokmill.core.manifest import Json, write_manifest
from tokmill.core.stage import Output
from tokmill.core.work import Job, Saved, Work
from tokmill.corpus import hub
from tokmill.corpus.inputs import InputFile
from tokmill.corpus.locate import locate, python_pin
from tokmill.corpus.pieces import Piece, plan
from tokmill.corpus.raw import REJECTS, read_piece
from tokmill.corpus.readers.columnar import decoding
from tokmill.corpus.readers.detect import format_of
from tokmill.corpus.readers.records import UnreadableError
from tokmill.corpus.sources import Source

SMALL = 8_000_000  # bytes of input that one process reads sooner than two can start


def fetch(sources: list[Source], out: Output, commit_of: Callable[[Revision], str]) -> str:
    located = [
        locate(source, f"corpora.{out.name}.sources[{index}]", commit_of)
        for index, source in enumerate(sources)
    ]
    shards: list[Json] = []
    known: dict[str, Json] = {}
    by_source: dict[str, Counter[str]] = {}
    for source, (files, _) in zip(sources, located, strict=True):
        counts = by_source.setdefault(source.label, Counter())
        lines_before = 0
        for piece, saved in _read(source, files, out.work):
            counts.update(saved.result["counts"])
            for shard in saved.result["shards"]:
                file = f"part-{len(shards):05d}.parquet"
                known[file] = saved.place(shard["file"], out.folder / file)
                shards.append(shard | {"file": file, "source": source.label})
                counts.update(kept=shard["documents"], bytes=shard["bytes"])
            lines_before = lines_before if piece.span and piece.span.start else 0
            if saved.result["counts"]["rejected"]:
                _gather_rejects(saved.folder, out.folder, source.label, lines_before)
            lines_before += saved.result["lines"]

    total = sum(by_source.values(), Counter[str]())
    if not total["kept"]:
        raise TokmillError(f"corpora.{out.name}: {_why_empty(total, out.folder)}")
    for label, counts in by_source.items():
        if not counts["kept"]:
            warn(f"{out.label}: source {label} gave no documents")
    if total["rejected"]:
        warn(f"{out.label}: {plural(total['rejected'], 'broken record')} set aside in {REJECTS}")
    write_manifest(
        out.folder,
        out.label,
        {"sources": [source.plain("path") for source in sources]},
        _figures(total)
        | {
            "by_source": {label: _figures(each) for label, each in by_source.items()},
            "shards": shards,
        },
        sources=[
            _provenance(source, len(files), pin)
            for source, (files, pin) in zip(sources, located, strict=True)
        ],
        known=known,
    )
    notes = "".join(
        f", {total[key]:,} {key}" for key in ("rejected", "unsampled", "repaired") if total[key]
    )
    return (
        f"{out.label}: {plural(total['kept'], 'document')} ({size(total['bytes'])}) from "
        f"{plural(sum(len(each.files) for each in located), 'file')} in "
        f"{plural(len(shards), 'shard')}{notes}{out.work.reuse(read_piece)}"
    )


def _figures(counts: Counter[str]) -> Json:
    dropped = {reason: counts[reason] for reason in ("rejected", "unsampled")}
    return {key: counts[key] for key in ("read", "kept", "repaired", "bytes")} | {
        "dropped": dropped
    }


def _provenance(source: Source, files: int, pin: Json) -> Json:
    """A local path is left out: it differs between machines, and is nobody else's business."""
    told = {"hub", "pypi", "sha256", "config", "split", "field", "take", "sample"}
    settings = {key: value for key, value in source.plain().items() if key in told}
    return {"name": source.label, "files": files, **settings, **pin}


def _why_empty(total: Counter[str], folder: Path) -> str:
    if total["unsampled"]:
        return f"sample keeps none of the {plural(total['read'], 'row')}; raise it"
    if total["rejected"]:
        with (folder / REJECTS).open("rb") as rejects:
            first = json.loads(rejects.readline())
        return f"every record is broken, as at {first['file']}:{first['line']}: {first['reason']}"
    return "the corpus is empty: its files hold no documents; check the sources"


def _gather_rejects(piece: Path, folder: Path, source: str, lines_before: int) -> None:
    with (piece / REJECTS).open("rb") as records, (folder / REJECTS).open("ab") as rejects:
        for record in map(json.loads, records):
            record = {"source": source, **record, "line": record["line"] + lines_before}
            rejects.write(json.dumps(record).encode() + b"\n")


def _read(source: Source, files: list[InputFile], work: Work) -> list[tuple[Piece, Saved]]:
    """Read the pieces that `take` leaves, and download no others where their rows can be known."""
    reading = source.reading
    pieces = plan(files, reading)
    settings = reading.plain()
    python = python_pin(source)

    def run(wanted: list[tuple[Piece, int | None]]) -> list[tuple[Piece, Saved]]:
        jobs = [
            Job((piece.key(), settings, take, python), (piece, reading, take))
            for piece, take in wanted
        ]
        large = python or sum(file.size for file in files) > SMALL
        saved = work.run(read_piece, jobs, holds_gil=bool(large), resumes=True)
        return [(piece, entry) for (piece, _), entry in zip(wanted, saved, strict=True)]

    whole: list[tuple[Piece, int | None]] = [(piece, None) for piece in pieces]
    if source.take is None:
        return run(whole)
    if isinstance(source.take, int):
        done, left = [], source.take
        for piece in pieces:
            if left:
                done += run([(piece, left)])
                left -= done[-1][1].result["counts"]["read"]
        return done
    if all(format_of(file.name, reading) == "parquet" for file in files) and source.hub:
        rows = [_parquet_rows(file) for file in files]  # each file of a Hub source is one piece
    else:
        rows = [saved.result["counts"]["read"] for _, saved in run(whole)]
    wanted: list[tuple[Piece, int | None]] = []
    left = round(sum(rows) * round(source.take * 100, 10) / 100)  # as `datasets` rounds
    for piece, count in zip(pieces, rows, strict=True):
        if left > 0:
            wanted.append((piece, left if left < count else None))
        left -= count
    return run(wanted)


def _parquet_rows(file: InputFile) -> int:
    try:
        with decoding("Parquet"):
            return hub.parquet_rows(file)
    except UnreadableError as error:
        raise TokmillError(f"{file}: {error}") from None
