"""Datasets in the shapes that people publish."""

import gzip
import io
import json
import sys
import tarfile
import zipfile

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, real_texts

from tokmill.core.errors import TokmillError

TEXTS = ["one", "zwei, größer", "three"]
RECORDS = [{"id": n, "text": text, "lang": "xx"} for n, text in enumerate(TEXTS)]
FRAME = pandas.DataFrame(RECORDS)
PARAGRAPH = "The tide turns twice a day, and the boats of the harbour go out with it. " * 3
PAGE = f"""<html><head><meta charset="%s"><title>Tides</title><style>p {{color: red}}</style></head>
<body><nav><a href="/">Home</a></nav><article><p>Größer &amp; höher. {PARAGRAPH}</p></article>
<footer>Imprint</footer><script>track()</script></body></html>"""
MAIN_TEXT = f"Größer & höher. {PARAGRAPH}".strip()


def read(mill, name, content=None, **source):
    if content is not None:
        mill.write(name, content)
    mill.set(corpora={"c": {"sources": [{"path": name, **source}], "clean": RAW}}).build()
    return mill.texts()


LAYOUTS = {
    "wrapped": {"version": "1", "authors": ["a", "b"], "data": RECORDS, "rows": 3},
    "deep": {"meta": {"tags": [{"name": "x"}]}, "result": {"pages": RECORDS}},
    "lists": FRAME.to_dict("list"),
    **{
        orient: json.loads(FRAME.to_json(orient=orient))
        for orient in ("columns", "index", "split", "table", "records")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_are_found_in_any_json_layout(mill, layout):
    for indent in (None, 0, 2):
        content = json.dumps(LAYOUTS[layout], indent=indent)
        assert read(mill, "a.json", content, keep_fields="id", shard_size=40) == TEXTS
        assert mill.texts(column="id") == [0, 1, 2]
        assert mill.texts(column="origin_record") == [1, 2, 3]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_json_object_larger_than_any_record_is_streamed(mill, orient):
    texts = real_texts() * 3
    content = pandas.DataFrame({"n": range(len(texts)), "text": texts}).to_json(orient=orient)
    assert read(mill, "a.json", content, max_document_size="20KB", shard_size="1MB") == texts


def test_records_in_two_places_must_be_chosen_between(mill):
    lines = ",\n".join(map(json.dumps, RECORDS))
    content = '{"train": [\n' + lines + '\n], "test": [{"text": "other"}]}'
    with pytest.raises(TokmillError, match="records at train and at test; name one under records"):
        read(mill, "a.json", content, on_error="skip")
    assert read(mill, "a.json", records="train") == TEXTS
    with pytest.raises(TokmillError, match="no records at trian"):
        read(mill, "a.json", records="trian")


def test_a_path_to_records_leads_through_lists(mill):
    squad = {"data": [{"paragraphs": [{"context": text}]} for text in TEXTS]}
    assert read(mill, "a.json", json.dumps(squad), field="context") == TEXTS
    assert (
        read(mill, "a.jsonl", jsonl(squad["data"]), field="context", records="paragraphs") == TEXTS
    )


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_several_fields_are_joined_and_null_ones_left_out(mill, capsys, name):
    frame = pandas.DataFrame({"body": ["b", "c", None], "title": ["a", None, "d"]})
    frame.to_json(mill / "a.jsonl", orient="records", lines=True)
    frame.to_csv(mill / "a.csv")
    frame.to_parquet(mill / "a.parquet")
    assert read(mill, name, field=["title", "body", "tilte"]) == ["a\n\nb", "c", "d"]
    assert "no record has the field tilte" in capsys.readouterr().err


def test_both_sides_of_a_translation_are_joined(mill):
    pq.write_table(pa.table({"translation": [{"en": "one", "fr": "un"}]}), mill / "a.parquet")
    assert read(mill, "a.parquet", field=["translation.en", "translation.fr"]) == ["one\n\nun"]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_a_table_without_a_header_has_numbered_columns(mill, delimiter):
    content = f'7{delimiter}"Yes, well"\n8{delimiter}"No, sir"\n'
    name = "a.tsv" if delimiter == "\t" else "a.csv"
    with pytest.raises(TokmillError, match="header: false"):
        read(mill, name, content)
    assert read(mill, name, header=False, field=2) == ["Yes, well", "No, sir"]
    assert read(mill, name, header=False, field=[2, 1], where={1: 8}) == ["No, sir\n\n8"]


@pytest.mark.parametrize(
    ("content", "warns"),
    [
        ('id\ttext\n1\t"Stop.\n2\tNobody moved.\n3\tIt was 5"\n', True),
        ('id,text\n1,"Stop.\n2,It was 5"\n', True),
        ('id,text\n1,"Dear Ann,\nwell, it rains.\nYes, really"\n', False),
    ],
)
def test_a_quoted_cell_that_swallows_rows_is_warned_of(mill, capsys, content, warns):
    assert len(read(mill, "a.csv", content)) == 1
    assert ("a.csv:2: a quoted cell" in capsys.readouterr().err) == warns


def packed(kind, members):
    out = io.BytesIO()
    members = {
        name: each.encode() if isinstance(each, str) else each for name, each in members.items()
    }
    if kind == "zip":
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=out, mode="w:" + kind.partition(".")[2]) as archive:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.xz"])
def test_each_member_of_an_archive_is_read_by_its_own_extension(mill, monkeypatch, kind):
    monkeypatch.setattr("tempfile.TemporaryFile", None)  # nothing is unpacked to disk
    members = {
        "./a.jsonl.gz": gzip.compress(jsonl(["one"]).encode()),
        "b/c.csv": "text\ntwo\n",
        "b/d.parquet": pandas.DataFrame({"text": ["three"]}).to_parquet(),
        "e.zip": packed("zip", {"f.tar": packed("tar", {"g.txt": "four"})}),
        "h.md": "five",
        "LICENSE": "left out",
        **dict.fromkeys([".hidden", "b/.git/x", "__MACOSX/b/c.csv"], "hidden"),
    }
    texts = read(mill, f"a.{kind}", packed(kind, members), exclude="LICENSE")
    assert texts == ["one", "two", "three", "four", "five"]
    assert mill.texts(column="origin_file")[3] == f"a.{kind}/e.zip/f.tar/g.txt"


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
@pytest.mark.parametrize("keep", [100, 1024, 1030, 1536, 2048])
def test_a_cut_off_archive_fails_even_between_two_members(mill, kind, keep):
    whole = packed(
        kind, {"a.txt": "one", "b.txt": "two", "c.txt": real_texts()[0] + real_texts()[9]}
    )
    with pytest.raises(TokmillError, match="cut off"):
        read(mill, f"a.{kind}", whole[: min(keep, len(whole) - 30)], on_error="skip")


def test_a_broken_member_is_named_and_a_tar_is_never_text(mill):
    with pytest.raises(TokmillError, match=r"^a\.tar/b/c\.jsonl:2: not valid JSON"):
        read(mill, "a.tar", packed("tar", {"b/c.jsonl": '{"text": "one"}\n{'}))
    assert read(mill, "a.tar", packed("tar", {"b.json": "one"}), format="txt") == ["one"]
    with pytest.raises(TokmillError, match="set format: tar"):
        read(mill, "download", packed("tar", {"b.txt": "one"}), format="txt")
    assert read(mill, "download", format="tar") == ["one"]


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "nested"])
def test_expansion_has_a_limit_that_can_be_raised(mill, monkeypatch, kind):
    monkeypatch.setattr("tokmill.fetch.readers.archives.FREE_BYTES", 1000)
    members = {"a.txt": "x" * 3_000_000}
    if kind == "nested":
        kind, members = "zip", {"a.txt.gz": gzip.compress(b"x" * 3_000_000)}
    with pytest.raises(TokmillError, match="raise max_expansion"):
        read(mill, f"a.{kind}", packed(kind, members), on_error="skip")
    assert len(read(mill, f"a.{kind}", max_expansion=100_000)[0]) == 3_000_000


