"""The project in which the benchmarks run, and the entries that they are made of."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import corpus, crawl, fairness, families, feeding, quality
from benchmarks.conversations import PARAMS
from benchmarks.encoders import ROUTES
from benchmarks.peers import EOS, texts_of
from benchmarks.runner import Entry, run
from tokmill.convert.tiktoken import RANKS, write_tiktoken
from tokmill.models.families import read_model
from tokmill.models.tokenizer import Config, Tokenizer
from tokmill.split.rules import unspell

ROOT = Path(__file__).parents[1]
SIZE = 65_536
CUSTOM = r" ?\p{L}[\p{L}\p{M}]*| ?\p{N}{1,2}| ?[^\s\p{L}\p{N}]+\n?|\s+(?!\S)|\s+"
ENVIRONMENTS = {  # tokenizers 1.0 cannot share one with what needs 0.23
    "new": "tokenizers==1.0.0 gigabpe==0.1.0 gigatoken==0.10.0 fastokens==0.3.5 "
    "rustbpe==0.1.0 snaptokens==0.2.6 tiktoken==0.14.0 pyarrow",
    "old": "tokenizers==0.23.3 datatrove[io]==0.10.1 orjson regex xxhash<4 sentencepiece==0.2.3",
    "quality": "datatrove[io]==0.10.1 spacy==3.8.21 regex",
}

ENCODERS = {  # the environment, and the ways in which encoders.py can feed each
    "gigatoken": ("new", ["gigatoken_files", "gigatoken_arrow"]),
    "fastokens": ("new", ["fastokens"]),
    "snaptokens": ("new", ["snaptokens"]),
    "tokenizers 1.0": ("new", ["tokenizers_1"]),
    "tiktoken": ("new", ["tiktoken"]),
}


def params(mixed, large):
    """`mixed` and `large` keep every document, as the peers do."""
    everything = {"dedup": False, "holdout": "0%"}
    models = {
        "gpt2": ("mixed", "gpt2"),
        "o200k": ("mixed", "o200k"),
        "custom": ("mixed", {"regex": CUSTOM}),
        "digits": ("mixed", "digits"),
        "large": ("large", "gpt2"),
        "grown": ("grown", "gpt2"),
    }
    superword = {"corpus": "mixed", "split": "superword"}
    return {
        "corpora": {
            "mixed": {"sources": [{"path": str(mixed)}], "clean": everything},
            "large": {"sources": [{"path": str(large)}], "clean": everything},
            "grown": {"sources": [{"path": "grown"}]},
        },
        "bpe": {
            name: {
                "words": {"corpus": text, "split": split},
                "vocab_size": SIZE,
                "special_tokens": [EOS],
            }
            for name, (text, split) in models.items()
        },
        "wordpiece": {"bert": {"words": {"corpus": "mixed"}, "vocab_size": SIZE}},
        "pretrained": {"openai": {"hub": "openai-community/gpt2"}},
        "extend": {
            "superword": {
                "base": "gpt2",
                "keep": 49_152,
                "vocab_size": SIZE,
                "words": superword,
                "max_words": 4,
            }
        },
        "tokenizers": {
            name: {"model": name, "eos_token": EOS} for name in (*models, "openai", "superword")
        },
        "chunks": {
            **{
                name: {"corpus": "mixed", "tokenizer": name}
                for name in ("gpt2", "o200k", "custom", "digits", "openai", "superword")
            },
            "best_fit": {"corpus": "mixed", "tokenizer": "gpt2", "packing": "best_fit"},
            "large": {"corpus": "large", "tokenizer": "large"},
            "shuffled": {"corpus": "large", "tokenizer": "large", "shuffle": 0},
            "index": {"corpus": "large", "tokenizer": "large", "shuffle": 0, "format": "indexed"},
        },
    }


class Bench:
    def __init__(self, folder, corpora):
        self.folder, self.corpora, self.built = folder, corpora, set()
        sections = params(mixed := corpora / "mixed.jsonl", large := corpora / "large.jsonl")
        for more in (
            PARAMS,
            feeding.PARAMS,
            families.params(mixed),
            fairness.params(mixed),
            crawl.params(mixed, large),
            quality.params(),
        ):
            sections |= {name: sections.get(name, {}) | entries for name, entries in more.items()}
        (folder / "params.yaml").write_text(json.dumps(sections, indent=1))

    def stages(self, *steps):
        return [
            [sys.executable, ROOT / "stages" / f"{step.split()[0]}.py", step.split()[1]]
            for step in steps
        ]

    def need(self, *steps):
        """Build inputs. This also warms the caches of compiled kernels and character classes."""
        for step in steps:
            if step not in self.built:
                run(self.stages(step)[0], self.folder)
                self.built.add(step)

    def model(self, name, text="mixed"):
        corpus.ensure(self.corpora, text)
        self.need(
            f"fetch {text}",
            f"clean {text}",
            f"count {name}",
            f"train_bpe {name}",
            f"post_configure {name}",
        )

    def forget(self):
        for name in (".tokmill", "out"):
            subprocess.run(["rm", "-rf", self.folder / name], check=True)
        os.sync()  # so that no run pays for the writes of the last

    def ours(self, name, *steps, compare=str):
        self.need(*steps)

        def prepare():
            """DVC removes a stage's last output before it starts, as `forget` does the peers'."""
            self.forget()
            for script, entry in map(str.split, steps):
                if script == "chunk":
                    shutil.rmtree(self.folder / "data/chunks" / entry)

        return Entry(name, self.stages(*steps), prepare, compare)

    def python(self, environment):
        home = self.folder / f"peers-{environment}"
        if not (home / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run(
                [home / "bin/pip", "install", "--quiet", *ENVIRONMENTS[environment].split()],
                check=True,
            )
            (home / "installed").touch()
        return home / "bin/python"

    def peer(self, name, environment, job, *arguments, compare=str):
        command = [self.python(environment), ROOT / "benchmarks/peers.py", job, *arguments, "out"]
        return Entry(name, [command], self.forget, compare)

    def read(self, path):
        return json.loads((self.folder / path).read_bytes())

    def same_model(self, name, must=False):
        def compare():
            ours, theirs = (
                self.read(f"data/models/{name}/tokenizer.json")["model"],
                self.read("out"),
            )
            if isinstance(theirs, dict) and all(
                ours.get(key) == theirs["model"].get(key) for key in ("vocab", "merges")
            ):
                return "the same vocabulary and merges"
            if must:
                raise SystemExit(f"{name}: the library learned another model")
            tokens = (
                map(unspell, theirs["model"]["vocab"])
                if isinstance(theirs, dict)
                else map(bytes.fromhex, theirs)
            )
            return (
                f"{len(set(map(unspell, ours['vocab'])) & set(tokens)) / SIZE:.1%} of the tokens "
                "in common"
            )

        return compare

    def same_ids(self, name, must=False):
        def compare():
            manifest = self.read(f"data/chunks/{name}/manifest.json")
            files = sorted((self.folder / "out").glob("*.ds"))
            theirs = np.concatenate([np.fromfile(each, manifest["dtype"]) for each in files])
            files = sorted(self.folder.glob(f"data/chunks/{name}/train-*.npy"))
            ours = np.concatenate([np.load(each).ravel() for each in files])
            ours = ours[: manifest["train"]["tokens"]]
            if ours[0] == (bos := manifest["token_ids"].get("bos_token")):  # the peers add none
                ours = ours[ours != bos]
            if must and not np.array_equal(ours, theirs):
                raise SystemExit(f"{name}: the library gave other ids")
            return "the same ids" if np.array_equal(ours, theirs) else "other ids"

        return compare

    def figure(self, name, describe):
        return lambda: describe(self.read(f"data/chunks/{name}/manifest.json")["train"])

    def trainers(self, name, text):
        clean, plain = f"data/clean/{text}", self.folder / f"{text}.txt"
        with plain.open("w", encoding="utf-8", newline="") as file:
            file.writelines(texts_of(self.folder / clean))
        return [
            self.peer(
                "gigabpe", "new", "train_gigabpe", plain, SIZE, compare=self.same_model(name)
            ),
            self.peer(
                "tokenizers 0.23",
                "old",
                "train_tokenizers",
                clean,
                f"data/models/{name}/tokenizer.json",
                compare=self.same_model(name, must=True),
            ),
        ]

    def encoder(self, label, environment, tools, chunks, model, compare=str):
        """It does the job of the entry `chunks`, and is timed by the quickest of its routes."""
        manifest = self.read(f"data/chunks/{chunks}/manifest.json")
        clean, eos = (
            f"data/clean/{manifest['settings']['corpus']}",
            manifest["token_ids"]["eos_token"],
        )
        last = eos, manifest["dtype"], "out"
        python = "env", "OPENBLAS_NUM_THREADS=1", self.python(environment), "-P"
        first, *others = [
            [[*python, ROOT / "benchmarks/encoders.py", tool, route, clean, model, *last]]
            for tool in tools
            for route in ROUTES
        ]
        return Entry(label, first, self.forget, compare, others)

    def encoders(self, name, without=()):
        """The floor, and the peers."""
        manifest, folder = f"data/chunks/{name}/manifest.json", f"data/tokenizers/{name}"
        entries = [self.encoder("only reading and writing", "new", ["floor"], name, manifest)]
        for label, (environment, tools) in ENCODERS.items():
            model = f"{folder}/tokenizer.json"
            if label in without:
                continue
            if label == "tiktoken":
                model = self.folder / "tiktoken" / name
                write_tiktoken(
                    model / RANKS, Tokenizer(read_model(self.folder / folder), Config({}))
                )
            compare = self.same_ids(name)
            entries.append(self.encoder(label, environment, tools, name, model, compare))
        return entries
