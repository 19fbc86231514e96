"""A crawled page is read whole and as a browser shows it, or it is a broken record."""

import gzip
import json
import random
import tracemalloc
import zlib

import pyarrow as pa
import pytest
from helpers import RAW
from resiliparse.parse.html import HTMLTree

from tokmill.core.errors import TokmillError
from tokmill.fetch.readers import html_limits

TEXT = " ".join(f"Мешок {n} весит {n * 37 % 91}." for n in range(200))
PAGE = f"<html><body><p>{TEXT}</p></body></html>".encode()


def read(mill, name, content=None, **source):
    if content is not None:
        mill.write(name, content)
    mill.set(corpora={"c": {"sources": [{"path": name, **source}], "clean": RAW}}).build()
    return mill.texts()


def record(kind, block, more="", url="http://mill.test/"):
    head = f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{more}"
    return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def response(body, *headers, kind="text/html", more=""):
    head = "\r\n".join(["HTTP/1.1 200 OK", f"Content-Type: {kind}", *headers, "", ""])
    return record("response", head.encode() + body, more)


def chunked(body):
    parts = [body[at : at + 300] for at in range(0, len(body), 300)]
    return b"".join(b"%X;a=b\r\n%s\r\n" % (len(each), each) for each in parts) + b"0\r\n\r\n"


def brotli(body):
    return pa.compress(body, "brotli", asbytes=True)


CODINGS = {
    "Content-Encoding: gzip": gzip.compress,
    "content-encoding: X-GZIP": gzip.compress,
    "Content-Encoding: deflate": zlib.compress,
    "Content-Encoding: Deflate": lambda body: zlib.compress(body, wbits=-15),
    "Content-Encoding: br": brotli,
    "Content-Encoding: zstd": lambda body: pa.compress(body, "zstd", asbytes=True),
    "Content-Encoding: gzip, br": lambda body: brotli(gzip.compress(body)),
    "Transfer-Encoding: Chunked": chunked,
    "Content-Encoding: br\r\nTransfer-Encoding: chunked": lambda body: chunked(brotli(body)),
}


def test_a_body_is_read_in_any_coding_and_if_the_crawler_has_decoded_it(mill):
    pages = [response(code(PAGE), header) for header, code in CODINGS.items()]
    pages += [response(PAGE, header, "Content-Length: 9") for header in CODINGS]
    pages += [
        response(gzip.compress(PAGE), "Content-Encoding: gzip", "Transfer-Encoding: chunked"),
        response(PAGE, "Content-Encoding: utf-8", f"Content-Length: {len(PAGE)}"),
    ]
    assert read(mill, "a.warc", b"".join(pages)) == [TEXT] * len(pages)


def test_a_body_that_is_not_whole_is_a_broken_record(mill):
    broken = [
        response(code(PAGE)[:keep], header)
        for header, code in CODINGS.items()
        for keep in (0, 1, 307, 400, -5)
    ]
    broken += [response(b"\xff" * 9 + code(PAGE)[9:], header) for header, code in CODINGS.items()]
    broken += [
        response(gzip.compress(PAGE)[:-8] + bytes(8), "Content-Encoding: gzip"),
        response(PAGE[:-9], f"Content-Length: {len(PAGE)}"),
        response(b"\x1f\x9d\x90\0", "Content-Encoding: compress"),
        response(PAGE, more="WARC-Truncated: length\r\n"),
        response(PAGE[:99], more="WARC-Segment-Number: 1\r\n"),
        record("continuation", PAGE[99:], "WARC-Segment-Number: 2\r\n"),
        record("conversion", b"The mi", "WARC-Truncated: time\r\n"),
    ]
    with pytest.raises(TokmillError, match=r"(?s)a\.warc:2: the page is cut off.*on_error: skip"):
        read(mill, "a.warc", b"".join([response(PAGE), *broken, response(PAGE)]))
    assert read(mill, "a.warc", on_error="skip") == [TEXT] * 2
    rejects = (mill / "data/raw/c/rejects.jsonl").read_bytes().splitlines()
    assert [json.loads(each)["line"] for each in rejects] == [*range(2, len(broken) + 2)]


