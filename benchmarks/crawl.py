"""Near duplicates, and mixtures."""

import json

from benchmarks import corpus
from tokmill.core import machine

NEAR = {"near_dedup": True, "holdout": "0%"}
# As many tokens as the whole corpus has
MIX = {"mix": {"linux-source-6.1": "80%", "*": "20%"}, "tokens": "472M", "max_repeats": 4}


def params(mixed, large):
    labelled = {"path": str(large), "source_field": "source"}
    entry = {"corpus": "labelled", "tokenizer": "large", "shuffle": 0}
    return {
        "corpora": {
            "near": {"sources": [{"path": str(mixed)}], "clean": NEAR},
            "near-large": {"sources": [{"path": str(large)}], "clean": NEAR},
            "copies": {"sources": [{"path": "copies.jsonl"}], "clean": NEAR},
            "labelled": {"sources": [labelled], "clean": {"dedup": False, "holdout": "0%"}},
        },
        "chunks": {"labelled": entry, "mixture": entry | MIX},
    }


def near(bench):
    import pyarrow.parquet as pq

    corpus.ensure(bench.corpora, "large")
    page = "Welcome to the mill, which grinds barley, oats and rye every day. You are visitor {}."
    with (bench.folder / "copies.jsonl").open("w") as file:
        file.writelines(json.dumps({"text": page.format(n)}) + "\n" for n in range(1_000_000))

    def ours(label, name):
        def dropped():
            manifest = bench.read(f"data/clean/{name}/manifest.json")
            return f"dropped {manifest['read'] - manifest['kept']:,} of {manifest['read']:,}"

        bench.need(f"fetch {name}")
        return bench.ours(label, f"clean {name}", compare=dropped)

    def texts(folder):
        return {
            text
            for file in sorted(folder.glob("*.parquet"))
            if not file.name.startswith("dropped")
            for text in pq.read_table(file)["text"].to_pylist()
        }

    def agreement():
        every, mine, theirs = (
            texts(bench.folder / each) for each in ("data/raw/near", "data/clean/near", "out/kept")
        )
        kept = sum(
            pq.read_metadata(each).num_rows
            for each in (bench.folder / "out/kept").glob("*.parquet")
        )
        dropped = bench.read("data/raw/near/manifest.json")["kept"] - kept
        same = 1 - len(mine ^ theirs) / len(every)
        return f"dropped {dropped:,}; the same verdict on {same:.1%} of the texts"

    arguments = "data/raw/near", machine.workers()
    yield (
        "Remove near duplicates from mixed.jsonl",
        [
            ours("tokmill", "near"),
            bench.peer("datatrove", "old", "minhash_datatrove", *arguments, compare=agreement),
        ],
    )
    yield (
        "Remove near duplicates at scale",
        [
            ours("tokmill, large.jsonl", "near-large"),
            ours("tokmill, a million copies of one page", "copies"),
        ],
    )


def mixture(bench):
    bench.model("large", "large")
    bench.need("fetch labelled", "clean labelled")
    yield (
        "Mix large.jsonl",
        [
            bench.ours(
                label,
                f"chunk {name}",
                compare=bench.figure(name, lambda train: f"{train['tokens']:,} tokens"),
            )
            for label, name in (
                ("tokmill, shuffled", "labelled"),
                ("tokmill, mixed and shuffled", "mixture"),
            )
        ],
    )
