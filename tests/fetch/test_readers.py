"""A file reads the same however it was saved, and a broken one is named."""

import bz2
import csv
import functools
import gzip
import io
import json
import lzma
import re
import sys
import threading
import tracemalloc
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, odd_texts

from tokmill.core.errors import TokmillError

TEXTS = ["café, noir", 'say "hi"; then\ngo', "NA", "007", "2021-03-04"]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
ONE_TWO = jsonl(["one", "two"]).encode()
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def read(mill, name, content=None, clean=RAW, **source):
    if content is not None:
        mill.write(name, content)
    mill.set(corpora={"c": {"sources": [{"path": name, **source}], "clean": clean}}).build()
    return mill.texts()


def rejects(mill):
    return [
        json.loads(line) for line in (mill / "data/raw/c/rejects.jsonl").read_bytes().splitlines()
    ]


def table(delimiter=",", header=("id", "text"), above=()):
    out = io.StringIO()
    rows = [*above, header, *([index, text] for index, text in enumerate(TEXTS))]
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return out.getvalue()


def columnar(write):
    out = io.BytesIO()
    write(out, pa.Table.from_pylist(RECORDS))
    return out.getvalue()


def arrow(out, rows, layout):
    with layout(out, rows.schema) as writer:
        writer.write_table(rows)


TEXT_FILES = {
    "a.jsonl": jsonl(RECORDS),
    "lines.json": jsonl(RECORDS),
    "blank lines é.ndjson": "\n \n" + jsonl(RECORDS).replace("}\n", "}\n\n").rstrip(),
    "array.json": json.dumps(RECORDS),
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "strings.json": json.dumps(TEXTS),
    "pretty.json": "".join(json.dumps(each, indent=2) + "\n" for each in RECORDS),
    "upper.JSONL": jsonl({"Text": text} for text in TEXTS),
    "a.csv": table(),
    "a.tsv": table("\t"),
    "semicolons.csv": table(";", ("Id", " Text "), [["Export of notes", ""], ["", ""], []])
    + ";\n\n",
    "titled.csv": table(above=[["Text"], []]),
    "spaced.csv": "id, text\n" + re.sub(r"(?m)^(\d),", r"  \n\1, ", table().partition("\n")[2]),
    "stated.csv": "sep=|\n" + table("|"),
    "one-column.csv": 'text\ncafé, noir\n"say ""hi""; then\ngo"\nNA\n007\n2021-03-04\n',
}
BINARY_FILES = {
    "a.parquet": columnar(lambda out, rows: pq.write_table(rows, out, row_group_size=2)),
    "file.arrow": columnar(functools.partial(arrow, layout=pa.ipc.new_file)),
    "stream.arrow": columnar(functools.partial(arrow, layout=pa.ipc.new_stream)),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_text_format_reads_the_same_in_every_encoding_and_with_any_line_ends(mill, name):
    for encoding, line_end in [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("utf-16-be", "\n"),
        ("utf-32", "\n"),
        ("utf-8", "\r"),
    ]:
        assert (
            read(mill, name, TEXT_FILES[name].replace("\n", line_end).encode(encoding)) == TEXTS
        ), (encoding, line_end)


@pytest.mark.parametrize("name", ["a.jsonl", "array.json", "a.csv", *BINARY_FILES])
def test_every_format_reads_the_same_when_compressed_in_several_frames(mill, name):
    content = BINARY_FILES.get(name) or TEXT_FILES[name].encode()
    assert read(mill, name, content) == TEXTS
    for suffix, compress in COMPRESS.items():
        assert (
            read(mill, f"{name}.{suffix}", compress(content[:30]) + compress(content[30:])) == TEXTS
        )


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("keep", [0, 3, 200, -3])
def test_a_cut_off_archive_fails_even_when_errors_are_skipped(mill, suffix, keep):
    with pytest.raises(TokmillError, match=rf"cut\.jsonl\.{suffix}: .*cut off"):
        read(
            mill,
            f"cut.jsonl.{suffix}",
            COMPRESS[suffix](jsonl(odd_texts(0, 200)).encode())[:keep],
            on_error="skip",
        )


@pytest.mark.parametrize("name", [*BINARY_FILES, "array.json"])
def test_another_cut_off_file_fails_too(mill, name):
    with pytest.raises(TokmillError, match=name):
        read(
            mill, name, (BINARY_FILES.get(name) or TEXT_FILES[name].encode())[:-40], on_error="skip"
        )


@pytest.mark.parametrize("simdjson", [True, False])
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            '{"text":"one","n":NaN}\n{"text":"two","n":%s}\n{"text":"three","u":"\\ud83d"}'
            % ("9" * 5000),
            ["one", "two", "three"],
        ),
        (
            '{"text":"a\u2028b\u0085c"}\n{"text":"d\\r\\ne\\u0000f"}',
            ["a\u2028b\u0085c", "d\r\ne\0f"],
        ),
        ('{"raw_content_lines":["a","b"]}\n{"text":"c","raw_content_lines":["x"]}', ["a\nb", "c"]),
        (
            '{"text":"one","meta":null}\n\ufeff{"meta":{"k":1},"text":"old","text":"two"}',
            ["one", "two"],
        ),
    ],
    ids=["odd unused fields", "line separators", "content lines", "drift"],
)
def test_odd_json_lines_are_read(mill, monkeypatch, simdjson, content, texts):
    if not simdjson:
        monkeypatch.setitem(sys.modules, "simdjson", None)
    assert read(mill, "a.jsonl", content) == texts


