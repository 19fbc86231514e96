"""A real Dask scheduler and two workers, all on 127.0.0.1."""

import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client
from helpers import ROOT, Mill, real_texts, wait_for

from tokmill.core.errors import TokmillError
from tokmill.core.files import locked
from tokmill.core.work import cluster

STAGES = [
    ("fetch", "c"),
    ("clean", "c"),
    ("count", "m"),
    ("train_bpe", "m"),
    ("post_configure", "m"),
    ("chunk", "k"),
]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.home, self.processes = Mill(folder), []
        self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_for(
            lambda: (
                (self.home / "scheduler.json").exists()
                and (self.home / "scheduler.json").read_text().endswith("}")
            )
        )
        self.address = json.loads((self.home / "scheduler.json").read_text())["address"]

    def start(self, *arguments, **env):
        quiet = {"DASK_LOGGING__DISTRIBUTED": "critical"}
        self.processes.append(
            self.home.start(sys.executable, "-m", "dask", *arguments, *LOOPBACK, **quiet, **env)
        )
        return self.processes[-1]

    def add_workers(self, count, **env):
        with Client(self.address) as client:
            wanted = len(client.nthreads()) + count
            added = [
                self.start("worker", self.address, "--nthreads", "1", "--no-nanny", **env)
                for _ in range(count)
            ]
            client.wait_for_workers(wanted, timeout=120)
        return added

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()


@pytest.fixture
def dask(tmp_path):
    started = Cluster(tmp_path / "cluster")
    yield started
    started.close()


def test_a_cluster_gives_the_bytes_of_a_local_run_even_if_a_worker_dies_or_a_task_runs_twice(
    mill, dask
):
    chunks = {"corpus": "c", "tokenizer": "m", "length": 64, "shuffle": 1, "shard_size": "200KB"}
    chunks |= {"mix": {"c": "100%"}, "max_repeats": 1.5}
    mill.corpus(real_texts() + real_texts()[:30], clean={}, shard_size="100KB").bpe().set(
        chunks={"k": chunks}
    ).build()
    local, tasks = mill.hashes(), (mill / ".tokmill/uses/counts/m").read_text().split()
    mill.forget()
    workers = dask.add_workers(2)
    for script, name in STAGES[:2]:
        mill.script(script, name, TOKMILL_SCHEDULER=dask.address)

    # Each worker ends up inside a task that waits for one of these locks. One is killed there,
    # so its task runs a second time; and a local run does the same tasks at the same time.
    work = mill / ".tokmill/work"
    with locked(work / f"{tasks[2]}.lock"), locked(work / f"{tasks[3]}.lock"):
        run = mill.start(
            sys.executable, ROOT / "stages/count.py", "m", TOKMILL_SCHEDULER=dask.address
        )
        wait_for(
            lambda: all(_has_open(each, ".lock") for each in workers) and (work / tasks[0]).exists()
        )
        os.kill(workers[0].pid, signal.SIGKILL)
        twin = mill.bpe("twin").start(sys.executable, ROOT / "stages/count.py", "twin")
    said = [each.communicate(timeout=120)[0] for each in (run, twin)]
    assert (run.returncode, twin.returncode) == (0, 0), said
    shutil.rmtree(mill / "data/counts/twin")
    for script, name in STAGES[3:]:
        mill.script(script, name, TOKMILL_SCHEDULER=dask.address)
    assert mill.hashes() == local


def _has_open(process, suffix):
    return any(
        "count_shard" in each.path and each.path.endswith(suffix)
        for each in psutil.Process(process.pid).open_files()
    )


def test_a_worker_with_other_code_is_named_before_any_work(mill, dask, tmp_path):
    shutil.copytree(ROOT / "src/tokmill", tmp_path / "other/tokmill")
    with (tmp_path / "other/tokmill/fetch/raw.py").open("a") as file:
        file.write("# edited\n")
    dask.add_workers(1, PYTHONPATH=tmp_path / "other")
    said = mill.corpus(["one"]).script("fetch", "c", ok=False, TOKMILL_SCHEDULER=dask.address)
    assert "Dask worker tcp://127.0.0.1:" in said and "has tokmill code" in said
    assert not (mill / ".tokmill/work").exists()


def test_a_worker_that_cannot_see_the_project_is_named(dask, tmp_path, monkeypatch):
    dask.add_workers(1)
    monkeypatch.chdir(tmp_path)  # a relative path means another folder to the worker
    with (
        pytest.raises(TokmillError, match="does not see"),
        cluster.executor(dask.address, Path("project/.tokmill")),
    ):
        pass


def test_another_package_version_is_named():
    assert "has pyarrow 1.0" in cluster.difference(cluster._environment() | {"pyarrow": "1.0"})
    assert "cannot load tokmill" in cluster.difference(ImportError("No module named 'tokmill'"))


def test_an_unreachable_scheduler_fails_with_one_line(mill):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        said = mill.corpus(["one"]).script("fetch", "c", ok=False, TOKMILL_SCHEDULER=address)
    assert f"cannot reach {address}" in said and len(said.splitlines()) == 1
