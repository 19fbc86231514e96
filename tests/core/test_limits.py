"""Odd input neither hangs nor takes all memory, and running out is called by its name."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import EOS, RAW, ROOT, real_texts, wait_for

import tokmill
from tokmill.core import machine
from tokmill.core.errors import TokmillError

STUCK = {"drop_regex": ["fine", "^(a+)+$"], "holdout": "0%"}
PEAK = """if True:
    import resource, subprocess, sys
    subprocess.run(sys.argv[1:], check=True)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def peak_memory(mill, script, name):
    said = mill.run(sys.executable, "-c", PEAK, sys.executable, ROOT / f"stages/{script}.py", name)
    return int(said.splitlines()[-1])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stuck_pattern_is_named_with_its_document(mill, workers):
    mill.corpus(["one", "a" * 40 + "!", "two"], clean=STUCK, shard_size=30).stage("fetch", "c")
    said = mill.script("clean", "c", ok=False, TOKMILL_WORKERS=workers)
    assert "corpora.c.clean.drop_regex: ^(a+)+$ is stuck on c.jsonl:2" in said


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_stuck_pattern(mill, workers):
    mill.corpus(["a" * 9_000_000 + "!", "two"], clean=STUCK, shard_size="5MB").stage("fetch", "c")
    process = mill.start(sys.executable, ROOT / "stages/clean.py", "c", TOKMILL_WORKERS=workers)
    children = psutil.Process(process.pid).children
    wait_for(lambda: any(child.cpu_times().user > 1.5 for child in children()))
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate(timeout=60)[0]
    assert process.returncode == 130 and "interrupted" in said and "Traceback" not in said


def test_threads_can_share_parquet_chunks(mill, monkeypatch):
    monkeypatch.setattr("tokmill.chunks.formats.parquet.GROUP_TOKENS", 2000)
    entry = {"corpus": "c", "tokenizer": "m", "length": 64, "format": "parquet"}
    mill.corpus(real_texts()[:40]).bpe().set(chunks={"k": entry}).build()
    rows = tokmill.open_chunks(mill / "data/chunks/k")
    expected = pq.read_table(mill / "data/chunks/k/train-00000.parquet")["input_ids"].to_pylist()
    order = [index * 97 % len(rows) for index in range(4000)]
    with ThreadPoolExecutor(4) as pool:
        assert [row.tolist() for row in pool.map(rows.__getitem__, order)] == [
            expected[i] for i in order
        ]


def test_a_conversation_as_deep_as_the_limit_goes_through_every_stage(mill):
    deep = "[" * 1000 + "]" * 1000
    turns = (
        '{"role": "user", "content": "a\\u0000"}, {"role": "assistant", "content": "b", "x": %s}'
    )
    mill.corpus([], clean=RAW | {"strip_control": True}).bpe(size=257)
    mill.write("c.jsonl", '{"messages": [%s]}\n' % (turns % deep))
    mill.write("t.jinja", "{% for m in messages %}{{ m | tojson }}{% endfor %}")
    mill.params["tokenizers"]["m"]["chat_template"] = "t.jinja"
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 4096}})
    for script in ("fetch", "clean", "count", "train_bpe", "post_configure", "chunk"):
        mill.script(script, {"fetch": "c", "clean": "c", "chunk": "k"}.get(script, "m"))
    assert deep in mill.library().decode(tokmill.open_chunks(mill / "data/chunks/k")[0].tolist())


def test_an_ordinary_token_inside_a_special_one_is_no_disagreement(mill):
    tokens = [EOS, "<<think>>", {"token": "<think>", "special": False}]
    mill.corpus(["a <<think>> b"]).bpe(special_tokens=tokens)
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m"}}).build()
    ids = tokmill.open_chunks(mill / "data/chunks/k")[0].tolist()
    assert 1 not in ids and mill.library().decode(ids) == "a <<think>> b"


def test_the_padding_of_windows_counts_towards_a_shards_size(mill):
    entry = {"corpus": "c", "tokenizer": "m", "length": 1000, "packing": "windows"}
    mill.corpus([f"text {n}" for n in range(2000)], shard_size="9KB").bpe()
    mill.set(chunks={"k": entry | {"shard_size": "200KB"}}).build()
    assert [each["rows"] for each in mill.manifest("chunks/k")["train"]["shards"]] == [100] * 20
    rows, decode = tokmill.open_chunks(mill / "data/chunks/k"), mill.library().decode
    assert [decode(row.tolist()) for row in rows] == mill.texts()


