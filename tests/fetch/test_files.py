"""Files as other tools write them: compressed, joined, partitioned, and beside other files."""

import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, real_texts

import tokmill
from tokmill.commands.init.sniff import sniff
from tokmill.core.errors import TokmillError
from tokmill.fetch.sources.locate import Surroundings, locate
from tokmill.fetch.sources.source import Source

ONE, TWO = jsonl(["one"]).encode(), jsonl(["two"]).encode()
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def read(mill, name, content=None, **source):
    if content is not None:
        mill.write(name, content)
    mill.set(corpora={"c": {"sources": [{"path": name, **source}], "clean": RAW}}).build()
    return mill.texts()


def sniffed(path):
    return sniff(locate(Source(path=str(path)), Surroundings()).files)


@pytest.mark.parametrize("suffix", COMPRESS)
def test_padding_is_passed_over_and_a_damaged_later_frame_is_not(mill, suffix):
    name, (one, two) = f"a.jsonl.{suffix}", map(COMPRESS[suffix], (ONE, TWO))
    assert read(mill, name, one + bytes(100_000) + two + bytes(4)) == ["one", "two"]
    for damaged in (b"?" + two[1:], two[:4] + b"\xff" * 9 + two[13:], two[:2], bytes(4) + two[:-1]):
        with pytest.raises(TokmillError, match=f"{name}: .*cut off or damaged"):
            read(mill, name, one + damaged, on_error="skip")


def test_zstd_may_have_a_window_of_2_gb(mill):
    header = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3])
    block = (len(ONE) << 3 | 1).to_bytes(3, "little") + ONE  # the last, and stored as it is
    assert read(mill, "a.jsonl.zst", header + block) == ["one"]


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return out.getvalue()


def test_joined_zip_files_are_all_read_and_one_stored_inside_is_read_once(mill):
    parts = [
        zipped({"z.txt": "one", "zz.zip": zipped({"a.txt": "two"})}),
        zipped({}),
        zipped({"a.txt": "three"}),
        zipped({"a.txt": "four"}),
    ]
    for start in (b"", b"#!/bin/sh\n"):
        assert read(mill, "a.zip", start + b"".join(parts)) == ["one", "two", "three", "four"]
    assert read(mill, "a.zip", parts[0]) == ["one", "two"]
    for cut in (parts[0][:-30], parts[2][:-30] + parts[3], parts[2] + parts[3][:-30]):
        with pytest.raises(TokmillError, match=r"a\.zip: .*cut off"):
            read(mill, "a.zip", cut, on_error="skip")


def test_a_split_zip_file_is_refused_with_the_way_to_join_it(mill):
    last = zipped({"a.txt": "one"}).replace(b"PK\5\6\0\0\0\0", b"PK\5\6\2\0\2\0")[20:]
    with pytest.raises(TokmillError, match=r"a\.zip: .*split into parts.*zip -s 0"):
        read(mill, "a.zip", last)


def tarred(text):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.txt")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def test_joined_tar_files_are_all_read_unless_one_is_damaged(mill):
    one, two = tarred("one"), tarred("two")
    assert read(mill, "a.tar", one + bytes(10_240) + two) == ["one", "two"]
    assert read(mill, "a.tgz", gzip.compress(one) + gzip.compress(two)) == ["one", "two"]
    for rest in (two[:100], two[:514], two[:1024], b"?" + two[1:] + one, bytes(512) + two[512:]):
        with pytest.raises(TokmillError, match=r"a\.tar: .*cut off or damaged"):
            read(mill, "a.tar", one + rest, on_error="skip")


@pytest.mark.parametrize("path", ["in", "in.zip"])
def test_a_trailing_slash_excludes_a_folder_at_any_depth(mill, path):
    files = {name: name for name in ("a/dev/b.txt", "b/dev", "dev/a.txt", "dev/c/d.txt", "devs/a")}
    mill.write("in.zip", zipped(files))
    for name in files:
        mill.write(f"in/{name}", name)
    assert read(mill, path, exclude=["dev/"]) == ["b/dev", "devs/a"]