@pytest.mark.parametrize("header", [each for each in CODINGS if "hunked" not in each])
def test_a_body_is_unpacked_no_further_than_the_limit(mill, header):
    read(mill, "a.warc", response(PAGE))  # to load the code
    mill.write("a.warc", response(CODINGS[header](b"x" * 20_000_000), header))
    tracemalloc.start()
    try:
        with pytest.raises(TokmillError, match="max_document_size"):
            read(mill, "a.warc", max_document_size="100kB")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_crawlers_own_notes_are_counted_and_left_out(mill):
    urls = ["metadata://gnu.org/software/wget/warc/wget.log", "urn:X-wpull:log", "file:///a.txt"]
    notes = [record("resource", url.encode(), "Content-Type: text/plain\r\n", url) for url in urls]
    assert read(mill, "a.warc", b"".join(notes)) == ["file:///a.txt"]
    assert mill.manifest("clean/c")["dropped"]["not_a_page"] == 2


def test_a_response_with_no_address_is_named(mill):
    with pytest.raises(TokmillError, match=r"a\.warc: .*no WARC-Target-URI"):
        read(mill, "a.warc", response(PAGE).replace(b"WARC-Target-URI", b"Other"))


def test_a_charset_means_what_it_does_to_a_browser(mill, capsys):
    pages, texts = [], []
    for label, codec, text in [
        ("Shift_JIS", "cp932", "①水車"),
        ("iso-2022-jp", "iso2022_jp", "水車は"),
        ("euc-kr", "cp949", "똠방각하"),
        ("gb2312", "gb18030", "水磨𠀀"),
        ("big5", "big5", "水車"),
        ("iso-8859-1", "cp1252", "“Mühle” €"),
        ("tis-620", "cp874", "โรงสี…"),
        ("koi8-r", "koi8-r", "Мельница"),
    ]:
        body = text.encode(codec)
        pages += [
            response(b'<script charset="utf-8"></script><meta charset=%s>' % label.encode() + body),
            response(b"<meta charset=utf-8><p>" + body, kind=f"text/html; charset={label}"),
            response(body, kind=f'text/plain; charset="{label}"'),
        ]
        texts += [text] * 3
    assert read(mill, "a.warc", b"".join(pages)) == texts
    assert not capsys.readouterr().err


def test_one_bad_byte_costs_a_wet_page_one_character(mill, capsys):
    assert read(mill, "a.wet", record("conversion", TEXT.encode() + b"\xa9")) == [TEXT + "\ufffd"]
    assert "became U+FFFD" in capsys.readouterr().err


@pytest.mark.parametrize("text", [TEXT, "Mühle", "mill"])
def test_one_bad_byte_costs_a_page_with_no_charset_one_character(mill, capsys, text):
    page = b"<p>" + text.encode() + b"\xff"
    assert read(mill, "a.html", page, format="html") == [text + "\ufffd"]
    assert "became U+FFFD; if it is in another encoding, set encoding" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "encoding"), [(TEXT, "cp1251"), ("Le blé, l'été", "cp1252"), ("磨坊建在河边。", "gbk")]
)
def test_a_legacy_page_with_no_charset_gets_advice_that_works(mill, text, encoding):
    pages = response(PAGE) + response(f"<p>{text}".encode(encoding))
    with pytest.raises(TokmillError, match=r"a\.warc:2: the page names no charset.*set encoding"):
        read(mill, "a.warc", pages)
    assert read(mill, "a.warc", encoding=encoding) == [TEXT, text]


def test_a_binary_body_is_no_page_whatever_its_label(mill):
    noise = random.Random(0).randbytes(3000)
    bodies = [b"\x89PNG\r\n\x1a\n" + noise, b"%PDF-1.4\n", gzip.compress(PAGE), brotli(PAGE)]
    kinds = ["", "text/html", "text/html; charset=iso-8859-1", "text/plain; charset=iso-8859-1"]
    binary = [response(body, kind=kind) for body in bodies for kind in kinds]
    pages = [
        response(PAGE.decode().encode("utf-16")),
        response(TEXT.encode("utf-16-le"), kind="text/plain; charset=utf-16le"),
        response(PAGE.replace(b"<p>", b"\0<p>")),
        response(b"<p>mill" + bytes(500)),
    ]
    assert read(mill, "a.warc", b"".join(binary + pages)) == [TEXT] * 3 + ["mill"]
    assert mill.manifest("clean/c")["dropped"]["not_a_page"] == len(binary)


