"""How each stage's cost grows with the corpus; and the largest run. Counting opens needs strace."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import corpus
from benchmarks.peers import EOS
from benchmarks.runner import run
from tokmill.core import machine
from tokmill.core.files import files_under

STAGES = Path(__file__).parents[1] / "stages"
STEPS = {
    "fetch": "fetch c",
    "clean": "clean c",
    "clean, near duplicates and repeated lines": "clean crawl",
    "count": "count m",
    "chunk, shuffled": "chunk npy",
    "chunk, mixed, `indexed`": "chunk indexed",
}
# For shards of 8 kB. A partition then covers about as many shards as it does with those of 32 MB.
SCALED_DOWN = """
import runpy, sys
from tokmill.chunks import order
from tokmill.clean import hashes
from tokmill.count import corpus, counting
order.RANGE_BYTES, hashes.MAX_PARTITION, corpus.MERGE_BYTES = 16_000, 25_000, 150_000
corpus.bucket_ranges = lambda size: counting.bucket_ranges(size * 4000)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def write_params(folder, text_shard, row_shard):
    sources = [{"path": "text", "shard_size": text_shard, "source_field": "source"}]
    rows = {"corpus": "c", "tokenizer": "m", "shuffle": 0, "shard_size": row_shard}
    crawl = {"near_dedup": True, "repeated_lines": 10}
    model = {"words": {"corpus": "c", "split": "gpt2"}, "special_tokens": [EOS]}
    sections = {
        "corpora": {"c": {"sources": sources}, "crawl": {"sources": sources, "clean": crawl}},
        "bpe": {"m": model | {"vocab_size": 65_536}},
        "tokenizers": {"m": {"model": "m", "eos_token": EOS}},
        "chunks": {
            "npy": rows,
            "indexed": rows | {"format": "indexed", "mix": {"dict-gcide": "5%", "*": "95%"}},
        },
    }
    (folder / "params.yaml").write_text(json.dumps(sections))


def command(step, *before):
    return [sys.executable, *before, STAGES / f"{step.split()[0]}.py", step.split()[1]]


@contextmanager
def cluster(folder, *tracer):
    """A Dask scheduler, and a worker for each core. Yields the environment, and the processes."""
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [*tracer, sys.executable, "-m", "dask", *arguments, *LOOPBACK],
                cwd=folder,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"TOKMILL_WORKERS": "1"},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        from distributed import Client

        (file := folder / "scheduler.json").unlink(missing_ok=True)
        processes = [start("scheduler", "--port", "0", "--scheduler-file", file)]
        worker = "worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny"
        processes += [start(*worker) for _ in range(machine.workers())]
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(machine.workers())
            address = client.scheduler.address
        yield {"TOKMILL_SCHEDULER": address}, processes


@contextmanager
def threads(folder, *tracer):
    yield {}, []


class Cost(NamedTuple):
    opens: int
    seconds: float  # of processor time
    saved: int  # bytes


def saved_work(folder):
    return sum(each.stat().st_size for each in files_under(folder / ".tokmill/work").values())


def forget(folder):
    for name in ("data", ".tokmill"):
        shutil.rmtree(folder / name, ignore_errors=True)


def costs(folder, engine, *before):
    """Of each step, from nothing. Only the opens of the project's files count."""
    log, found = folder / "opens.log", {}
    tracer = (
        "strace",
        "-DfqA",
        "--seccomp-bpf",
        "-e",
        "trace=openat",
        "-e",
        "signal=none",
        "-o",
        log,
    )
    ours = re.compile(rf'"({re.escape(str(folder))}/)?(\.tokmill|data|text)/')
    forget(folder)
    log.write_text("")
    with engine(folder, *tracer) as (env, others), log.open(errors="replace") as lines:

        def spent():
            own = resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
            return sum(own) + sum(sum(each.cpu_times()[:2]) for each in others)

        for name, step in STEPS.items():
            if step == "clean crawl":
                run(command("fetch crawl"), folder)
                shutil.rmtree(folder / ".tokmill")
            if step.startswith("chunk"):
                for other in ("train_bpe m", "post_configure m") if step == "chunk npy" else ():
                    run(command(other), folder)
                shutil.rmtree(folder / ".tokmill")
            lines.read()
            seconds, saved = spent(), saved_work(folder)
            run([*tracer, *command(step, *before)], folder, env)
            opens = sum(bool(ours.search(line)) for line in lines)
            found[name] = Cost(opens, spent() - seconds, saved_work(folder) - saved)
    forget(folder)
    return found


def growth_rows(small, large):
    return [
        {
            "stage": name,
            "files opened": f"{few.opens:,}; {many.opens:,}",
            "growth of opens": f"{many.opens / few.opens:.1f}",
            "of processor time": f"{many.seconds / few.seconds:.1f}",
            "of saved work": f"{many.saved / few.saved:.1f}",
        }
        for (name, few), many in zip(small.items(), large.values(), strict=True)
    ]


