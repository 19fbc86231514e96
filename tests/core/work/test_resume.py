"""Finished work is never redone, and an interrupted run ends with the same bytes."""

import gzip
import os
import re
import shutil
import signal
import sys
import time

import psutil
import pytest
from helpers import RAW, ROOT, jsonl, real_texts, wait_for

from tokmill.core.errors import TokmillError
from tokmill.core.files import files_under, locked

TASKS = {
    "fetch": "read_input",
    "clean": "write_rows",
    "count": "count_shard",
    "chunk": "encode_shard",
}
NAMES = {"fetch": "c", "clean": "c", "count": "m", "chunk": "k"}


def finished(mill, task):
    """Each finished task, with the identity of its file."""
    paths = (mill / ".tokmill/work" / task).glob("*/done.json")
    return {path.parent.name: path.stat().st_mtime_ns for path in paths if not path.parent.suffix}


@pytest.fixture
def built(mill):
    mill.corpus(real_texts(), clean={}, shard_size="100KB").bpe(size=500)
    mill.set(
        chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 64, "shard_size": "200KB"}}
    ).build()
    return mill


def unfinish(mill, task):
    """Forget a task's work but for the locks, and return one lock from the middle of the run."""
    order = next(
        lines
        for path in files_under(mill / ".tokmill/uses").values()
        if (lines := [each for each in path.read_text().split() if each.startswith(task)])
    )
    for name in order:
        shutil.rmtree(mill / ".tokmill/work" / name)
    return mill / ".tokmill/work" / f"{order[len(order) // 2]}.lock", len(order)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda each: each.name)
@pytest.mark.parametrize("script", TASKS)
def test_a_killed_stage_redoes_only_the_missing_shards(built, script, stop):
    """The test holds one task's lock, so the stage is surely in mid-run when the signal comes."""
    before, (lock, total) = built.hashes(), unfinish(built, TASKS[script])
    with locked(lock):
        process = built.start(
            sys.executable, ROOT / f"stages/{script}.py", NAMES[script], TOKMILL_WORKERS=2
        )
        wait_for(lambda: len(finished(built, TASKS[script])) == total - 1)
        os.killpg(process.pid, stop)
        said = process.communicate(timeout=60)[0]
    assert process.returncode != 0 and "Traceback" not in said
    assert ("interrupted" in said) == (stop == signal.SIGINT)
    done = finished(built, TASKS[script])
    assert f"reused {total - 1} of {total} shards" in built.stage(script, NAMES[script])
    assert done.items() < finished(built, TASKS[script]).items()
    assert built.hashes() == before


def test_worker_processes_end_with_a_killed_parent(mill):
    mill.corpus(real_texts(), clean={"strip_control": True}, shard_size="100KB").build()
    lock, total = unfinish(mill, "filter_rows")
    with locked(lock):
        process = mill.start(sys.executable, ROOT / "stages/clean.py", "c", TOKMILL_WORKERS=2)
        wait_for(lambda: len(finished(mill, "filter_rows")) == total - 1)
        children = psutil.Process(process.pid).children()
        process.kill()
        process.communicate(timeout=60)  # returns once no child holds the pipe
    assert len(children) >= 2


@pytest.mark.parametrize("script", TASKS)
def test_a_write_that_fails_as_on_a_full_disk_loses_nothing(built, script):
    before, (_, total) = built.hashes(), unfinish(built, TASKS[script])
    limit = (
        "import resource, os, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (15000, 15000)); "
        "os.execv(sys.executable, sys.argv[1:])"
    )
    said = built.run(
        sys.executable,
        "-c",
        limit,
        sys.executable,
        ROOT / f"stages/{script}.py",
        NAMES[script],
        ok=False,
    )
    assert re.search(r"error: \S*/\.tokmill/work/\S+: File too large", said)
    assert "free some space" in said and "Traceback" not in said
    assert built.hashes() == before and len(finished(built, TASKS[script])) < total
    built.stage(script, NAMES[script])
    assert built.hashes() == before


@pytest.mark.parametrize("script", ["fetch", "chunk"])
def test_two_runs_at_once_do_not_damage_each_other(built, script):
    before = built.hashes()
    unfinish(built, TASKS[script])
    runs = [
        built.start(sys.executable, ROOT / f"stages/{script}.py", NAMES[script]) for _ in range(2)
    ]
    said = [each.communicate(timeout=120)[0] for each in runs]
    assert [each.returncode for each in runs] == [0, 0], said
    assert built.hashes() == before


def test_an_interrupted_archive_keeps_the_shards_that_it_had_written(mill):
    mill.write("a.jsonl.gz", gzip.compress(jsonl(real_texts()).encode()))
    mill.set(
        corpora={"c": {"sources": [{"path": "a.jsonl.gz", "shard_size": "100KB"}], "clean": RAW}}
    ).build()
    before, (entry,) = mill.hashes(), finished(mill, "read_input")
    part = (mill / ".tokmill/work/read_input" / entry).rename(
        mill / f".tokmill/work/read_input/{entry}.part"
    )
    (part / "00003.parquet").unlink()
    first = (part / "00000.parquet").stat()
    mill.build()
    assert (mill / "data/raw/c/part-00000.parquet").stat().st_ino == first.st_ino
    assert mill.hashes() == before


def test_an_added_file_redoes_its_own_shards_and_those_with_its_duplicates(mill):
    texts = real_texts()
    for n in range(10):
        mill.write(f"in/{n}.jsonl", jsonl(texts[n * 20 : n * 20 + 20]))
    mill.set(corpora={"c": {"sources": [{"path": "in", "shard_size": "100KB"}]}}).bpe().build()
    mill.write("in/4a.jsonl", jsonl([*texts[200:220], texts[190]]))
    said = mill.build().splitlines()
    assert [
        "reused 10 of 11" in said[0],
        "reused 9 of 11" in said[1],
        "reused 9 of 11" in said[2],
    ] == [True] * 3
    resumed = mill.hashes()
    mill.forget()
    mill.build()
    assert mill.hashes() == resumed


def test_a_file_changed_with_its_size_and_time_kept_is_noticed(mill, monkeypatch):
    monkeypatch.setattr("tokmill.core.cache.SETTLED_NS", 0)
    mill.corpus(["one"]).build()
    status = (mill / "c.jsonl").stat()
    time.sleep(0.02)
    mill.write("c.jsonl", jsonl(["two"]))
    os.utime(mill / "c.jsonl", ns=(status.st_atime_ns, status.st_mtime_ns))
    mill.build()
    assert mill.texts() == ["two"]


def test_a_damaged_shard_is_refused_and_then_made_again(mill):
    mill.corpus(real_texts()[:9]).build()
    before = mill.hashes()
    with (mill / "data/clean/c/train-00000.parquet").open("r+b") as shard:
        shard.write(b"oops")
    with pytest.raises(TokmillError, match="changed since it was built"):
        mill.bpe().stage("count", "m")
    mill.build("corpora")
    assert mill.hashes() == before


def test_an_artifact_from_a_newer_format_is_refused(mill):
    mill.corpus(["one"]).build()
    path = mill / "data/raw/c/manifest.json"
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(TokmillError, match="upgrade tokmill"):
        mill.stage("clean", "c")