def test_a_member_with_a_bad_name_is_read_or_named(mill):
    with pytest.raises(TokmillError, match=r"a\.zip: the name of its member \\xff\\xfe\.txt"):
        read(mill, "a.zip", zipped({"é.txt": "one"}).replace("é".encode(), b"\xff\xfe"))
    assert read(mill, "a.zip", zipped({"": "one"})) == ["one"]
    with tarfile.open(mill / "a.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        member = tarfile.TarInfo("\udce9.txt")
        member.size = 3
        archive.addfile(member, io.BytesIO(b"two"))
    assert read(mill, "a.tar") == ["two"]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_is_read_in_delta_encodings(mill, encoding):
    texts = real_texts()[:20]
    rows = [{"text": each, "n": n, "meta": {"lines": [each]}} for n, each in enumerate(texts)]
    encodings = {"text": encoding, "meta.lines.list.element": encoding, "n": "DELTA_BINARY_PACKED"}
    options = {"use_dictionary": False, "column_encoding": encodings, "row_group_size": 7}
    pq.write_table(pa.Table.from_pylist(rows), mill / "a.parquet", **options)
    assert read(mill, "a.parquet") == texts
    assert read(mill, "a.parquet", field="meta.lines", where={"n": {"min": 5}}) == texts[5:]


@pytest.mark.parametrize("shard_size", [100, "1MB"])
def test_the_keys_of_partitioned_parquet_are_fields(mill, shard_size):
    columns = {"text": [*"abcd"], "site": ["a/b c", "x", "x", None], "year": [1999, 5, 2024, 2024]}
    pq.write_to_dataset(pa.table(columns), mill / "in", ["year", "site"])
    mill.write("in/_SUCCESS", "")
    settings = {"where": {"year": {"min": 1000}}, "source_field": "Site", "keep_fields": "year"}
    assert read(mill, "in", shard_size=shard_size, **settings) == ["a", "d", "c"]
    assert mill.texts(column="source") == ["a/b c", "in", "x"]
    assert mill.texts(column="year") == [1999, 2024, 2024]


@pytest.mark.parametrize("path", ["in/lang=%s/**/*.parquet", "in/lang=%s"])
def test_a_key_that_the_path_spells_out_gets_advice_that_works(mill, path):
    pq.write_to_dataset(pa.table({"text": [*"ab"], "lang": ["en", "ru"]}), mill / "in", ["lang"])
    with pytest.raises(TokmillError, match=r"in path, write lang=\* for lang=ru"):
        read(mill, path % "ru", where={"lang": "ru"})
    assert read(mill, path % "*", where={"lang": "ru"}) == ["b"]


def test_a_column_goes_before_a_folders_key(mill):
    (mill / "in/lang=en").mkdir(parents=True)
    pq.write_table(pa.table({"text": ["a", "b"], "lang": ["en", "de"]}), mill / "in/lang=en/a.pq")
    assert read(mill, "in", where={"lang": "de"}) == ["b"]


def test_each_line_may_be_an_array(mill, capsys):
    lines = '\n["id1", "one", [1]]\n["id2", "tw\n["id3", "the third", {}]\n'
    with pytest.raises(TokmillError, match=r"a\.jsonl:3: not valid JSON"):
        read(mill, "a.jsonl", lines, field=2)
    assert read(mill, "a.jsonl", field=2, on_error="skip") == ["one", "the third"]
    assert sniffed(mill / "a.jsonl").settings == {"field": 2}
    assert read(mill, "a.json", '[["id1", "one"], ["id2", "two"]]', field=2) == ["one", "two"]
    assert read(mill, "a.jsonl", '[{"text": "a"}, {"text": "b"}]\n[{"text": "c"}]') == [*"abc"]
    assert read(mill, "a.jsonl", '["a", "b"]\n["c"]') == [*"abc"]
    assert "if a line is a row, set field" in capsys.readouterr().err
    talk = json.dumps([{"role": "user", "content": "hi"}, {"role": "assistant", "content": "yo"}])
    assert read(mill, "a.jsonl", f"{talk}\n{talk}\n") == ["hi\nyo"] * 2
    assert sniffed(mill / "a.jsonl").conversations


STRAYS = ["LICENSE", "README.md", "dev.jsonl", "test/0.jsonl", "validation-00-of-01.jsonl"]


@pytest.mark.parametrize("path", ["in", "in.zip"])
def test_other_splits_and_descriptions_beside_training_data_are_named(mill, capsys, path):
    files = {name: jsonl([name]) for name in (*STRAYS, "train.jsonl", "latest.jsonl")}
    mill.write("in.zip", zipped(files))
    for name, content in files.items():
        mill.write(f"in/{name}", content)
    read(mill, path)
    with pytest.warns(Warning) as warned:
        tokmill.count_words(mill / path)
    for said in (
        capsys.readouterr().err,
        " ".join(sniffed(mill / path).told),
        " ".join(str(each.message) for each in warned),
    ):
        assert [name for name in files if name in said] == STRAYS
    assert read(mill, path, exclude=STRAYS) == ["latest.jsonl", "train.jsonl"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "names", [["README", "a.py", "b.py", "train.py", "tests/test_a.py"], ["test.txt"]]
)
def test_code_or_one_split_alone_gets_no_such_warning(mill, capsys, names):
    for name in names:
        mill.write(f"in/{name}", name)
    assert len(read(mill, "in")) == len(names) and not capsys.readouterr().err


def test_a_po_file_may_break_its_lines_anywhere(mill):
    content = """# was charset=koi8-r
domain "mill"
msgid "" msgstr "Content-Type: text/plain; charset=ISO-8859-1\\n"
msgid
"Flour" # a comment with a "
msgstr"Me" "hl" msgid "Mill" msgstr "M\\374h\\
le"
#, fuzzy
msgid "Sacks" msgstr "Sack"
domain "other"
msgid "a" msgid_plural "b" msgstr [ 0 ] "Stein" msgstr[1]
"Steine"
"""
    assert read(mill, "a.po", content, format="gettext") == ["Mehl", "Mühle", "Stein\nSteine"]
    assert mill.texts(column="origin_record") == [4, 6, 11]


def test_a_po_string_may_be_long_and_on_many_lines(mill):
    content = 'msgid "a"\nmsgstr ""\n' + f'"{"x" * 48}\\n"\n' * 100_000
    assert read(mill, "a.po", content, format="gettext") == [f"{'x' * 48}\n" * 100_000]


def compiled(pairs):
    """A .mo file, in which equal strings are stored once."""
    start, pool, places = 28 + 16 * len(pairs), b"", {}
    strings = [each for side in zip(*pairs, strict=True) for each in side]
    for each in dict.fromkeys(strings):
        places[each], pool = start + len(pool), pool + each + b"\0"
    head = struct.pack("<7I", 0x950412DE, 0, len(pairs), 28, 28 + 8 * len(pairs), 0, 0)
    return head + b"".join(struct.pack("<2I", len(each), places[each]) for each in strings) + pool


def test_a_mo_file_is_read_in_the_charset_of_its_header(mill):
    header = (b"", b"Content-Type: text/plain; charset=KOI8-R\n")
    content = compiled([header, (b"Set charset=latin1", "Мука".encode("koi8-r"))])
    assert read(mill, "a.mo", content, format="gettext") == ["Мука"]


def test_the_strings_that_a_mo_file_shares_count_each_time(mill):
    with pytest.raises(TokmillError, match=r"a\.mo: .* 8\.0 GB, and the limit is 64\.0 MB"):
        read(mill, "a.mo", compiled([(b"a", b"x" * 400_000)] * 20_000), format="gettext")
    assert read(mill, "a.mo", compiled([(b"a", b"x"), (b"b", b"x")]), format="gettext") == [*"xx"]
