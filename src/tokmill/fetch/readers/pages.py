"""Web pages: HTML files, and a crawl's WARC and WET files. A page is one document.

A page that is not UTF-8 is decoded by its byte order mark, its Content-Type, then its <meta> tag.
It is broken if its body is cut off or damaged, or if the crawler marks it as truncated or as one
segment; or if it declares no charset, and has several bad bytes, more than its other characters
outside ASCII.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.records import Json
from tokmill.documents.figures import NOT_A_PAGE
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.bodies import body_of
from tokmill.fetch.readers.compression import DamagedError
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.html_limits import excess
from tokmill.fetch.readers.records import (
    Broken,
    Content,
    Records,
    Row,
    UnreadableError,
    too_large,
    undecodable,
)
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

HEADERS = {  # the fields of a crawled page, beside `text`
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
}
NOTES = ("metadata:", "urn:")  # how the address of a crawler's log or settings starts
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")  # a twelfth of all bytes in compressed data


def _decoded(content: bytes, content_type: str, reading: Reading) -> tuple[str, bool]:
    """With U+FFFD for a bad byte. And whether the page itself told its charset."""
    from w3lib import encoding as web

    if (marked := streams.encoding_of(content[: streams.HEAD], "utf-8")) != "utf-8":
        return content.decode(marked, "replace"), True
    if content.startswith(BOM_UTF8) or (not content.isascii() and streams.is_utf8(content)):
        return content.decode("utf-8-sig", "replace"), True  # it may have kept an old label
    declared = web.http_content_type_encoding(content_type)
    if not declared and not _is_plain(content_type):
        declared = web.html_body_declared_encoding(content)
    if declared:
        return web.to_unicode(content, declared), True
    return content.decode(reading.encoding, "replace"), False


def _is_binary(text: str) -> bool:
    """Whatever its label. Text may have a stray control character, or be padded with NULs."""
    start = text[:4096].rstrip("\0")
    return start.startswith("%PDF-") or len(_CONTROL.findall(start)) > 2 + len(start) / 50


def _is_plain(content_type: str) -> bool:
    return content_type.lower().startswith("text/plain")


def _main_text(html: str) -> Json:
    try:
        from resiliparse.extract.html2text import extract_plain_text
        from resiliparse.parse.html import HTMLTree
    except ImportError:
        raise TokmillError(
            "reading HTML needs resiliparse; install tokmill with its [html] extra"
        ) from None
    tree = HTMLTree.parse(html)
    text = extract_plain_text(tree, main_content=True, alt_texts=False, list_bullets=False)
    return {"text": text, "title": tree.title or None}


def _page(content: bytes, content_type: str, reading: Reading, fields: Json) -> Content:
    """Its main text; or all of it, if it is `text/plain`."""
    if len(content) > reading.max_document_size:
        return too_large(reading, content)
    text, is_declared = _decoded(content, content_type, reading)
    if _is_binary(text):
        return Row("", dropped=NOT_A_PAGE)
    bad = text.count("\ufffd") - content.count("\ufffd".encode())
    if not is_declared and bad > 1 and 2 * bad > len(text) - len(text.encode("ascii", "ignore")):
        return Broken(f"the page names no charset, and is {undecodable(reading).reason}", content)
    if text == "\ufffd" and len(content) > 3:  # ISO-2022-KR and the like
        return Broken("browsers do not read this page's charset; save it as UTF-8", content)
    if not _is_plain(content_type) and (problem := excess(text)):
        return Broken(f"the page {problem}; simplify it", content)
    page = {"text": text} if _is_plain(content_type) else _main_text(text)
    found = from_record(fields | page, reading, content)
    if bad <= 0 or "\ufffd" not in page["text"]:
        return found
    note = "bytes that are not valid in a page's encoding became U+FFFD"
    note += "" if is_declared else "; if it is in another encoding, set encoding"
    row = Row(found) if isinstance(found, str) else found
    return row if isinstance(row, Broken) else row._replace(notes=(*row.notes, note))


def read_html(file: Opened, reading: Reading) -> Records:
    head, stream = streams.peek(file.stream)
    if head.startswith(b"WARC/"):
        yield from read_warc(Opened(head, stream), reading)
    elif streams.encoding_of(head, reading.encoding) == "utf-8" and streams.is_binary(head):
        yield 1, Broken(streams.BINARY, head[:100])
    else:
        yield 1, _page(stream.read(reading.max_document_size + 1), "", reading, {})


def read_warc(file: Opened, reading: Reading) -> Records:
    """WET too: its records hold text already. Requests and metadata do not count as records."""
    number = 0
    for record in _records(file.stream):
        if record.rec_type in ("conversion", "response", "resource", "revisit", "continuation"):
            number += 1
            yield number, _content(record, reading)


def _content(record: Any, reading: Reading) -> Content:
    fields = {name: record.rec_headers.get_header(header) for name, header in HEADERS.items()}
    http, kind = record.http_headers, record.content_type or ""
    if http:
        kind = http.get_header("Content-Type") or "text/html"
    if record.rec_type == "conversion":
        kind = f"text/plain;{kind.partition(';')[2]}"
    failed = record.rec_type == "revisit" or (http and http.get_statuscode() != "200")
    is_note = record.rec_type == "resource" and (fields["url"] or "").startswith(NOTES)
    is_text = _is_plain(kind) or "html" in kind.lower() or record.rec_type == "continuation"
    if failed or is_note or not is_text:
        return Row("", dropped=NOT_A_PAGE)
    limit = reading.max_document_size
    if len(stored := record.raw_stream.read(limit + 1)) > limit:
        return too_large(reading, stored)
    try:
        for mark in ("WARC-Truncated", "WARC-Segment-Number"):
            if (value := record.rec_headers.get_header(mark)) is not None:
                raise DamagedError(f"{mark}: {value[:40]}")
        content = body_of(stored, http, limit) if http else stored
    except DamagedError as error:
        _check_whole(record)  # if the file is what is cut off, skipping is no remedy
        return Broken(f"the page is cut off or damaged ({error}); crawl it again", stored)
    return _page(content, kind, reading, fields)


def _damaged(detail: str) -> UnreadableError:
    return UnreadableError(
        f"this WARC or WET file is cut off or damaged ({detail}); fetch it again"
    )


def _check_whole(record: Any) -> None:
    """warcio takes a record that ends early for a whole one."""
    while record.raw_stream.read(streams.BLOCK):
        pass
    if record.length is None or record.raw_stream.limit:
        raise _damaged("a record is shorter than its Content-Length")


def _records(stream: IO[bytes]) -> Iterator[Any]:
    from warcio.archiveiterator import ArchiveIterator
    from warcio.exceptions import ArchiveLoadFailed

    last = b""

    def remember_end(block: bytes) -> None:
        nonlocal last
        last = (last + block)[-4:]

    records = ArchiveIterator(streams.watched(stream, remember_end))
    try:
        for record in records:
            yield record
            _check_whole(record)
    except (ArchiveLoadFailed, EOFError) as error:
        raise _damaged(first_line(error)) from None
    except AttributeError:  # as warcio says it
        raise _damaged("a record has no WARC-Target-URI") from None
    if records.err_count or (last and not last.endswith((b"\r\n\r\n", b"\n\n"))):
        raise _damaged("a record does not end where it says")
