"""Lines that stand in many documents are removed."""

import json
import random
from collections import Counter

import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, odd_text

from tokmill.clean.lines import LineRemover, count_lines
from tokmill.core.spans import Texts

MENU, NOTICE = "Home | About | Contact", "We use cookies."


def plainly(texts, most):
    """The judge."""
    seen = Counter(line for text in texts for line in {*map(str.strip, text.split("\n"))} - {""})
    results = []
    for lines in (text.split("\n") for text in texts):
        left = "\n".join(line for line in lines if seen[line.strip()] <= most)
        results.append(left.removesuffix("\r") if seen[lines[-1].strip()] > most else left)
    return results


@pytest.mark.parametrize("seed", range(5))
def test_the_kernels_remove_what_plain_python_does(seed):
    rng = random.Random(seed)
    lines = [odd_text(rng, rng.choice([1, 3, 20])) for _ in range(150)]
    texts = ["\n".join(rng.choices(lines, k=rng.randrange(8))) for _ in range(200)]
    hashes, documents = count_lines(spans := Texts.from_strings(texts))
    left, has_words = LineRemover(hashes[documents > 5])(spans)
    assert left.to_text() == plainly(texts, 5) != texts
    assert has_words.tolist() == [bool(each.strip()) for each in plainly(texts, 5)]


def page(number):
    return f"{MENU}\n\nArticle number {number}.\n  Part {number % 4}\n\n{NOTICE}"


def test_lines_are_counted_across_shards_whatever_the_memory(mill, monkeypatch):
    pages = [*map(page, range(40)), "Part 0\nPart 0", f"{MENU}\r\nSaved on Windows\r\n{NOTICE}"]
    mill.corpus(pages, clean=RAW | {"repeated_lines": 10}, shard_size="200B")
    assert "changed: 42 repeated_lines" in mill.build()
    assert mill.texts() == plainly(pages, 10)
    assert mill.texts()[:2] == ["\nArticle number 0.\n", "\nArticle number 1.\n  Part 1\n"]
    manifest, before = mill.manifest("clean/c"), mill.hashes()
    removed = sum(map(len, pages)) - sum(map(len, mill.texts()))
    assert manifest["bytes"]["removed"] == {"repeated_lines": removed}
    examples = [*map(json.loads, (mill / "data/clean/c/examples.jsonl").read_text().splitlines())]
    assert {(x["text"], x["record"], x["evidence"]) for x in examples[:3]} == {
        (MENU, 1, "removed from 41 documents"),
        (NOTICE, 1, "removed from 41 documents"),
        ("Part 0", 1, "removed from 11 documents"),
    }
    mill.forget()
    monkeypatch.setenv("TOKMILL_MEMORY", "1KB")
    monkeypatch.setattr("tokmill.core.work.tree.FAN_IN", 3)
    mill.build()
    assert mill.hashes() == before


def test_it_comes_after_the_repairs_and_before_the_filters_and_duplicates(mill):
    texts = [f"Write to a{n}@example.org\nStory {n // 2}\nSide {n % 2}" for n in range(8)]
    clean = {"repeated_lines": 3, "replace": "email", "drop_regex": "Side", "holdout": "0%"}
    mill.corpus([*texts, "Side 0\n\nSide 1\n"], clean=clean).build()
    assert mill.texts() == [f"Story {n}" for n in range(4)]
    dropped = pq.read_table(mill / "data/clean/c/dropped-00000.parquet").to_pylist()
    assert [(each["record"], each["reason"], each["evidence"]) for each in dropped[-2:]] == [
        (8, "duplicate", "the same as c.jsonl:7 of c"),
        (9, "empty", "repeated_lines removed all of its lines"),
    ]


def test_conversations_and_skipped_labels_are_neither_changed_nor_counted(mill):
    talks = [
        {"messages": [{"role": "user", "content": MENU}, {"role": "assistant", "content": f"{n}"}]}
        for n in range(3)
    ]
    sources = {
        "web": [f"{MENU}\n}}\n{NOTICE}\none", f"{NOTICE}\ntwo"],
        "code": [f"}}\n{NOTICE}\n{n}" for n in range(3)],
        "talks": talks,
        "held": [f"{NOTICE}\ntwo\n{MENU}"],
    }
    for name, records in sources.items():
        mill.write(f"{name}.jsonl", jsonl(records))
    listed = [{"path": f"{name}.jsonl"} for name in sources]
    listed[-1]["use"] = "heldout"
    clean = {"repeated_lines": 1, "repeated_lines_skip": "code"}
    mill.set(corpora={"c": {"sources": listed, "clean": clean}}).build()
    kept = [f"{MENU}\n}}\none", "two", *sources["code"], *(f"{MENU}\n{n}" for n in range(3))]
    assert mill.texts() == kept and mill.texts(split="heldout") == [f"two\n{MENU}"]


def test_losing_most_of_a_source_and_a_wrong_label_are_told(mill, capsys):
    clean = {"repeated_lines": 2, "repeated_lines_skip": ["d"], "holdout": "0%"}
    mill.corpus(["The same long article."] * 3 + ["Another."], clean=clean).build()
    said = " ".join(capsys.readouterr().err.split())
    assert "removes 89% of the text of c" in said and "no source has the label d" in said
    examples = map(json.loads, (mill / "data/clean/c/examples.jsonl").read_text().splitlines())
    assert {x["text"] for x in examples if x["reason"] == "empty"} == {"The same long article."}
    mill.corpus(["a"], clean=RAW | {"repeated_lines_skip": "c"}).build()
    assert "does nothing without repeated_lines" in capsys.readouterr().err


def test_a_new_file_redoes_only_the_shards_with_a_line_that_passes_the_limit(mill):
    for number in range(6):
        mill.write(f"in/{number}.jsonl", jsonl([f"{MENU}\nSide {number // 2}\n{number:060}"]))
    source = {"path": "in", "shard_size": "100B"}
    mill.set(corpora={"c": {"sources": [source], "clean": RAW | {"repeated_lines": 2}}}).build()
    mill.write("in/6.jsonl", jsonl([f"{MENU}\nSide 1\n{6:060}"]))
    assert mill.build().endswith("reused 4 of 7 shards")
