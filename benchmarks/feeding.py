"""`format: indexed`: what a change costs, and how fast a training run gets its rows.

As a script, it reads rows in one way, and writes what it measured to the file `out`.
"""

import json
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

LENGTH, BATCH = 2048, 512
INDEXED = {"corpus": "labelled", "tokenizer": "large", "format": "indexed", "shuffle": 0}
MEGATRON = {"corpus": "labelled", "tokenizer": "large", "format": "megatron", "packing": "none"}
PARAMS = {"chunks": {"indexed": INDEXED, "megatron": MEGATRON | {"shard_size": "2GB"}}}


def sizes(folder):
    """By inode, so that a file with two names counts once."""
    files = (each.stat() for name in ("data", ".tokmill") for each in (folder / name).rglob("*"))
    return {each.st_ino: each.st_size for each in files}


def feeding(bench):
    from benchmarks.bench import ROOT
    from benchmarks.runner import Entry

    bench.model("large", "large")
    bench.need("fetch labelled", "clean labelled")
    params, numbers, before = bench.read("params.yaml"), count(1), {}

    def change(settings):
        entry = {"chunks": params["chunks"] | {"indexed": INDEXED | settings}}
        (bench.folder / "params.yaml").write_text(json.dumps(params | entry, indent=1))

    def after(what, settings):
        """Each run has settings of its own, so that it finds no earlier run's index."""

        def prepare():
            change(settings(next(numbers)))
            before.clear()
            subprocess.run(["rm", "-rf", bench.folder / "data/chunks/indexed"], check=True)
            before.update(sizes(bench.folder))

        def new_disk():
            new = sum(size for inode, size in sizes(bench.folder).items() if inode not in before)
            ids = (bench.folder / "data/chunks/indexed/ids").iterdir()
            return f"new disk of {new / sum(each.stat().st_size for each in ids):.1%} of the ids"

        return Entry(
            f"tokmill, after a new {what}", bench.stages("chunk indexed"), prepare, new_disk
        )

    def mix(number):
        return {"mix": {"linux-source-6.1": f"{80 - number / 100}%", "*": "20%"}, "max_repeats": 2}

    yield (
        "Index large.jsonl",
        [
            bench.ours("tokmill", "chunk indexed"),
            after("length", lambda number: {"length": LENGTH + number}),
            after("length, best_fit", lambda n: {"length": LENGTH + n, "packing": "best_fit"}),
            after("seed", lambda number: {"shuffle": number}),
            after("mix", mix),
        ],
    )

    change({})
    bench.built.discard("chunk indexed")
    bench.need("chunk indexed", "chunk megatron")
    subprocess.run(["make", "-s", ".venv-torch/installed"], cwd=ROOT, check=True)

    def reading(label, way, *environment):
        command = ["env", *environment, sys.executable, "-P", __file__, way]
        return Entry(label, [command], str, lambda: (bench.folder / "out").read_text())

    yield (
        "Read shuffled rows of large.jsonl",
        [
            reading("tokmill", "ours"),
            reading("tokmill, with labels", "labelled"),
            reading("tokmill, opening and one batch", "first"),
            reading("Megatron's GPTDataset", "megatron", f"PYTHONPATH={ROOT / '.venv-torch'}"),
        ],
    )


def ours(**options):
    import tokmill

    return tokmill.open_chunks("data/chunks/indexed", **options)


def labelled():
    return ours(labels=True)


def megatron():
    """It always gives labels too. All that can be turned off is."""
    from types import SimpleNamespace

    import numpy as np
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
    from megatron.core.datasets.indexed_dataset import IndexedDataset
    from megatron.core.datasets.utils import Split

    stored = IndexedDataset(prefix := "data/chunks/megatron/train-00000")
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=LENGTH,
        tokenizer=SimpleNamespace(eod=0, pad=-1, vocab_size=65_536, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
        path_to_cache="megatron-cache",
    )
    documents = np.arange(len(stored), dtype=np.int32)
    return GPTDataset(stored, prefix, documents, None, Split.train, config)


def measure(way):
    if way == "first":
        rows = ours()
        rows.__getitems__(next(iter(rows.batches(BATCH, start=len(rows) // 2, drop_last=True))))
        return f"{BATCH} rows, from the middle on"
    rows, start = globals()[way](), time.perf_counter()
    for index in range(len(rows)):
        rows[index]
    return f"{len(rows) * LENGTH / (time.perf_counter() - start) / 1e6:.0f} million tokens a second"


if __name__ == "__main__":
    Path("out").write_text(measure(sys.argv[1]))
