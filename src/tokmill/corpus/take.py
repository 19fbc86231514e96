"""Read as much of a source as `take` asks for, and download no more than that needs."""

from typing import NamedTuple

from tokmill.core.work import Saved, Work
from tokmill.corpus.pieces import Piece, plan
from tokmill.corpus.raw import ReadPiece, read_piece
from tokmill.corpus.readers.columnar import decoding
from tokmill.corpus.readers.formats import archive_kind, format_of
from tokmill.corpus.readers.records import naming
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.sources import hub
from tokmill.corpus.sources.files import InputFile
from tokmill.corpus.sources.settings import Source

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