def test_nesting_has_a_limit(mill):
    content = b"text"
    for name in ("a.txt", "b.zip", "c.zip", "d.zip"):
        content = packed("zip", {name: content})
    with pytest.raises(TokmillError, match="more than 3 deep"):
        read(mill, "e.zip", content)


def warc(kind, body, url="http://a.example/"):
    header = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n"
    return f"{header}Content-Length: {len(body)}\r\n\r\n".encode() + body + b"\r\n\r\n"


def test_a_wet_file_gives_a_document_for_each_page(mill):
    pages = ["WARC/1.0\r\n\r\nis text here", "Größer\n"]
    records = [
        warc("warcinfo", b"by: us"),
        *(warc("conversion", each.encode(), f"u{n}") for n, each in enumerate(pages)),
    ]
    assert (
        read(mill, "a.warc.wet.gz", b"".join(map(gzip.compress, records)), keep_fields="url")
        == pages
    )
    assert mill.texts(column="url") == ["u0", "u1"]
    for cut in (1, 4, 7, 14, 40, 80):
        with pytest.raises(TokmillError, match="cut off"):
            read(mill, "a.wet", b"".join(records)[:-cut], on_error="skip")


def test_a_warc_file_gives_the_main_text_of_each_page_and_counts_the_rest(mill):
    def response(status, kind, body, more=""):
        head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\n{more}\r\n"
        return warc("response", head.encode() + body)

    records = [
        warc("request", b"GET / HTTP/1.1\r\n\r\n"),
        response("200 OK", "text/html; charset=windows-1252", (PAGE % "").encode("cp1252")),
        response(
            "200 OK",
            "text/html",
            gzip.compress((PAGE % "utf-8").encode()),
            "Content-Encoding: gzip\r\n",
        ),
        response("404 Not Found", "text/html", b"<p>Sorry</p>"),
        response("200 OK", "image/png", b"\x89PNG"),
    ]
    assert read(mill, "a.warc", b"".join(records)) == [MAIN_TEXT] * 2
    assert mill.manifest("clean/c")["dropped"]["not_a_page"] == 2


