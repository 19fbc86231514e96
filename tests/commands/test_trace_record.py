"""tokmill trace FILE:RECORD"""

import re
import zipfile
from contextlib import chdir

import pytest
from helpers import RAW, jsonl, real_texts

import tokmill
from tokmill.commands.trace_record import trace_record
from tokmill.core.errors import TokmillError
from tokmill.pipeline.pin import pin
from tokmill.pipeline.project import load_project


def traced(mill, target):
    with chdir(mill.folder):
        return "\n".join(trace_record(load_project(), str(target)))


def test_a_record_leads_to_just_the_rows_that_lead_back_to_it(mill):
    texts = [text[: 50 * (n % 7 + 1)] for n, text in enumerate(real_texts()[:24])]
    mill.corpus([texts[0], *texts], clean={"holdout": "20%"}, shard_size="2kB").bpe(size=300)
    entry = {"corpus": "c", "tokenizer": "m", "length": 64, "shuffle": 0}
    chunks = {"npy": entry, "index": entry | {"format": "indexed"}, "few": entry | {"tokens": 200}}
    mill.set(chunks=chunks).build()
    expected = {record: set() for record in range(1, 26)}
    for name in chunks:
        for split in ("train", "heldout"):
            rows = tokmill.open_chunks(mill / "data/chunks" / name, split)
            for row in range(len(rows)):
                for each, (_, at, length, *_) in zip(
                    rows.trace(row), rows.segments(row), strict=True
                ):
                    line = f"chunks/{name}: {split} row {row}, tokens {at}:{at + length}"
                    expected[each["record"]].add(line)
    said = {record: traced(mill, f"c.jsonl:{record}") for record in expected}
    assert {n: set(re.findall(r"chunks/.* row \d.*", each)) for n, each in said.items()} == expected
    assert "dropped as duplicate" in said[2] and "chunks/few: in no row" in str(said)
    assert "held out" in str(said) and mill.tokmill("trace", "c.jsonl:3").strip() == said[3]
    assert "did you mean chunks/npy" in mill.tokmill("trace", "chunks/npz", ok=False)
    mill.corpus(texts[:9]).build("corpora")
    assert "chunks/npy: not built from this corpus yet" in traced(mill, "c.jsonl:1")


def test_a_record_that_went_nowhere_says_why(mill):
    records = [{"text": text, "ok": text != "no"} for text in ("fine", "no", "x", "also")]
    mill.write("in/a.jsonl", jsonl(records[:3]) + "{broken\n\n" + jsonl(records[3:] * 2))
    mill.write("in/b.jsonl", jsonl(records))
    source = {"path": "in", "where": {"ok": True}, "on_error": "skip", "exclude": "b.*", "take": 5}
    mill.set(corpora={"c": {"sources": [source], "clean": RAW | {"min_chars": 2}}})
    assert "not built yet" in traced(mill, "in/a.jsonl:1")
    mill.build()
    for record, told in {
        1: "clean/c: kept for training under the label in, in row 0 of train-00000.parquet",
        2: "raw/c: dropped as filtered",
        3: "clean/c: dropped as too_short (characters: 1, under 2)",
        4: "raw/c: dropped as rejected (",
        5: "no record starts there; the one before it is a.jsonl:4",
        7: "since take ends the source before it",
    }.items():
        for name in ("a.jsonl", "in/a.jsonl", mill / "in/a.jsonl"):
            assert told in traced(mill, f"{name}:{record}")
    with pytest.raises(TokmillError, match=r"in/b\.jsonl:1 is in no corpus.*exclude"):
        traced(mill, "in/b.jsonl:1")


def test_a_path_tells_files_of_one_name_apart_and_reaches_into_an_archive(mill):
    mill.write("one/a.txt", "kept")
    mill.write("two/a.txt", "x")
    with zipfile.ZipFile(mill / "two/z.zip", "w") as archive:
        archive.writestr("b.jsonl", jsonl(["first", "y"]))
    sources = [{"path": "one"}, {"path": "two"}]
    mill.set(corpora={"c": {"sources": sources, "clean": RAW | {"min_chars": 2}}}).build()
    found = {
        target: re.findall(r"kept for|too_short", traced(mill, target))
        for target in ("one/a.txt", "two/a.txt", "a.txt", "two/z.zip/b.jsonl:2", "z.zip/b.jsonl:1")
    }
    assert [*found.values()] == [
        ["kept for"], ["too_short"], ["kept for", "too_short"], ["too_short"], ["kept for"],
    ]  # fmt: skip
    assert "give a member" in traced(mill, "two/z.zip")


def test_an_old_build_and_a_wrong_number_are_told(mill):
    mill.write("f.py", "keep = bool")
    mill.corpus(["a", "b"], clean=RAW | {"filter": "f.py:keep"}).build()
    with chdir(mill.folder):
        pin(load_project())
    assert "out of date" not in traced(mill, "c.jsonl:1")
    mill.write("c.jsonl", jsonl(["b"]))
    assert "built before a change to its files, so" in traced(mill, "c.jsonl:1")
    mill.write("f.py", "keep = str")
    mill.corpus(["a", "b"], clean={"filter": "f.py:keep"}, take=1)
    said = mill.tokmill("trace", "c.jsonl:1")  # a process reads each file of code once
    assert "its sources and clean settings and filter, so" in said
    for target, told in {"c.jsonl:0": "count from 1", "c.jsonl:x": "and a number"}.items():
        with pytest.raises(TokmillError, match=f"^{target}.*{told}"):
            traced(mill, target)
