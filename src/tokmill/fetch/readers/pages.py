"""Web pages: HTML files, and a crawl's WARC and WET files. A page is one document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.records import Json
from tokmill.documents.figures import NOT_A_PAGE
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.records import Broken, Content, Records, Row, UnreadableError, too_large
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import NOT_UTF8, Opened

HEADERS = {  # the fields of a crawled page, beside `text`
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
}
_CHARSET = re.compile(rb"""(?i)charset\s*=\s*["']?([\w.:-]+)""")


def _page(content: bytes, declared: str, reading: Reading, fields: Json) -> Content:
    """The main text of some HTML. `declared` is the Content-Type that it came with."""
    try:
        from resiliparse.extract.html2text import extract_plain_text
        from resiliparse.parse.encoding import map_encoding_to_html5
        from resiliparse.parse.html import HTMLTree
    except ImportError:
        raise TokmillError(
            "reading HTML needs resiliparse; install tokmill with its [html] extra"
        ) from None
    if len(content) > reading.max_document_size:
        return too_large(reading, content)
    named = [
        found[1].decode()
        for each in (declared.encode(), content[:4096])
        if (found := _CHARSET.search(each))
    ]
    # A page that was saved again as UTF-8 keeps its old declaration, so UTF-8 is tried first. A
    # crawl has many encodings, so the source's setting is only for pages that declare none.
    own = [map_encoding_to_html5(name) for name in named]
    for encoding in (streams.encoding_of(content[: streams.HEAD], "utf-8"), *own, reading.encoding):
        try:
            tree = HTMLTree.parse(content.decode(encoding).removeprefix("\ufeff"))
        except UnicodeDecodeError:
            continue
        text = extract_plain_text(tree, main_content=True, alt_texts=False, list_bullets=False)
        return from_record(fields | {"text": text, "title": tree.title or None}, reading, content)
    return Broken(NOT_UTF8, content)


def read_html(file: Opened, reading: Reading) -> Records:
    head, stream = streams.peek(file.stream)
    if head.startswith(b"WARC/"):
        yield from read_warc(Opened(head, stream), reading)
    elif streams.encoding_of(head, reading.encoding) == "utf-8" and streams.is_binary(head):
        yield 1, Broken(streams.BINARY, head[:100])
    else:
        yield 1, _page(stream.read(reading.max_document_size + 1), "", reading, {})


def read_warc(file: Opened, reading: Reading) -> Records:
    """WET too: its records hold text already. Requests and the crawler's own notes are no pages."""
    number = 0
    for record in _records(file.stream):
        if record.rec_type in ("conversion", "response", "resource", "revisit"):
            number += 1
            yield number, _content(record, reading)


def _content(record: Any, reading: Reading) -> Content:
    fields = {name: record.rec_headers.get_header(header) for name, header in HEADERS.items()}
    http, kind = record.http_headers, record.content_type or ""
    if http:
        kind = http.get_header("Content-Type") or "text/html"
    is_text = record.rec_type == "conversion" or kind.lower().startswith("text/plain")
    failed = record.rec_type == "revisit" or (http and http.get_statuscode() != "200")
    if failed or not (is_text or "html" in kind.lower()):
        return Row("", dropped=NOT_A_PAGE)
    content = record.content_stream().read(reading.max_document_size + 1)
    if not is_text:
        return _page(content, kind, reading, fields)
    if len(content) > reading.max_document_size:
        return too_large(reading, content)
    _check_whole(record)  # half of a character is no reason to set an encoding
    for encoding in ("utf-8", reading.encoding):
        with suppress(UnicodeDecodeError):
            return from_record(fields | {"text": content.decode(encoding)}, reading, content)
    return Broken(NOT_UTF8, content)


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
    if records.err_count or (last and not last.endswith((b"\r\n\r\n", b"\n\n"))):
        raise _damaged("a record does not end where it says")
