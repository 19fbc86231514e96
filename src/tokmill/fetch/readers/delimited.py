"""CSV and TSV. Every cell is text: `NA` and `007` stay as they are."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import Any, NamedTuple

from tokmill.fetch.readers.fields import anchors, from_record, needed, no_field, table_notes
from tokmill.fetch.readers.lookup import match_name
from tokmill.fetch.readers.records import (
    Broken,
    Content,
    Note,
    Records,
    UnreadableError,
    too_large,
    undecodable,
)
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened, with_newlines

DELIMITERS = ",;\t|"
TITLE_ROWS = 50  # how far down the header may be
ONE_COLUMN = "\udfff"  # a delimiter that no text holds
SWALLOWED = (
    "a quoted cell holds lines that look like rows, so they are one document; "
    "if quotes are part of the text, set quotes: false"
)
_UNDECODED = re.compile("[\udc80-\udcff]")


class Header(NamedTuple):
    delimiter: str
    row: int
    names: list[str]


@cache
def _parser(limit: int) -> Any:
    """A copy of the `csv` module's core, since the limit on a field holds for a whole module."""
    spec: Any = find_spec("_csv")
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(max(limit, 1 << 17))
    return module


def _reader(lines: Any, delimiter: str, reading: Reading, **options: bool) -> Any:
    quoting = csv.QUOTE_MINIMAL if reading.quotes else csv.QUOTE_NONE
    parser = _parser(reading.max_document_size)
    return parser.reader(lines, delimiter=delimiter, quoting=quoting, **options)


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


def _find_header(head: bytes, reading: Reading) -> Header:
    """The first row that names the field."""
    rows = top_rows(head, reading)
    if reading.takes_all:
        return likely_header(rows)
    for field in anchors(reading):
        if naming := [row for row in rows if match_name(field, row.names) is not None]:
            header = min(naming, key=lambda row: (row.row, -len(row.names)))
            if len(header.names) == 1:  # a title can be the very word
                below = likely_header(rows)
                if below in naming and len(below.names) > 1:
                    header = below
                elif not reading.delimiter:
                    header = header._replace(delimiter=ONE_COLUMN)
            return header
    reason = no_field(reading, likely_header(rows).names)
    raise UnreadableError(f"{reason}, and header: false if that row is data")


def numbered_header(head: bytes, reading: Reading, usual: str) -> Header:
    """For a table with no header. `usual` is the delimiter that its extension promises."""
    rows = top_rows(head, reading)
    rows = [row for row in rows if any(row.names)]
    fitting = [each for each in dict.fromkeys(row.delimiter for row in rows) if _fits(rows, each)]
    if "\t" in fitting:  # text holds commas, but hardly a tab on every line
        fitting = ["\t"]
    elif len(fitting) > 1:
        raise UnreadableError(f"both {fitting[0]} and {fitting[1]} give even rows; set delimiter")
    chosen = next(iter(fitting), usual)
    widest = likely_header([row for row in rows if row.delimiter == chosen] or rows)
    above = 0 if re.match(rb'"?sep=.', head) else -1
    return Header(widest.delimiter, above, [str(number + 1) for number in range(len(widest.names))])


def _fits(rows: list[Header], delimiter: str) -> bool:
    """Whether a delimiter cuts most rows into the same number of cells, and none inside quotes."""
    own = [row.names for row in rows if row.delimiter == delimiter]
    (width, count), *_ = Counter(map(len, own)).most_common()
    cut_quotes = all(any(cell.count('"') % 2 for cell in row) for row in own)
    return width > 1 and count >= 0.8 * len(own) and not cut_quotes


def _columns(header: Header, reading: Reading, head: bytes) -> dict[str, int]:
    """The place of each column that is used, by its name."""
    holds_json = re.search(rb"""\[\s*\{\s*["']""", head) is not None
    wanted = needed(reading, header.names, lambda field: holds_json)
    names = [name for field in wanted if (name := match_name(field, header.names)) is not None]
    if not (reading.takes_all or any(match_name(field, names) for field in anchors(reading))):
        raise UnreadableError(no_field(reading, header.names))
    for name in names:
        if header.names.count(name) > 1:
            raise UnreadableError(f"two columns are named {name}; rename one, or set field")
    return {name: header.names.index(name) for name in names}


def read_tsv(file: Opened, reading: Reading) -> Records:
    return read_csv(file, reading, "\t")


def read_csv(file: Opened, reading: Reading, usual: str = ",") -> Records:
    head, stream = file.head, file.stream
    if not head.strip():
        return
    header = (
        _find_header(head, reading) if reading.header else numbered_header(head, reading, usual)
    )
    if header.names == ["1"] and not reading.field:
        reading = reading.model_copy(update={"field": "1"})
    columns = _columns(header, reading, head)
    yield from table_notes(header.names, reading)
    parse_error = _parser(reading.max_document_size).Error
    raw: list[str] = []  # the lines of the current row

    def lines() -> Iterator[str]:
        source = with_newlines(stream)
        while line := source.readline(reading.max_document_size + 2):
            if len(line) > reading.max_document_size + 1:
                raise parse_error("field larger than field limit")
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
                if len(raw) > 1 and _swallows_rows(row, header.delimiter, len(header.names)):
                    yield line, Note(SWALLOWED)
                yield line, _content(row, columns, len(header.names), raw, reading)
            line += len(raw)
            raw.clear()
    except parse_error as error:  # nothing shows where the next row starts, so it is never skipped
        if "field limit" in str(error):
            raise UnreadableError(too_large(reading, "").reason, line) from None
        advice = "mend the row, or set quotes: false if quotes are part of the text"
        raise UnreadableError(f"a quote is not closed properly; {advice}", line) from None


def _swallows_rows(row: list[str], delimiter: str, width: int) -> bool:
    """Whether the later lines of a cell have as many delimiters as rows do."""
    for column, cell in enumerate(row):
        if "\n" in cell and width > 1:
            *middle, last = cell.split("\n")[1:]
            rows = [line for line in middle if line]
            alike = all(line.count(delimiter) == width - 1 for line in rows)
            # Prose has commas too, but with a space after them.
            tight = re.compile(f"[^{re.escape(delimiter)}]*{re.escape(delimiter)}[^ ]")
            if alike and last.count(delimiter) >= column and all(map(tight.match, rows or [last])):
                return True
    return False


def _content(
    row: list[str], columns: dict[str, int], width: int, raw: list[str], reading: Reading
) -> Content:
    record = {name: row[column] for name, column in columns.items() if column < len(row)}
    if len(record) < len(columns) or any(row[width:]):
        above = "under a header of" if reading.header else "where most rows have"
        reason = f"{len(row)} cells {above} {width}; quote the text, or set delimiter"
    elif any(map(_UNDECODED.search, record.values())):
        return undecodable(reading, "".join(raw).encode(errors="surrogateescape"))
    elif isinstance(content := from_record(record, reading), Broken):
        reason = content.reason
    else:
        return content
    return Broken(reason, "".join(raw).encode(errors="surrogateescape"))