def test_half_an_emoji_is_repaired_and_null_text_is_counted_as_empty(mill):
    content = '{"text":"cut \\ud83d here"}\n{"text":null}\n{"text":""}\n'
    assert read(mill, "a.jsonl", content, {"holdout": "0%"}) == ["cut \ufffd here"]
    manifest = mill.manifest("clean/c")
    assert (manifest["repaired"]["half_characters"], manifest["dropped"]["empty"]) == (1, 2)


@pytest.mark.parametrize(
    ("documents", "texts"),
    [
        ("file", ["a\nb\n\n \nc<|end|>d\n<|end|>\n"]),
        ("line", ["a\n", "b\n", "\n", " \n", "c<|end|>d\n", "<|end|>\n"]),
        ("paragraph", ["a\nb", "c<|end|>d\n<|end|>"]),
        ({"separator": "<|end|>"}, ["a\nb\n\n \nc", "d\n"]),
    ],
)
def test_text_files_are_cut_into_documents(mill, documents, texts):
    content = "a\r\nb\r\n\r\n \r\nc<|end|>d\r\n<|end|>\r\n"
    assert read(mill, "a.md", content.encode("utf-16"), documents=documents) == texts


def test_records_that_cross_the_read_buffers_stay_whole(mill):
    texts = [f"{index}é\n" * 90_000 for index in range(8)]
    assert (
        read(
            mill,
            "a.txt",
            "<|end|>".join(texts).replace("\n", "\r\n"),
            documents={"separator": "<|end|>"},
        )
        == texts
    )
    assert (
        read(
            mill,
            "a.json",
            json.dumps([{"text": text, "n": 1.5} for text in texts], ensure_ascii=False),
        )
        == texts
    )


def test_another_encoding_is_named_and_can_be_set(mill):
    with pytest.raises(TokmillError, match=r"a\.txt:2: .*encoding"):
        read(mill, "a.txt", "one\nnaïve – €".encode("cp1252"))
    assert read(mill, "a.txt", encoding="cp1252") == ["one\nnaïve – €"]


def test_nested_fields_and_conversations_are_read_from_json_and_parquet(mill):
    talk = [{"from": "human", "value": "hi"}, {"from": "gpt", "value": "yo"}]
    records = [{"meta": {"body": "one", "n": 1}, "conversations": talk}]
    pq.write_table(pa.Table.from_pylist(records), mill / "a.parquet")
    mill.write("a.jsonl", jsonl(records))
    for name in ("a.jsonl", "a.parquet"):
        assert read(mill, name, field="meta.body") == ["one"]
        assert read(mill, name) == ["hi\nyo"]
        assert json.loads(mill.texts(column="messages")[0]) == [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "yo"},
        ]