@contextmanager
def project(bench, text_shard, row_shard):
    shutil.rmtree(folder := bench.folder / "scale", ignore_errors=True)
    (folder / "text").mkdir(parents=True)
    write_params(folder, text_shard, row_shard)
    yield folder
    shutil.rmtree(folder)


def growth(bench):
    """Every fourth document of large.jsonl, and then all."""
    found = {threads: [], cluster: []}
    with project(bench, "8MB", "64MB") as folder:
        for step in (4, 1):
            with (
                corpus.ensure(bench.corpora, "large").open("rb") as lines,
                (folder / "text/all.jsonl").open("wb") as file,
            ):
                file.writelines(islice(lines, 0, None, step))
            for engine, own in found.items():
                own.append(costs(folder, engine))
    yield "Four times the text, on threads", growth_rows(*found[threads])
    yield "Four times the text, on Dask", growth_rows(*found[cluster])


def short_documents(path):
    with path.open("rb") as lines:
        for record in map(json.loads, lines):
            for start in range(0, len(text := record["text"]), 1000):
                yield json.dumps(record | {"text": text[start : start + 1000]}).encode() + b"\n"


def simulation(bench):
    found, documents = [], short_documents(corpus.ensure(bench.corpora, "mixed"))
    with project(bench, "8kB", "16kB") as folder, (folder / "text/all.jsonl").open("wb") as file:
        for shards in (2500, 10_000):
            while file.tell() < shards * 8000:
                file.write(next(documents))
            file.flush()
            found.append(costs(folder, threads, "-c", SCALED_DOWN))
    yield "From 2,500 shards to 10,000", growth_rows(*found)


SIZED = {"fetch": "fetch c", "clean": "clean c", "count": "count m", "`indexed`": "chunk indexed"}
LARGEST, FILE_BYTES = 10_000_000_000, 100_000_000


def write_copies(path, folder):
    """The file's documents again and again, each time with another first line. Yields each file."""

    def lines():
        for copy in range(1000):
            with path.open("rb") as own:
                yield from (x.replace(b'"text": "', b'"text": "%d\\n' % copy, 1) for x in own)

    every = lines()
    for number in range(1000):
        with (folder / f"{number:03d}.jsonl").open("wb") as file:
            while file.tell() < FILE_BYTES:
                file.write(next(every))
        yield


def largest(bench):
    rows = []

    def timed(name, env, added=False):
        row, total, peak = {"run": name}, 0, 0
        for label, step in SIZED.items():
            if label == "`indexed`" and not added:
                run(command("train_bpe m"), folder), run(command("post_configure m"), folder)
            seconds, memory, _ = run(command(step), folder, env)
            row[label], total, peak = f"{seconds:.1f}", total + seconds, max(peak, memory)
        rows.append(row | {"all four": f"{total:.1f}", "DVC's hashing": hashing(), "`npy`": ""})
        rows[-1] |= {"coordinator's MB": f"{peak / 1e6:,.0f}"}

    def hashing():
        """What DVC does with the outputs of those stages, when they end."""
        outputs = "data/raw/c", "data/clean/c", "data/counts/m", "data/chunks/indexed"
        env = {"DVC_NO_ANALYTICS": "1", "DVC_SITE_CACHE_DIR": str(folder / ".dvc/site")}
        return f"{run([sys.executable, '-m', 'dvc', 'add', '-q', *outputs], folder, env)[0]:.1f}"

    def start_over():
        forget(folder)
        shutil.rmtree(folder / ".dvc", ignore_errors=True)
        (folder / ".dvc").mkdir()
        shutil.copy(STAGES.parent / ".dvc/config", folder / ".dvc")
        run([sys.executable, "-m", "dvc", "config", "core.no_scm", "true"], folder)
        os.sync()

    def written(env):
        rows[-1]["`npy`"] = f"{run(command('chunk npy'), folder, env)[0]:.1f}"

    with project(bench, "32MB", "64MB") as folder:
        files = write_copies(corpus.ensure(bench.corpora, "large"), folder / "text")
        for _ in range(LARGEST // FILE_BYTES):
            next(files)
        start_over()
        with cluster(folder) as (env, _):
            timed("on Dask", env)
            written(env)
        start_over()
        timed("on threads", {})
        written({})
        sizes = {
            name: sum(each.stat().st_size for each in files_under(folder / name).values())
            for name in ("text", "data/raw", "data/clean", ".tokmill/work/count_shard",
                         ".tokmill/work/merge_runs", "data/chunks/indexed", "data/chunks/npy")
        }  # fmt: skip
        next(files)
        time.sleep(3)  # so that the new file's time has settled
        timed("on threads, after adding 100 MB", {}, added=True)
    yield "Ten gigabytes", rows
    yield "Their disk", [{"folder": f"`{k}`", "GB": f"{v / 1e9:.1f}"} for k, v in sizes.items()]
