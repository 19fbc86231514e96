"""Parity-aware BPE."""

import json
from pathlib import Path

from benchmarks import corpus
from tokmill.pipeline.params import Params

SIZE = 16_384


def params(mixed):
    """The shipped corpus of 17 languages, with mixed.jsonl as more English."""
    shipped = Params((Path(__file__).parents[1] / "params.yaml").read_bytes()).data
    world = shipped["corpora"]["world"]
    world["sources"].append({"path": str(mixed), "name": "en"})
    plain = {"words": {"corpus": "world", "split": "gpt2"}, "vocab_size": SIZE}
    return {
        "corpora": {"world": world},
        "bpe": {"unfair": plain, "fair": plain | {"balance": "parity"}},
    }


def parity(bench):
    corpus.ensure(bench.corpora, "mixed")
    bench.need("fetch world", "clean world")

    def same_merges():
        ours = bench.read("data/models/fair/tokenizer.json")["model"]["merges"]
        if ours != json.loads((bench.folder / "out").read_bytes())["model"]["merges"]:
            raise SystemExit("parity: the library learned other merges")
        return "the same merges"

    arguments = "data/clean/world", SIZE - 256
    yield (
        "Train BPE with parity",
        [
            bench.ours("tokmill", "count fair", "train_bpe fair"),
            bench.ours("tokmill, plain BPE", "count unfair", "train_bpe unfair"),
            bench.peer("tokenizers 0.23", "old", "train_parity", *arguments, compare=same_merges),
        ],
    )
