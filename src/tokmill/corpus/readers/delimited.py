"""CSV and TSV. Every cell is text: `NA` and `007` stay as they are."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from tokmill.corpus.readers.records import (
    Broken,
    Records,
    UnreadableError,
    match_name,
    no_field,
    too_large,
    wanted_fields,
)
from tokmill.corpus.readers.settings import Reading
from tokmill.corpus.readers.streams import NOT_UTF8, Opened, with_newlines

DELIMITERS = ",;\t|"
TITLE_ROWS = 50  # how far down the header may be
ONE_COLUMN = "\udfff"  # a delimiter that no text holds
_UNDECODED = re.compile("[\udc80-\udcff]")


class Header(NamedTuple):
    delimiter: str
    row: int
    names: list[str]


def _reader(lines: Any, delimiter: str, reading: Reading, **options: bool) -> Any:
    csv.field_size_limit(max(reading.max_document_size, 1 << 17))
    quoting = csv.QUOTE_MINIMAL if reading.quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, **options)  # type: ignore[arg-type]


def top_rows(head: bytes, reading: Reading) -> list[Header]:
    """The first rows, read with each delimiter that the file may have."""
    text = head.decode(errors="replace")
    stated = re.match(r'"?sep=(.)', text)  # Excel's way to name it
    return [
        Header(delimiter, index, row)
        for delimiter in reading.delimiter or (stated[1] if stated else DELIMITERS)
        for index, row in enumerate(
            islice(_reader(io.StringIO(text, None), delimiter, reading, strict=False), TITLE_ROWS)
        )
    ]


def likely_header(rows: list[Header]) -> Header:
    """The first of the rows that are as wide as most are."""
    filled = [row for row in rows if any(row.names)] or [Header(",", 0, [])]
    shapes = [(row.delimiter, len(row.names)) for row in filled]
    shape = max(shapes, key=lambda each: (each[1] > 1, shapes.count(each)))
    alike = [row for row, each in zip(filled, shapes, strict=True) if each == shape]
    return next((row for row in alike[:5] if all(row.names)), alike[0])


def _find_header(head: bytes, reading: Reading) -> tuple[Header, int]:
    """The first row that names the field, and the field's column."""
    rows = top_rows(head, reading)
    for field in wanted_fields(reading):
        if naming := [row for row in rows if match_name(field, row.names) is not None]:
            header = min(naming, key=lambda row: (row.row, -len(row.names)))
            if len(header.names) == 1:  # a title can be the very word
                below = likely_header(rows)
                if below in naming and len(below.names) > 1:
                    header = below
                elif not reading.delimiter:
                    header = header._replace(delimiter=ONE_COLUMN)
            name = str(match_name(field, header.names))
            if header.names.count(name) > 1:
                raise UnreadableError(f"two columns are named {name}; rename one, or set field")
            return header, header.names.index(name)
    raise UnreadableError(no_field(reading, likely_header(rows).names))


def read_delimited(file: Opened, reading: Reading) -> Records:
    head, stream = file
    if not head.strip():
        return
    header, column = _find_header(head, reading)
    raw: list[str] = []  # the lines of the current row

    def lines() -> Iterator[str]:
        source = with_newlines(stream)
        while line := source.readline(reading.max_document_size + 2):
            if len(line) > reading.max_document_size + 1:
                raise csv.Error("field larger than field limit")
            raw.append(line.decode(errors="surrogateescape"))
            yield raw[-1]

    source = lines()
    titles = _reader(source, header.delimiter, reading, strict=False)
    # A header such as `id, text` shows that the space belongs to the delimiter.
    spaced = len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])
    rows = _reader(source, header.delimiter, reading, strict=True, skipinitialspace=spaced)
    line = 1
    try:
        list(islice(titles, header.row + 1))
        line += len(raw)
        raw.clear()
        for row in rows:
            if any(cell.strip() for cell in row):
                yield line, _cell(row, column, len(header.names), "".join(raw))
            line += len(raw)
            raw.clear()
    except csv.Error as error:  # nothing shows where the next row starts, so it is never skipped
        if "field limit" in str(error):
            raise UnreadableError(too_large(reading, "").reason, line) from None
        advice = "mend the row, or set quotes: false if quotes are part of the text"
        raise UnreadableError(f"a quote is not closed properly; {advice}", line) from None


def _cell(row: list[str], column: int, width: int, raw: str) -> str | Broken:
    if len(row) <= column or any(row[width:]):
        reason = f"{len(row)} cells under a header of {width}; quote the text, or set delimiter"
    elif _UNDECODED.search(row[column]):
        reason = NOT_UTF8
    else:
        return row[column]
    return Broken(reason, raw.encode(errors="surrogateescape"))