def test_a_charset_that_browsers_refuse_is_not_read_as_one_character(mill):
    with pytest.raises(TokmillError, match="save it as UTF-8"):
        read(mill, "a.html", "<meta charset=iso-2022-kr>물".encode("iso2022_kr"), format="html")


def numbered(form, count):
    return "".join(form % n for n in range(count))


TOO_MUCH = {
    "closed": ("<div>" * 40_000 + "a" + "</div>" * 40_000, "nested more than 2,048"),
    "lists": ("<ul><li>a" * 40_000, "nested more than"),
    "end tags that close nothing": ("<span><div></span>" * 40_000, "nested more than"),
    "slashes": ("<div/>" * 40_000, "nested more than"),
    "in a picture": ("<svg><style>" + "<g>" * 40_000, "nested more than"),
    "deep text": ("<div>" * 2000 + "word " * 120_000, "too deep for its size"),
    "indents": ("<ol>" * 1000 + "<li>x" * 30_000, "indented by lists"),
    "empty lists": ("<div><ol></div><ul></ul>" * 500 + "<p>x" * 30_000, "indented by lists"),
    "attributes": ("<p" + numbered(" a%d='>'", 100_000) + ">a", "more than 1,024 attributes"),
    "bodies": (numbered("<body a%d>", 40_000), "more than 1,024 attributes"),
    "names": (numbered("<p a%d>", 40_000), "different names"),
    "options": ("<select>" + "<option>a" * 40_000, "10,000 options"),
    "copies": (f"<p><b title={'a' * 500_000}>" + "<p>a" * 40_000, "1,000,000 tags"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_page_past_a_limit_is_a_broken_record(mill, name):
    page, told = TOO_MUCH[name]
    with pytest.raises(TokmillError, match=rf"(?s)a\.html:1: the page .*{told}.*on_error"):
        read(mill, "a.html", page, format="html")


@pytest.mark.parametrize(
    "part",
    [
        *("<p>a", "<li><p>a", "<dt>a<dd>b", "<p><font size=2>a", "<b><p>a</b></p>", "<h1>a</h2>"),
        *("<a name=a><span>a", "<table><tr><td><div><b>a<td>b</table>", "<div><span>a</div>"),
        *("<svg><path/><title>a</title></svg>", "<select><option>a<option>b</select>", "<br>"),
        *("<script>'<div>'</script>", "<!-- <div> -->", "<img alt='<div>'>", "<form>", "<ruby>"),
        *("<div>", "<b>a", "<p><div>", "<td><div>", "<p><b></p>a", "<li><ol>", "<table><td>"),
    ],
)
def test_a_page_counts_as_deep_only_if_the_parser_makes_it_so(monkeypatch, part):
    def depth(node):
        return 1 + max(map(depth, node.child_nodes), default=0)

    monkeypatch.setattr(html_limits, "MAX_DEPTH", 30)
    page = part * 60
    assert bool(html_limits.excess(page)) == (depth(HTMLTree.parse(page).body) > 30)


@pytest.mark.parametrize(
    ("limit", "value"),
    [("DEPTH", 12), ("NESTED", 3000), ("NODES", 200), ("ATTRIBUTES", 2), ("INDENTS", 30)],
)
def test_a_page_that_skips_the_count_is_within_the_limits(monkeypatch, limit, value):
    parts = (
        "<p>x|<b>|</b>|<a>|</a>|<a>x</a>|<span>|</span>|<li>|</li>|<ol>|</ol>|<div>|</div>|<svg>|x|"
        "<script>|</script>|<!--|-->|<i a='|'>|<body a>|<body b c>|</p a b c>|<table><td>|"
        f"<b><span><a>x</a></span></b>|<li><a><code>x</code></a></li>|<em title={'a' * 900}>"
    ).split("|")
    rng = random.Random(0)
    pages = ["".join(rng.choices(rng.sample(parts, 4), k=rng.randrange(50))) for _ in range(500)]
    monkeypatch.setattr(html_limits, f"MAX_{limit}", value)
    skipping = [page for page in pages if html_limits._is_far_below(page)]
    monkeypatch.setattr(html_limits, "_is_far_below", lambda page: False)
    assert skipping and not any(map(html_limits.excess, skipping))
    assert any(map(html_limits.excess, pages))
