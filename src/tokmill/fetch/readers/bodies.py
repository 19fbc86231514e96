"""The body of a stored HTTP response, as it was before it was compressed and cut into chunks."""

import io
import re
from typing import Any

from tokmill.fetch.readers import streams
from tokmill.fetch.readers.compression import DamagedError, blocks, compression

CODINGS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "br": "brotli", "zstd": "zstd"}
MAX_CODINGS = 3
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*+<[!?a-zA-Z]")
_CHUNK = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(;[^\r\n]*)?\r?\n")
_CHUNK_END = re.compile(rb"\r?\n")


def body_of(stored: bytes, headers: Any, limit: int) -> bytes:
    """Of one over `limit`, only a little more than that. Raises DamagedError if it is not whole.

    warcio's own reader gives whatever it could decode, and says nothing.
    """
    codings = [
        coding
        for header in ("content-encoding", "transfer-encoding")
        for name, value in headers.headers
        if name.lower() == header
        for coding in re.findall(r"[\w-]+", value.lower())
    ]
    known = [CODINGS[each] for each in codings if each in CODINGS]
    is_chunked, length = "chunked" in codings, headers.get_header("Content-Length", "").strip()
    if (known or is_chunked) and _MARKUP.match(stored):
        return stored  # some crawlers store a page decoded, and keep the headers that it came with
    if is_chunked:
        stored = stored if compression(stored) else _joined(stored)
    elif re.fullmatch(r"[0-9]{1,18}", length):
        if len(stored) < int(length):
            raise DamagedError(f"it has {len(stored):,} of {int(length):,} bytes")
        if not stored:
            return stored
    if len(known) > MAX_CODINGS:
        raise DamagedError(f"it is compressed more than {MAX_CODINGS} times")
    for kind in reversed(known):
        if len(stored) <= limit:
            stored = _unpacked(stored, kind, limit)
    # As in a browser, an unknown name such as `utf-8` means nothing.
    unknown = [each for each in codings if each not in (*CODINGS, "chunked", "identity")]
    if unknown and streams.is_binary(stored):
        raise DamagedError(f"it is in the unknown coding {unknown[0][:40]}")
    return stored


def _joined(chunks: bytes) -> bytes:
    body, at = bytearray(), 0
    while start := _CHUNK.match(chunks, at):
        if not (size := int(start[1], 16)):
            return bytes(body)
        if not (end := _CHUNK_END.match(chunks, min(start.end() + size, len(chunks)))):
            break
        body += chunks[start.end() : end.start()]
        at = end.end()
    raise DamagedError(f"there is no whole chunk at byte {at:,}")


def _unpacked(packed: bytes, kind: str, limit: int) -> bytes:
    if not packed:
        raise DamagedError("it is empty")
    if kind == "deflate" and packed[0] & 15 == 8:  # the name stands for two formats
        kind = "zlib"
    found = blocks(io.BytesIO(packed), kind)
    return streams.from_blocks(lambda: next(found, b"")).read(limit + 1)
