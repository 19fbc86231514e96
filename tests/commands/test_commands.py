"""init, check and prune, as users run them."""

import gzip
import json
import os
import pty
import subprocess
import sys

import pytest
from helpers import ROOT, Mill, jsonl, real_texts, wait_for

from tokmill.commands.init.project import init
from tokmill.core.errors import TokmillError
from tokmill.pipeline import console
from tokmill.pipeline.params import Params


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        (
            "a.jsonl.gz",
            gzip.compress(jsonl([{"url": "x", "meta": {"body": "the long text"}}]).encode()),
            {"field": "meta.body"},
        ),
        ("a.csv", "Notes;\nId;Review\n1;the long text\n2;b\n", {"field": "Review"}),
        ("a.json", json.dumps([{"title": "a longer one than the text", "text": "b"}]), {}),
        ("a.jsonl", jsonl([{"chat": [{"role": "assistant", "content": "hi"}]}]), {"field": "chat"}),
        ("a.json", json.dumps({"version": "1", "data": [{"text": "one"}]}), {}),
        (
            "b.json",
            json.dumps({"v": "1", "a": [{"body": "long"}], "b": [{"n": "x"}]}),
            {"records": "a", "field": "body"},
        ),
        (
            "c.json",
            json.dumps({"id": {"0": 1, "1": 2}, "body": {"0": "a", "1": "b"}}),
            {"field": "body"},
        ),
        ("a.tsv", "Good day.\tBonne journée.\nYes.\tOui.\n", {"header": False, "field": 2}),
        (
            "d.json",
            json.dumps({"data": [{"title": "t", "parts": [{"body": "long"}]}]}),
            {"records": "data.parts", "field": "body"},
        ),
        (
            "e.json",
            json.dumps({"text": "About", "items": [{"text": "the long text"}]}),
            {"records": "items"},
        ),
        ("f.json", json.dumps({"0": "one", "1": "two"}), {}),
        ("a.html", "<p>Some text</p>", {"format": "html"}),
        ("a.log", jsonl(["a", "b"]), {"format": "jsonl"}),
        ("my notes: é.txt", "a<|endoftext|>b", {"documents": {"separator": "<|endoftext|>"}}),
        ("book.txt", "a line\n\n" * 200_000, {"documents": "paragraph"}),
    ],
    ids=lambda each: each if isinstance(each, str) and "." in each[:20] and len(each) < 20 else "",
)
def test_init_picks_settings_that_read_the_data(mill, monkeypatch, capsys, name, content, settings):
    mill.write(name, content)
    monkeypatch.chdir(mill.folder)
    init(mill / "demo", [name])
    demo = Mill(mill / "demo")
    demo.params = Params((demo / "params.yaml").read_bytes()).data
    assert demo.params["corpora"]["main"]["sources"] == [{"path": f"../{name}", **settings}]
    assert "format " in capsys.readouterr().out and "chunks/main" in demo.build(
        "corpora", "bpe", "tokenizers", "chunks"
    )


def test_init_overwrites_nothing_and_leaves_nothing_when_it_fails(mill):
    with pytest.raises(TokmillError, match="matches no file"):
        init(mill / "demo", [str(mill / "nothing")])
    assert not (mill / "demo").exists()
    mill.write("Makefile", "mine")
    with pytest.raises(TokmillError, match="Makefile exists"):
        init(mill.folder, [])


def test_check_passes_and_then_names_what_differs(mill):
    mill.write("code/a.py", "x = 1\n")
    bytecode = {"sources": [{"path": "code", "format": "python-bytecode"}]}
    mill.init().corpus(real_texts()[:9]).set(corpora={"b": bytecode}).run("make")
    assert "4 artifacts rebuilt from nothing, and all match" in mill.run("make", "check")

    lock = (mill / "dvc.lock").read_text()
    mill.write("dvc.lock", lock.replace(f"python: '3.{sys.version_info.minor}'", "python: '3.9'"))
    mill.write("code/a.py", "x = 1 + y\n")
    said = mill.run("make", "check")
    assert (
        "not comparable" in said
        and "data/clean/b, data/raw/b" in said
        and "2 artifacts rebuilt" in said
    )

    mill.write("dvc.lock", lock)
    (mill / "data/clean/c/train-00000.parquet").unlink()
    mill.write("data/clean/c/train-00000.parquet", "changed")
    said = mill.run("make", "check", ok=False)
    assert "data/raw/b: the rebuild differs from dvc.lock" in said and "data/raw/c:" not in said
    assert "data/clean/c: the copy here differs from dvc.lock (train-00000.parquet)" in said


def test_prune_removes_only_what_nothing_names(mill):
    mill.init().corpus(["one"]).corpus(["old"], name="gone").build()
    mill.corpus(["two"]).build()
    mill.write("data/raw/mine/notes.txt", "keep me")
    del mill.params["corpora"]["gone"]
    assert "removed 2 outputs and 6 saved tasks" in mill.set().run("make", "prune")
    assert sorted(each.name for each in (mill / "data/raw").iterdir()) == ["c", "mine"]
    assert mill.build().count("reused 1 of 1") == 2


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(mill, monkeypatch, capsys):
    mill.corpus(real_texts()[:9])
    reader, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, ROOT / "stages/fetch.py", "c"],
        cwd=mill.folder,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"raw/c: read input" in os.read(reader, 10_000)
    monkeypatch.setattr(console, "LOG_SECONDS", 0.01)
    with console.progress("one long step", 2) as advance:
        advance(1)
        wait_for(lambda: "one long step: 1 of 2\n" in capsys.readouterr().err)


@pytest.mark.parametrize("path", ["texts", "texts/**/*.txt"])
def test_init_gives_files_that_are_named_for_languages_a_label_each(mill, path):
    names = [
        "de.txt",
        "wiki.en.1.txt",
        "wiki.en.2.txt",
        "rus_Cyrl/a.txt",
        "rus_Cyrl/b.txt",
        "notes.txt",
    ]
    for name in names:
        mill.write(f"texts/{name}", f"The text of {name}.")
    mill.tokmill("init", "p", "--from", path)
    mill.folder /= "p"
    mill.stage("fetch", "main")
    found = {label: each["kept"] for label, each in mill.manifest("raw/main")["by_source"].items()}
    assert found == {"de": 1, "en": 2, "rus_Cyrl": 2, "texts": 1}