def test_html_is_raw_text_unless_the_format_is_set(mill, monkeypatch):
    assert read(mill, "a.html", PAGE % "utf-8") == [PAGE % "utf-8"]
    for declared, encoding in (
        ("utf-8", "utf-8-sig"),
        ("iso-8859-1", "cp1252"),
        ("iso-8859-1", "utf-8"),
        ("", "utf-16"),
    ):
        assert read(mill, "a.html", (PAGE % declared).encode(encoding), format="html") == [
            MAIN_TEXT
        ]
    monkeypatch.setitem(sys.modules, "resiliparse.extract.html2text", None)
    with pytest.raises(TokmillError, match=r"\[html\] extra"):
        read(mill, "a.html", "<p>new</p>", format="html")


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "a.parquet", "a.zip"])
def test_a_git_lfs_pointer_stops_the_run(mill, name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    with pytest.raises(TokmillError, match=f"{name}: .*git lfs pull"):
        read(mill, name, pointer, on_error="skip")


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv"])
def test_one_undecodable_line_obeys_on_error(mill, name):
    form = '{"text": "%s"}\n' if name == "a.jsonl" else "%s\n"
    lines = [(form % text).encode("gbk") for text in ("text", "第一", "?", "第三")]
    content, settings = (
        b"".join(lines).replace(b"?", b"\xff"),
        {"encoding": "gbk", "documents": "line"},
    )
    with pytest.raises(TokmillError, match=rf"{name}:3: not valid gbk"):
        read(mill, name, content, **settings)
    assert [each.strip() for each in read(mill, name, on_error="skip", **settings)][-2:] == [
        "第一",
        "第三",
    ]
    assert "\\udcff" in (mill / "data/raw/c/rejects.jsonl").read_text()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Le café où nous étions était fermé, à cause de la fête.", "cp1252"),
        ("Мельница стоит у реки, и вода вертит её колесо день и ночь.", "cp1251"),
        ("磨坊在河边，水日夜不停地推动着它的轮子，我们每天都去看。", "gb18030"),
        ("水車は川のそばにあって、昼も夜も水がそれを回しています。", "cp932"),
    ],
)
def test_text_in_another_encoding_is_refused_until_that_is_set(mill, text, encoding):
    with pytest.raises(TokmillError, match="not valid UTF-8; set encoding"):
        read(mill, "a.txt", text.encode(encoding))
    assert read(mill, "a.txt", encoding=encoding) == [text]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.xls"])
