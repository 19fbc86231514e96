"""zip and tar archives: their members, one at a time, and never unpacked to disk."""

import io
import lzma
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, Self

from tokmill.core.errors import first_line, raise_if_exhausted
from tokmill.core.phrases import size
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.records import UnreadableError

FREE_BYTES = 100_000_000  # that any archive may unpack to
MEMBER_COST = 512  # bytes, so that empty members count too
MAX_NESTING = 3
ZIP_END = 22 + 65_535  # the most bytes in a zip file's last record, with its comment


class Member(NamedTuple):
    name: str
    size: int
    stream: IO[bytes] | None  # None for a link, which has no content of its own


class Budget:
    """How much an archive may unpack to, with all that is packed inside it."""

    def __init__(self, packed: int, max_expansion: int) -> None:
        self.limit, self.spent = max(FREE_BYTES, packed * max_expansion), 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise UnreadableError(
                f"the archive unpacks to more than {size(self.limit)}; "
                "if you trust it, raise max_expansion"
            )


def _name(stored: str) -> str | None:
    """None for a hidden member, as in a folder."""
    parts = [part for part in stored.replace("\\", "/").split("/") if part not in ("", ".")]
    if any(
        part in ("__MACOSX", "__pycache__") or (part[0] == "." and part != "..") for part in parts
    ):
        return None
    return unicodedata.normalize("NFC", "/".join(parts)) or "(no name)"


@contextmanager
def _unpacking(kind: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        name = error.object[:100].decode(errors="backslashreplace")
        raise UnreadableError(
            f"the name of its member {name} is not valid UTF-8; unpack it, and use the folder"
        ) from None
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        ValueError,
        OverflowError,
    ) as error:
        raise_if_exhausted(error)
        raise UnreadableError(
            f"this {kind} archive is cut off or damaged ({first_line(error)}); fetch it again"
        ) from None
    except (NotImplementedError, RuntimeError) as error:  # a password, or a rare compression
        advice = "unpack it, and use the folder"
        raise UnreadableError(f"cannot be unpacked ({first_line(error)}); {advice}") from None


def _guarded(member: IO[bytes], kind: str) -> IO[bytes]:
    def next_block() -> bytes:
        with _unpacking(kind):
            return member.read(streams.BLOCK)

    return streams.from_blocks(next_block)


class _Start(io.RawIOBase):
    """The first bytes of a file, as a file of their own."""

    def __init__(self, whole: IO[bytes], length: int) -> None:
        self.whole, self.length = whole, length

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + (0, self.whole.tell(), self.length)[whence]
        if at < 0:
            raise OSError("a place lies before its start")
        return self.whole.seek(at)

    def readinto(self, buffer: Any) -> int:
        block = self.whole.read(max(0, min(len(buffer), self.length - self.whole.tell())))
        buffer[: len(block)] = block
        return len(block)


def _joined_zips(whole: IO[bytes], budget: Budget) -> list[zipfile.ZipFile]:
    """A zip file is read from its end. Where its first member starts, an earlier one may end.

    What precedes them all, such as a program that unpacks them, is no zip file.
    """
    starts_as_zip = whole.read(4) in (b"PK\3\4", b"PK\5\6")
    archives: list[zipfile.ZipFile] = []
    end = whole.seek(0, io.SEEK_END)
    whole.seek(max(0, end - ZIP_END))
    _, has_end, record = whole.read().rpartition(b"PK\5\6")
    if has_end and len(record) >= 18 and record[:2] not in (b"\0\0", b"\xff\xff"):  # its number
        raise UnreadableError(
            "this zip archive is split into parts (NAME.z01 and so on, then NAME.zip); "
            "join them with zip -s 0 NAME.zip --out whole.zip, and use that"
        )
    while True:
        part = _Start(whole, end)
        if archives and (end <= 0 or not (starts_as_zip or zipfile.is_zipfile(part))):
            return archives[::-1]
        budget.spend(MEMBER_COST)
        archives.append(archive := zipfile.ZipFile(part))
        part.seek(archive.start_dir)
        if b"PK" in part.readall().rpartition(b"PK\5\6")[2][18 + len(archive.comment) :]:
            raise zipfile.BadZipFile("part of another follows its end")
        end = min([archive.start_dir, *(each.header_offset for each in archive.infolist())])


def zip_members(stream: IO[bytes], budget: Budget) -> Iterator[Member]:
    """In order of name, as a folder's files are. No member gives more than its stated size."""
    with streams.seekable(stream) as whole, _unpacking("zip"):
        named = [
            (index, name, each, archive)
            for index, archive in enumerate(_joined_zips(whole, budget))
            for each in archive.infolist()
            if (name := _name(each.filename))
        ]
        budget.spend(sum(each.file_size + MEMBER_COST for _, _, each, _ in named))
        for _, name, each, archive in sorted(named, key=lambda found: found[:2]):
            if stat.S_ISLNK(each.external_attr >> 16):
                yield Member(name, 0, None)
            elif not each.filename.endswith("/"):
                with archive.open(each) as member:
                    yield Member(name, each.file_size, _guarded(member, "zip"))


class _TarHeader(tarfile.TarInfo):
    """With `ignore_zeros`, tarfile would pass over a damaged header too."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.InvalidHeaderError as error:  # type: ignore[attr-defined, unused-ignore]
            raise tarfile.ReadError(str(error)) from None


def tar_members(stream: IO[bytes], budget: Budget) -> Iterator[Member]:
    """In the order in which they are stored. Zeros end an archive, and another may follow."""
    end = 0  # of the last member
    read = filled = 0  # how far the stream is read, and where its last byte but zeros is

    def watch(block: bytes) -> None:
        nonlocal read, filled
        if length := len(block.rstrip(b"\0")):
            filled = read + length
        read += len(block)
        budget.spend(len(block))

    stream = streams.watched(stream, watch)
    with (
        _unpacking("tar"),
        tarfile.open(
            fileobj=stream, mode="r|", bufsize=1 << 16, tarinfo=_TarHeader, ignore_zeros=True
        ) as archive,
    ):
        while each := archive.next():
            end = archive.offset
            archive.members.clear()  # type: ignore[attr-defined]  # it would remember them all
            if each.issparse() or budget.spent + each.size > budget.limit:
                budget.spend(each.size)
            if (name := _name(each.name)) and not each.isdir():
                member = archive.extractfile(each) if each.isreg() else None
                yield Member(name, each.size, member and _guarded(member, "tar"))
        while stream.read(streams.BLOCK):
            pass
        # tarfile takes a missing or cut header for the end, which is marked by zeros.
        if filled > end or read < end + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it does not end properly")