def test_windows_that_would_multiply_a_document_past_the_limit_are_refused(mill):
    entry = {"corpus": "c", "tokenizer": "m", "length": 4096, "stride": 4095, "packing": "windows"}
    with pytest.raises(TokmillError, match=r"stride: c.jsonl:1, with .* the limit is 100,000,000"):
        mill.corpus(["".join(real_texts()[:40])]).bpe().set(chunks={"k": entry}).build()


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_a_dictionary_of_long_texts_is_decoded_a_few_rows_at_a_time(mill, name):
    column = pa.DictionaryArray.from_arrays(pa.array([0] + [1] * 1000), ["short", "x" * 1_000_000])
    table = pa.table({"text": column})
    pq.write_table(table, mill / "a.parquet", store_schema=False, write_statistics=False)
    with pa.ipc.new_file(mill / "a.arrow", table.schema) as writer:
        writer.write(table)
    mill.set(corpora={"c": {"sources": [{"path": name}]}})
    assert peak_memory(mill, "fetch", "c") < 700e6
    assert mill.manifest("raw/c")["bytes"] == 1_000_000_005


def test_delta_encoded_texts_that_repeat_are_decoded_a_few_rows_at_a_time(mill):
    column = pa.chunked_array([pa.array(["x" * 200_000] * 50)] * 50)
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(pa.table({"text": column}), mill / "a.parquet", **options)
    mill.set(corpora={"c": {"sources": [{"path": "a.parquet", "take": 1}]}})
    assert peak_memory(mill, "fetch", "c") < 450e6


def test_a_document_too_long_for_the_library_is_refused_first_with_advice_that_works(mill):
    text = "".join(real_texts()) * 4
    mill.corpus(["short", text[:2_450_000]]).bpe().build()
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m"}}).env["TOKMILL_ENGINE"] = "library"
    assert max(peak_memory(mill, "count", "m"), peak_memory(mill, "chunk", "k")) < 1e9
    mill.corpus(["short", text[:2_600_000]]).build("corpora")
    for stage in (("count", "m"), ("chunk", "k")):
        said = mill.script(*stage, ok=False)
        assert "c.jsonl:2 has 2.6 MB, and the limit is 2.5 MB" in said and "MEMORY=1GB" in said
    mill.script("chunk", "k", TOKMILL_MEMORY="1GB")


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "400", "cpu.max": "100 100"},
        {
            "groups": "0::/slurm/job/step",
            "slurm/memory.max": "max",
            "slurm/job/memory.max": "400",
            "slurm/job/step/memory.max": "800",
            "slurm/job/cpu.max": "50 100",
        },
        {
            "groups": "4:memory:/slurm/job\n3:cpu,cpuacct:/slurm/job\n2:pids:/other",
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job/memory.limit_in_bytes": "400",
            "cpu,cpuacct/slurm/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/slurm/job/cpu.cfs_quota_us": "100",
            "cpu,cpuacct/slurm/job/cpu.cfs_period_us": "100",
        },
    ],
)
def test_limits_are_read_from_any_kind_of_cgroup(mill, monkeypatch, files):
    for name, content in files.items():
        mill.write("proc/self/cgroup" if name == "groups" else f"sys/fs/cgroup/{name}", content)
    monkeypatch.setattr(machine, "SYSTEM", mill.folder)
    monkeypatch.delenv("TOKMILL_WORKERS")
    assert (machine.memory(), machine.workers()) == (300, 1)


def test_running_out_of_memory_is_not_called_a_broken_file(mill, monkeypatch):
    def fail(*_, **__):
        raise pa.ArrowMemoryError("malloc of size 64 failed")

    pq.write_table(pa.table({"text": ["one"]}), mill / "a.parquet")
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", fail)
    with pytest.raises(MemoryError):
        mill.set(corpora={"c": {"sources": [{"path": "a.parquet"}]}}).build()


def test_a_sample_of_1_means_what_1_0_does_since_dvc_cannot_tell_them_apart(mill):
    built = []
    for sample in (1.0, 1):
        mill.corpus(real_texts()[:5]).bpe(words={"sample": sample}).build()
        built.append(mill.hashes())
    assert built[0] == built[1]


@pytest.mark.parametrize("key", ["a.b", "A.B"])
def test_a_dotted_key_reads_the_same_with_and_without_simdjson(mill, monkeypatch, key):
    record = {"a": {"b": "nested"}, key: "dotted"}
    for _ in range(2):
        mill.forget()
        mill.corpus([record], field="a.b").build()
        assert mill.texts() == ["dotted"]
        monkeypatch.setitem(sys.modules, "simdjson", None)
