"""How a file, or each member of an archive, gets to its reader."""

import io
from collections.abc import Generator, Iterator
from typing import IO, NamedTuple

from tokmill.core.phrases import size
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.archives import MAX_NESTING, Budget, Member
from tokmill.fetch.readers.compression import compression
from tokmill.fetch.readers.formats import ARCHIVES, READERS, extension, format_of, is_for
from tokmill.fetch.readers.parallel import SHAPE
from tokmill.fetch.readers.records import Broken, Note, Records, UnreadableError
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

MAX_HELD = 500_000_000  # bytes of a member that is held in memory
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


class Unpacked(NamedTuple):
    """A file, or a member of an archive."""

    inner: str  # empty for a file, else such as `/b/c.txt`
    kind: str
    stream: IO[bytes] | None  # decompressed; None for a link in an archive


def unpack(
    raw: IO[bytes], name: str, packed: int, reading: Reading
) -> Generator[Unpacked, None, None]:
    """`packed` is the file's size. Read each before asking for the next."""
    kind, stream = format_of(name, reading), streams.decompressed(raw, name)
    if kind not in ARCHIVES:
        yield Unpacked("", kind, stream)
        return
    if reading.format in ARCHIVES:
        reading = reading.model_copy(update={"format": "auto"})
    yield from _members(stream, kind, reading, Budget(packed, reading.max_expansion), "", 1)


def _members(
    archive: IO[bytes], kind: str, reading: Reading, budget: Budget, above: str, depth: int
) -> Iterator[Unpacked]:
    if depth > MAX_NESTING:
        raise UnreadableError(
            f"archives lie more than {MAX_NESTING} deep in it; unpack the outer ones"
        )
    for member in ARCHIVES[kind](archive, budget):
        inner, kind = f"{above}/{member.name}", format_of(member.name, reading)
        if not reading.wants(member.name) or not is_for(member.name, reading):
            continue
        try:
            stream = _opened(member, kind, budget)
        except UnreadableError as error:
            raise UnreadableError(f"{inner[1:]}: {error}") from None
        if stream and kind in ARCHIVES:
            yield from _members(stream, kind, reading, budget, inner, depth + 1)
        else:
            yield Unpacked(inner, kind, stream)


def _opened(member: Member, kind: str, budget: Budget) -> IO[bytes] | None:
    if member.stream is None:
        return None
    head, stream = streams.peek(member.stream)
    stream = streams.decompressed(stream, member.name)
    if compression(head) and kind != "tar":  # a tar archive counts its own bytes
        stream = streams.watched(stream, lambda block: budget.spend(len(block)))
    if kind == "zip" or (kind in READERS and READERS[kind].seeks):
        if member.size > MAX_HELD or len(content := stream.read(MAX_HELD + 1)) > MAX_HELD:
            raise UnreadableError(
                f"in an archive, a {kind} file may have {size(MAX_HELD)}; "
                "unpack it, and use the folder"
            )
        return io.BytesIO(content)
    return stream


def read_unpacked(unpacked: Unpacked, name: str, reading: Reading) -> Records:
    """`name` is that of the file that holds it."""
    if unpacked.stream is None:
        return iter([(0, Note("a link in an archive is left out"))])
    reader = READERS[unpacked.kind]
    if reading.use == "parallel" and not reader.has_fields:
        raise UnreadableError(
            f"parallel text needs records such as {SHAPE}, and {unpacked.kind} has none; "
            "use JSONL or a table, or set format: gettext"
        )
    if not reader.is_text:
        return reader.read(Opened(b"", unpacked.stream, name + unpacked.inner), reading)
    head, stream = streams.peek(unpacked.stream)
    if reason := _not_text(head, name + unpacked.inner):
        return iter([(1, Broken(reason, head[:100]))])
    if (encoding := streams.encoding_of(head, reading.encoding)) != reading.encoding:
        reading = reading.model_copy(update={"encoding": encoding})
    file = streams.as_utf8(stream, encoding)
    if _is_binary(file.head, unpacked.kind, reading):
        return iter([(1, Broken(streams.BINARY, file.head[:100]))])
    return reader.read(file, reading)


def _not_text(head: bytes, name: str) -> str | None:
    """For files that hold text, but cannot be read as it."""
    is_zip, is_office = head.startswith(b"PK\x03\x04"), head.startswith(b"\xd0\xcf\x11\xe0")
    sheet = b"xl/" in head or b"opendocument.spreadsheet" in head
    if (is_zip and sheet) or (
        (is_zip or is_office) and extension(name) in (*_SPREADSHEETS, ".csv")
    ):
        return "a spreadsheet; save it as CSV"
    if head[257:262] == b"ustar" and b"\0" in head[:257]:
        return "a tar archive; set format: tar, or list it under exclude"
    if is_zip and extension(name) == "":
        return "a zip archive; set format: zip, or list it under exclude"
    return None


def _is_binary(head: bytes, kind: str, reading: Reading) -> bool:
    """With `format: txt`, the user has said that the file is text, NUL characters and all.

    So has a first line of JSON or CSV that holds none.
    """
    first_line = head.partition(b"\n")[0][:100]
    trusted = reading.format == "txt" if kind == "txt" else b"\0" not in first_line
    return streams.is_binary(head.replace(b"\0", b"") if trusted else head)
