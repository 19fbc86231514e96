"""Work grows in step with the corpus, and the steps that see to that change no byte."""

import os
import random
import signal
import sys
from collections import Counter
from functools import partial

import psutil
import pyarrow as pa
import pytest
from helpers import ROOT, jsonl, real_texts, wait_for

from tokmill.clean import near_duplicates
from tokmill.core.files import locked
from tokmill.core.work import saved, tree
from tokmill.count import corpus, counting

STAGES = [("fetch", "c"), ("clean", "c"), ("count", "m"), ("chunk", "k"), ("chunk", "mixed")]
CLEAN = {"near_dedup": True, "repeated_lines": 10, "holdout": "0%"}
WATCHERS = []
sys.addaudithook(lambda event, what: event == "open" and [each(what[0]) for each in WATCHERS])


def records(number):
    """One file's. Some repeat those of the file before it, as they are or nearly."""
    words, rng = " ".join(real_texts()[:60]).split(), random.Random(number)

    def text(seed):
        return " ".join(random.Random(seed).choices(words, k=60))

    own = [text(f"{number}.{each}") for each in range(6)]
    own += [text(f"{number - 1}.0"), text(f"{number - 1}.1") + " more"]
    return [{"text": f"Menu {number // 2}\n{each}", "label": rng.choice("ab")} for each in own]


def project(mill, files):
    for number in range(files):
        mill.write(f"in/{number:04d}.jsonl", jsonl(records(number)))
    source = {"path": "in", "shard_size": "4KB", "source_field": "label"}
    rows = {"corpus": "c", "tokenizer": "m", "length": 64, "shuffle": 1, "shard_size": "6KB"}
    mill.set(corpora={"c": {"sources": [source], "clean": CLEAN}}).bpe(size=300)
    mix = {"format": "indexed", "mix": {"a": "70%", "b": "30%"}}
    return mill.set(chunks={"k": rows, "mixed": rows | mix})


SCALED_DOWN = [  # a few shards to a partition, and to a group
    ("core.work.tree", "FAN_IN", 6),
    ("clean.hashes", "MAX_PARTITION", 4000),
    ("count.corpus", "MERGE_BYTES", 40_000),
    ("chunks.gather", "MOST_SOURCES", 8),
    ("chunks.gather", "GROUP", 4),
    ("chunks.build", "GROUP", 4),
]
SCALED_STAGE = f"""
import importlib, runpy, sys
for module, name, value in {SCALED_DOWN}:
    setattr(importlib.import_module("tokmill." + module), name, value)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def scaled_down(monkeypatch):
    for module, name, value in SCALED_DOWN:
        monkeypatch.setattr(f"tokmill.{module}.{name}", value)


def opens_by_stage(mill, monkeypatch):
    opens, found = [], []
    memory_map = pa.memory_map  # Arrow opens files without telling Python
    with monkeypatch.context() as patch:
        patch.setattr(pa, "memory_map", lambda path: opens.append(path) or memory_map(path))
        WATCHERS.append(opens.append)
        for stage in STAGES:
            if stage == ("chunk", "k"):
                mill.stage("train_bpe", "m"), mill.stage("post_configure", "m")
            opens.clear()
            mill.stage(*stage)
            found.append(sum(".tokmill" in str(each) or "data/" in str(each) for each in opens))
        WATCHERS.clear()
    return found


def test_four_times_the_shards_open_at_most_five_times_the_files(mill, scaled_down, monkeypatch):
    monkeypatch.setattr(corpus, "bucket_ranges", lambda size: counting.bucket_ranges(size * 40_000))
    small = opens_by_stage(project(mill, 30), monkeypatch)
    mill.forget()
    large = opens_by_stage(project(mill, 120), monkeypatch)
    assert len(mill.manifest("clean/c")["shards"]) == 120
    assert all(3 * few < many <= 5 * few for few, many in zip(small, large, strict=True))


def done(mill):
    return {*(mill / ".tokmill/work").glob("*/*/done.json")}


def test_trees_and_piles_change_no_byte_and_leave_no_pile(mill, request):
    project(mill, 20).build()
    plain = mill.hashes()
    assert not [*mill.folder.glob(".tokmill/work/merge_*"), *mill.folder.glob(".tokmill/scratch")]
    mill.forget()
    request.getfixturevalue("scaled_down")
    mill.build()
    assert mill.hashes() == plain
    assert {"merge_runs", "merge_hashes"} < {each.parents[1].name for each in done(mill)}
    assert not any((mill / ".tokmill/scratch/chunks").iterdir())


def test_a_file_added_in_the_middle_redoes_one_path_of_each_tree(mill, monkeypatch):
    monkeypatch.setattr(tree, "FAN_IN", 12)
    project(mill, 100)
    for stage in STAGES[:3]:
        mill.stage(*stage)
    before = done(mill)
    mill.write("in/0010a.jsonl", jsonl(records(1000)))
    for stage in STAGES[:3]:
        mill.stage(*stage)
    old, new = (Counter(x.parents[1].name for x in each) for each in (before, done(mill) - before))
    assert new["write_rows"] == new["count_shard"] == 1
    assert 0 < 3 * new["merge_runs"] < old["merge_runs"]
    assert 0 < 3 * new["merge_hashes"] < old["merge_hashes"]


def test_conversations_are_checked_alike_through_a_tree(mill, monkeypatch):
    talks = [
        {
            "messages": [
                {"role": "user", "content": "Go on."},
                {"role": "assistant", "content": x["text"]},
            ]
        }
        for number in range(12)
        for x in records(number)
    ]
    mill.corpus(talks, clean=CLEAN, shard_size="4KB").build()
    plain = mill.hashes()
    assert mill.manifest("clean/c")["dropped"]["near_duplicate"] > 3
    mill.forget()
    monkeypatch.setattr(tree, "FAN_IN", 3)
    monkeypatch.setattr(near_duplicates, "CHECKS_PER_TASK", 5)
    mill.build()
    assert mill.hashes() == plain


STEPS = {
    ("clean", "c"): [
        "merge_lines",
        "find_repeated",
        "choose_lines",
        "merge_hashes",
        "find_links",
        "join_groups",
    ],
    ("count", "m"): ["merge_runs", "add_counts"],
    ("chunk", "k"): ["copy_pile", "pack_shards"],
}


def has_open(pid, path):
    return any(each.path == str(path) for each in psutil.Process(pid).open_files())


def test_a_stage_killed_in_any_step_ends_with_the_same_bytes(mill, scaled_down, monkeypatch):
    """The test holds the lock of one task, drawn at random, and kills the stage when it waits."""
    project(mill, 20)
    asked, perform = [], saved.perform
    monkeypatch.setattr(saved, "perform", lambda *call: asked.append(call[1]) or perform(*call))
    mill.build("corpora", "bpe", "tokenizers"), mill.stage("chunk", "k")
    before, rng, first = mill.hashes(), random.Random(7), [*asked]
    for (script, name), steps in STEPS.items():
        for step in steps:
            mill.run("rm", "-rf", *(f".tokmill/work/{each}" for each in steps))
            lock = rng.choice([x for x in first if x.parent.name == step]).with_suffix(".lock")
            with locked(lock):
                stage = ROOT / f"stages/{script}.py"
                process = mill.start(sys.executable, "-c", SCALED_STAGE, stage, name)
                wait_for(partial(has_open, process.pid, lock))
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate(timeout=60)
            mill.stage(script, name)
            assert mill.hashes() == before
    assert not any((mill / ".tokmill/scratch/chunks").iterdir())
