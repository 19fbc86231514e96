"""Files behind a URL, through fsspec."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tokmill.core.errors import TokmillError, changed, first_line, raise_if_exhausted
from tokmill.core.files import digest, stream_hash, writing_to
from tokmill.core.records import Json
from tokmill.fetch.sources.source import InputFile

SILENT_SECONDS = 300  # a download may take any time, but not stand still for longer than this


class UnreachableError(TokmillError):
    """A URL cannot be read now, which says nothing about what is there."""


def without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)[^/@]*@", "", url).partition("?")[0]


def _system(url: str) -> tuple[Any, str]:
    import fsspec

    options: Json = {}
    if web := {"http", "https"} & {part.partition("://")[0] for part in url.split("::")}:
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(total=None, sock_connect=30, sock_read=SILENT_SECONDS)
        client = {"client_kwargs": {"timeout": timeout, "trust_env": True}}  # for HTTPS_PROXY
        options = dict.fromkeys(web, client) if "::" in url else client
    system, path = fsspec.core.url_to_fs(url, **options)
    system.invalidate_cache()
    return system, path


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Lets FileNotFoundError through only if the file is known not to exist."""
    try:
        yield
    except Exception as error:  # each file system has errors of its own
        raise_if_exhausted(error)
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else error
        status = getattr(cause, "status", None)  # fsspec calls any failure on the web "not found"
        if cause is None or isinstance(cause, FileNotFoundError) or status in (404, 410):
            raise FileNotFoundError from None
        detail, advice = first_line(cause), "check the address and the network, and run again"
        if status:
            detail = f"HTTP {status}"
            advice = "check that you may read it" if status in (401, 403) else "run again later"
        elif type(cause).__name__ == "ClientPayloadError":
            detail = "the download was cut off"
        elif isinstance(cause, TimeoutError):
            detail = "it timed out"
        detail = re.sub(r"\w+://[^\s'\"]*", lambda found: without_secrets(found[0]), detail)
        raise UnreachableError(
            f"{without_secrets(url)}: cannot be read ({detail}); {advice}"
        ) from None


def _tag(info: Json) -> object:
    """What stands for a file's content, if the server says."""
    return next((info[key] for key in ("ETag", "etag", "md5Hash") if info.get(key)), None)


@contextmanager
def _copy(url: str) -> Iterator[IO[bytes]]:
    """The file at a URL. It is copied first, since many servers cannot send part of a file."""
    with tempfile.TemporaryFile() as copy:
        try:
            with writing_to(Path(tempfile.gettempdir())), _reaching(url):
                system, path = _system(url)
                options = {"block_size": 0} if url.startswith("http") else {}
                with system.open(path, "rb", **options) as stream:
                    shutil.copyfileobj(stream, copy, 1 << 20)
                copy.seek(0)
        except FileNotFoundError:
            raise changed(without_secrets(url)) from None
        yield copy


def _by_content(copy: IO[bytes]) -> tuple[str, int]:
    return digest(stream_hash(copy), copy.tell()), copy.tell()


def _by_tag(info: Json) -> tuple[str, int]:
    return digest(str(_tag(info)), info.get("size") or 0), info.get("size") or 0


@contextmanager
def _open_hashed(file: InputFile) -> Iterator[IO[bytes]]:
    with _copy(file.address) as copy:
        if _by_content(copy)[0] != file.hash:
            raise changed(file)
        copy.seek(0)
        yield copy


@contextmanager
def _open_tagged(file: InputFile) -> Iterator[IO[bytes]]:
    with _copy(file.address) as copy:
        with _reaching(file.address):
            system, path = _system(file.address)
            info = system.info(path)
        if _by_tag(info)[0] != file.hash:
            raise changed(file)
        got = os.fstat(copy.fileno()).st_size
        if file.size and got != file.size:
            raise UnreachableError(
                f"{file}: the server announced {file.size:,} bytes, and sent {got:,}; run again"
            )
        yield copy


def _find(url: str) -> tuple[Any, str, dict[str, Json]]:
    """The file system, the folder that names start from, and what the URL matches."""
    system, path = _system(url)
    base = re.split(r"[*?[]", path)[0].rpartition("/")[0] + "/"
    if not url.startswith("http"):
        found = system.glob if glob.has_magic(path) else system.find
        return system, base, found(path, detail=True)
    if "*" not in path:
        return system, base, {path: system.info(path)}
    listed = system.glob(path, detail=True, on_error="raise")
    names = [name for name in listed if listed[name]["type"] == "file"]
    return system, base, {name: system.info(name) for name in names}


def list_files(url: str) -> list[InputFile]:
    first, chained, rest = url.partition("::")
    web = first.startswith("http")
    try:
        with _reaching(url):
            system, base, found = _find(url)
    except FileNotFoundError:
        return []
    files = []
    for name in sorted(name for name, info in found.items() if info["type"] == "file"):
        home = name if web else f"{first.partition('://')[0]}://{name}{chained}{rest}"
        if not web and not chained and system.protocol not in ("file", ("file", "local")):
            host = re.match(r"[^/]*//[^/]*", first)  # ftp and the like drop the host from names
            home = f"{host[0]}{name}" if host and name.startswith("/") else home
        if _tag(found[name]):
            (content, size), opener = _by_tag(found[name]), _open_tagged
        else:
            with _copy(home) as copy:
                (content, size), opener = _by_content(copy), _open_hashed
        short = without_secrets(name).removeprefix(without_secrets(base))
        files.append(InputFile(short, size, content, "url", home, without_secrets(home), opener))
    return files