def test_a_spreadsheet_is_refused_with_what_to_do(mill, name):
    content = (
        b"\xd0\xcf\x11\xe0\0" if name == "a.xls" else packed("zip", {"xl/workbook.xml": "<a/>"})
    )
    with pytest.raises(TokmillError, match="save it as CSV"):
        read(mill, name, content)


def from_hub(mill, hub, files, ok=True, **settings):
    hub.create("dataset", "org/data", files)
    mill.set(corpora={"c": {"sources": [{"hub": "org/data", **settings}], "clean": RAW}})
    return mill.script("fetch", "c", ok=ok)


def test_a_hub_zip_is_read_and_a_text_file_taken_whole_is_said(mill, hub):
    said = from_hub(mill, hub, {"train.zip": packed("zip", {"a.txt": "one\ntwo\n"})})
    assert "1 document" in said and "set documents: line" in said


def test_a_hub_repo_that_is_only_a_loading_script_is_refused(mill, hub):
    said = from_hub(
        mill, hub, {"data.py": b"import datasets", "urls.txt": b"http://a.example"}, ok=False
    )
    assert "is a loading script" in said


@pytest.mark.parametrize("content", [{"text": "About", "items": RECORDS}, {"text": TEXTS}])
def test_a_file_that_is_one_record_but_seems_to_hold_many_is_warned_of(mill, capsys, content):
    assert len(read(mill, "a.json", json.dumps(content))) == 1
    advised = capsys.readouterr().err.split("set records: ")[1].strip()
    assert read(mill, "a.json", records=advised) == TEXTS


def test_an_entry_that_lacks_the_path_to_its_records_is_a_broken_one(mill):
    content = {
        "data": [{"p": [{"text": "one"}]}, {"q": [{"text": "two"}]}, {"p": {"text": "three"}}]
    }
    assert read(mill, "a.json", json.dumps(content), records="data.p", on_error="skip") == [
        "one",
        "three",
    ]
    assert mill.manifest("raw/c")["dropped"]["rejected"] == 1


def test_a_page_that_is_utf8_is_read_so_and_a_bad_byte_is_told_of(mill, capsys):
    pages = warc("conversion", "Größe".encode()) + warc("conversion", "Größe".encode("cp1252"))
    assert read(mill, "a.wet", pages, encoding="cp1252") == ["Größe"] * 2
    assert not capsys.readouterr().err
    assert read(mill, "a.html", b'<meta charset="utf-8"><p>a\xffb', format="html") == ["a\ufffdb"]
    assert "a.html:1: bytes that are not valid" in capsys.readouterr().err


def test_utf16_with_no_mark_and_no_latin_letters_needs_its_encoding(mill):
    text = "Мельница стоит у реки"
    with pytest.raises(TokmillError, match="set its encoding"):
        read(mill, "a.txt", text.encode("utf-16-le"))
    assert read(mill, "a.txt", encoding="utf-16-le") == [text]
