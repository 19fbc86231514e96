"""Files behind a URL, through fsspec."""

import glob
import re
import shutil
import tempfile
from typing import IO, cast

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import digest, stream_hash
from tokmill.corpus.sources.files import InputFile


def without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)[^/@]*@", "", url).partition("?")[0]


def _copy(url: str) -> IO[bytes]:
    """The file at a URL. It is copied first, since many servers cannot send part of a file."""
    import fsspec

    copy = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    try:
        system, path = fsspec.core.url_to_fs(url)
        options = {"block_size": 0} if url.startswith("http") else {}
        with system.open(path, "rb", **options) as stream:
            shutil.copyfileobj(stream, copy, 1 << 20)
    except Exception as error:  # each file system has errors of its own
        copy.close()
        raise _unreachable(url, error) from None
    copy.seek(0)
    return cast(IO[bytes], copy)


def _unreachable(url: str, error: Exception) -> TokmillError:
    detail = first_line(error).replace(url, without_secrets(url))
    return TokmillError(
        f"{without_secrets(url)}: cannot be read ({detail}); check the address and run again"
    )


def _open(file: InputFile) -> IO[bytes]:
    return _copy(file.address)


def list_files(url: str) -> list[InputFile]:
    import fsspec

    first, chained, rest = url.partition("::")
    web = first.startswith("http")
    try:
        system, path = fsspec.core.url_to_fs(url)
        if "*" in path or (not web and glob.has_magic(path)):
            found = system.glob(path, detail=True)
        else:
            found = {path: system.info(path)} if web else system.find(path, detail=True)
    except FileNotFoundError:
        return []
    except Exception as error:  # each file system has errors of its own
        raise _unreachable(url, error) from None
    base = re.split(r"[*?[]", path)[0].rpartition("/")[0] + "/"
    files = []
    for name in sorted(name for name, info in found.items() if info["type"] == "file"):
        home = name if web else f"{first.partition('://')[0]}://{name}{chained}{rest}"
        if not web and not chained and system.protocol not in ("file", ("file", "local")):
            host = re.match(r"[^/]*//[^/]*", first)  # ftp and the like drop the host from names
            home = f"{host[0]}{name}" if host and name.startswith("/") else home
        info = system.info(name) if web and "*" in path else found[name]
        tag = next((info[key] for key in ("ETag", "etag", "md5Hash") if info.get(key)), None)
        size = info.get("size") or 0
        if tag is None:
            with _copy(home) as stream:
                tag, size = stream_hash(stream), stream.tell()
        short = without_secrets(name).removeprefix(without_secrets(base))
        content = digest(str(tag), size)
        files.append(InputFile(short, size, content, "url", home, without_secrets(home), _open))
    return files
