"""Web pages: HTML files, and a crawl's WARC and WET files. A page is one document."""

from collections.abc import Iterator
from typing import IO, Any

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.records import Json
from tokmill.documents.figures import NOT_A_PAGE
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.records import Broken, Content, Records, Row, UnreadableError, too_large
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

HEADERS = {  # the fields of a crawled page, beside `text`
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
}


def _decoded(content: bytes, content_type: str, reading: Reading) -> tuple[str, str]:
    """As a browser reads it, with U+FFFD for a bad byte. And the encoding, if that is a guess."""
    from w3lib import encoding as web

    if (marked := streams.encoding_of(content[: streams.HEAD], "utf-8")) != "utf-8":
        return content.decode(marked, "replace"), ""
    if not content.isascii() and streams.is_utf8(content):  # it may have kept an old label
        return content.decode("utf-8-sig"), ""
    declared = web.http_content_type_encoding(content_type) or web.html_body_declared_encoding(
        content
    )
    if reading.encoding != "utf-8" and not declared:
        return content.decode(reading.encoding, "replace"), ""
    encoding, text = web.html_to_unicode(content_type, content)
    return text, "" if declared or text.isascii() else encoding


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
    text, guess = _decoded(content, content_type, reading)
    page = {"text": text} if content_type.lower().startswith("text/plain") else _main_text(text)
    found = from_record(fields | page, reading, content)
    if guess:
        note = (
            f"a page declares no encoding, and is read as {guess}; if that is wrong, set encoding"
        )
    elif "\ufffd" in page["text"] and not streams.is_utf8(content):
        note = "bytes that are not valid in a page's encoding became U+FFFD"
    else:
        return found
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
    if record.rec_type == "conversion" and not kind.lower().startswith("text/plain"):
        kind = "text/plain"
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
    if records.err_count or (last and not last.endswith((b"\r\n\r\n", b"\n\n"))):
        raise _damaged("a record does not end where it says")