def test_only_the_wanted_column_of_parquet_is_read(mill):
    pq.write_table(
        pa.table({"other": ["x" * 500], "text": ["one"]}), mill / "a.parquet", compression="none"
    )
    content = (mill / "a.parquet").read_bytes()
    assert read(mill, "a.parquet", content[:4] + b"\xff" * 200 + content[204:]) == ["one"]


def test_a_folder_from_save_to_disk_is_read_in_its_order(mill):
    from datasets import Dataset, DatasetDict

    splits = DatasetDict(
        train=Dataset.from_list(RECORDS), test=Dataset.from_list([{"id": 0, "text": "other"}])
    )
    splits.save_to_disk(mill / "saved", num_shards={"train": 3, "test": 1})
    assert read(mill, "saved") == read(mill, "saved/train") == TEXTS
    assert read(mill, "saved", split="test") == ["other"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_missing_field_names_those_that_there_are(mill, name):
    with pytest.raises(TokmillError, match=r"no body, only id, text; set field"):
        read(mill, name, BINARY_FILES.get(name) or TEXT_FILES[name], field="body")


@pytest.mark.parametrize(
    ("name", "content", "line", "kept"),
    [
        ("a.jsonl", b'{"text":"one"}\n{"text":"tw\n{"text":"three"}\n', 2, b'{"text":"tw'),
        ("a.jsonl", b'{"text":"one"}\n\n{"text":2}\n{"text":"three"}\n', 3, b'{"text":2}'),
        ("a.jsonl", b'{"text":"one"}\n{"text":"\xe9"}\n{"text":"three"}\n', 2, b'{"text":"\xe9"}'),
        ("a.csv", b"id,text\n1,one\n2,t,wo\n3,three\n", 3, b"2,t,wo\n"),
        ("a.json", b'[{"text":"one"},\n{"txet":"two"},\n{"text":"three"}]', 2, b'{"txet": "two"}'),
    ],
)
def test_a_broken_record_stops_the_run_or_is_kept_aside(mill, name, content, line, kept):
    with pytest.raises(TokmillError, match=rf"(?s){name}:{line}: .*on_error: skip"):
        read(mill, name, content)
    assert read(mill, name, on_error="skip") == ["one", "three"]
    (record,) = rejects(mill)
    assert (record["line"], record["content"].encode(errors="surrogateescape")) == (line, kept)
    assert mill.manifest("clean/c")["dropped"]["rejected"] == 1


@pytest.mark.parametrize("shard_size", [7, 50, 333])
def test_a_file_read_in_pieces_loses_no_line_and_keeps_its_line_numbers(mill, shard_size):
    texts = [f"{index} " * (index % 17) for index in range(60)]
    content = jsonl(texts[:41]) + "{oops\n" + jsonl(texts[41:])
    with pytest.raises(TokmillError, match=r"a\.jsonl:42:"):
        read(mill, "a.jsonl", content, shard_size=shard_size)
    assert read(mill, "a.jsonl", shard_size=shard_size, on_error="skip") == texts
    assert [each["line"] for each in rejects(mill)] == [42]


def test_a_broken_line_found_by_a_worker_process_gives_only_its_two_lines(mill):
    mill.corpus(["x" * 1000] * 9000, shard_size="2MB")
    mill.write("c.jsonl", (mill / "c.jsonl").read_text() + "{oops")
    said = mill.script("fetch", "c", ok=False, TOKMILL_WORKERS=2).splitlines()
    assert said[0].startswith("error: c.jsonl:9001: not valid JSON") and len(said) == 2


def test_quotes_that_are_text_are_named_and_can_be_set(mill):
    with pytest.raises(TokmillError, match=r"a\.tsv:2: .*quotes: false"):
        read(mill, "a.tsv", 'id\ttext\n1\t"Go" she said\n')
    assert read(mill, "a.tsv", quotes=False) == ['"Go" she said']


def test_a_binary_file_under_a_glob_is_named(mill):
    mill.write("in/a.py", "print(1)\n")
    mill.write("in/.hidden/b.py", "x")
    mill.write("in/sub/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with pytest.raises(TokmillError, match=r"logo\.png:1: a binary file"):
        read(mill, "in/**/*")
    assert (
        read(mill, "in", exclude="*.png")
        == read(mill, "in/**/*", on_error="skip")
        == ["print(1)\n"]
    )


@pytest.mark.parametrize(
    ("name", "start", "source"),
    [
        ("a.jsonl", b'{"text":"', {}),
        ("a.json", b'[{"text":"', {}),
        ("a.csv", b"text\n", {}),
        *(
            ("a.txt", b"", {"documents": each})
            for each in ("file", "line", "paragraph", {"separator": "|"})
        ),
    ],
)
def test_an_endless_line_in_an_archive_is_refused_in_bounded_memory(mill, name, start, source):
    mill.write(
        f"{name}.zst", COMPRESS["zst"](start) + COMPRESS["zst"](b"x" * 10**7) * 2000
    )  # 20 GB
    mill.corpus(["to load the code"]).build()
    tracemalloc.start()
    try:
        with pytest.raises(TokmillError, match="max_document_size"):
            read(mill, f"{name}.zst", max_document_size="1MB", **source)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_nesting_has_a_limit(mill, name):
    def nested(depth):
        record = '{"text":"one","x":' + "[" * depth + "]" * depth + "}"
        return record if name == "a.jsonl" else f"[{record}]"

    assert read(mill, name, nested(1000)) == ["one"]
    with pytest.raises(TokmillError, match="nested more than 1024"):
        read(mill, name, nested(200_000))


def test_urls_are_read_through_fsspec(mill):
    with zipfile.ZipFile(mill / "all.zip", "w") as archive:
        archive.writestr("in/b.jsonl", jsonl(["three"]))
        archive.writestr("in/a.jsonl", ONE_TWO)
    assert read(mill, f"zip://in/*.jsonl::file://{mill / 'all.zip'}") == ["one", "two", "three"]
    mill.write("site/a.jsonl.gz", gzip.compress(ONE_TWO))
    assert read(mill, f"file://{mill / 'site'}") == ["one", "two"]
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=mill / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/a.jsonl.gz?key=secret"
            assert read(mill, url) == ["one", "two"]
            mill.write("site/a.jsonl.gz", gzip.compress(jsonl(["two", "one"]).encode()))
            assert read(mill, url) == ["two", "one"]
        finally:
            server.shutdown()
    assert "secret" not in json.dumps(mill.manifest("clean/c"))


def test_bytecode_is_compiled_never_run_and_is_the_same_under_any_hash_seed(mill):
    source = (
        "open('ran', 'w')\ndef f(a):\n    return [x for x in a if x in {'p', 'q', 'r'}] + [0x%s]\n"
        % ("f" * 5000)
    )
    rows = read(mill, "a.py", source, format="python-bytecode")
    assert not (mill / "ran").exists()
    assert "LOAD_NAME <mask_0> <SEP> " in rows[0] and not any(
        "open" in row or "0x" in row for row in rows
    )
    before = mill.hashes("raw")
    for seed in (1, 2):
        mill.forget()
        mill.script("fetch", "c", PYTHONHASHSEED=seed, PYTHONOPTIMIZE=seed)
        assert mill.hashes("raw") == before
    assert mill.manifest("raw/c")["sources"][0]["python"] == f"3.{sys.version_info.minor}"


def test_a_wheel_with_another_hash_is_refused(mill):
    with zipfile.ZipFile(mill / "demo-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"
        )
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    mill.set(
        corpora={
            "c": {"sources": [{"pypi": "demo==1.0", "sha256": "a" * 64, "files": "**/METADATA"}]}
        }
    )
    assert "has the hash" in mill.script(
        "fetch", "c", ok=False, PIP_NO_INDEX=1, PIP_FIND_LINKS=mill.folder
    )


def test_a_nul_in_a_cell_does_not_make_a_table_binary(mill):
    assert read(mill, "a.csv", "id,text\n1,a\0b\n") == ["a\0b"]
