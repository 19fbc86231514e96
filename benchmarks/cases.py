"""What is measured. Each case yields a title and the entries that race each other."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import numpy as np
import yaml

from benchmarks import corpus
from benchmarks.conversations import PARAMS, conversations
from benchmarks.peers import EOS, columns
from benchmarks.runner import Entry, run
from tokmill.core import machine
from tokmill.words.byte_symbols import unspell
from tokmill.words.presets import GPT2

ROOT = Path(__file__).parents[1]
SIZE = 65_536
CUSTOM = r" ?\p{L}[\p{L}\p{M}]*| ?\p{N}{1,2}| ?[^\s\p{L}\p{N}]+\n?|\s+(?!\S)|\s+"
ENVIRONMENTS = {  # tokenizers 1.0 cannot share one with what needs 0.23
    "new": "tokenizers==1.0.0 gigabpe==0.1.0 gigatoken==0.10.0 fastokens==0.3.5 "
    "rustbpe==0.1.0 pyarrow",
    "old": "tokenizers==0.23.3 datatrove[io]==0.10.1 orjson regex",
}


def params(mixed, large):
    """`mixed` and `large` keep every document, as the peers do."""
    everything = {"dedup": False, "holdout": "0%"}
    models = {
        "gpt2": ("mixed", "gpt2"),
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
                for name in ("gpt2", "custom", "digits", "openai", "superword")
            },
            "best_fit": {"corpus": "mixed", "tokenizer": "gpt2", "packing": "best_fit"},
            "large": {"corpus": "large", "tokenizer": "large"},
            "shuffled": {"corpus": "large", "tokenizer": "large", "shuffle": 0},
        },
    }


class Bench:
    def __init__(self, folder, corpora):
        self.folder, self.corpora, self.built = folder, corpora, set()
        sections = params(corpora / "mixed.jsonl", corpora / "large.jsonl")
        sections = {name: entries | PARAMS.get(name, {}) for name, entries in sections.items()}
        (folder / "params.yaml").write_text(yaml.safe_dump(sections, sort_keys=False))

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

    def peer(self, name, environment, job, *arguments, compare=str):
        home = self.folder / f"peers-{environment}"
        if not (home / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run(
                [home / "bin/pip", "install", "--quiet", *ENVIRONMENTS[environment].split()],
                check=True,
            )
            (home / "installed").touch()
        return Entry(
            name,
            [[home / "bin/python", ROOT / "benchmarks/peers.py", job, *arguments, "out"]],
            self.forget,
            compare,
        )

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
            out, tokens = (
                self.folder / "out",
                self.read(f"data/chunks/{name}/manifest.json")["train"]["tokens"],
            )
            theirs = np.concatenate(
                [np.fromfile(each, np.uint16) for each in sorted(out.glob("*.ds")) or [out]]
            )
            ours = np.concatenate(
                [
                    np.load(each).ravel()
                    for each in sorted(self.folder.glob(f"data/chunks/{name}/train-*.npy"))
                ]
            )
            if must and not np.array_equal(ours[:tokens], theirs):
                raise SystemExit(f"{name}: the library gave other ids")
            return "the same ids" if np.array_equal(ours[:tokens], theirs) else "other ids"

        return compare

    def figure(self, name, describe):
        return lambda: describe(self.read(f"data/chunks/{name}/manifest.json")["train"])

    def trainers(self, name, text):
        clean, plain = f"data/clean/{text}", self.folder / f"{text}.txt"
        with plain.open("w", encoding="utf-8", newline="") as file:
            file.writelines(
                document for column in columns(self.folder / clean) for document in column
            )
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

    def encoders(self, name, text="mixed", old=True):
        arguments = f"data/clean/{text}", f"data/tokenizers/{name}/tokenizer.json"
        jobs = {
            "gigatoken": "gigatoken",
            "fastokens": "fastokens",
            "tokenizers 1.0": "tokenizers_1",
        }
        entries = [
            self.peer(label, "new", f"chunk_{job}", *arguments, compare=self.same_ids(name))
            for label, job in jobs.items()
        ]
        return (
            entries
            + [
                self.peer(
                    "tokenizers 0.23",
                    "old",
                    "chunk_tokenizers",
                    *arguments,
                    compare=self.same_ids(name, must=True),
                )
            ]
            * old
        )


def train(bench):
    bench.model("gpt2")
    bench.need(
        "count superword",
        "extend_bpe superword",
        "post_configure superword",
        "chunk superword",
        "chunk gpt2",
    )
    length = bench.read("data/clean/mixed/manifest.json")["train"]["bytes"]

    def compression(name):
        return bench.figure(
            name,
            lambda counts: (
                f"{length / (counts['tokens'] - counts['documents']):.2f} bytes per token"
            ),
        )

    yield (
        "Train BPE on mixed.jsonl",
        [
            bench.ours("tokmill", "count gpt2", "train_bpe gpt2", compare=compression("gpt2")),
            bench.ours("tokmill, custom regex", "count custom", "train_bpe custom"),
            bench.ours("tokmill, after a vocab_size change", "train_bpe gpt2"),
            bench.ours(
                "tokmill, superword stage",
                "count superword",
                "extend_bpe superword",
                compare=compression("superword"),
            ),
            *bench.trainers("gpt2", "mixed"),
            bench.peer(
                "gigatoken",
                "new",
                "train_gigatoken",
                "data/clean/mixed",
                SIZE,
                compare=bench.same_model("gpt2"),
            ),
            bench.peer(
                "rustbpe",
                "new",
                "train_rustbpe",
                "data/clean/mixed",
                SIZE,
                GPT2,
                compare=bench.same_model("gpt2"),
            ),
        ],
    )
    yield (
        "Train WordPiece on mixed.jsonl",
        [
            bench.ours("tokmill", "count bert", "train_wordpiece bert"),
            bench.peer(
                "tokenizers 0.23",
                "old",
                "train_tokenizers",
                "data/clean/mixed",
                "data/models/bert/tokenizer.json",
                compare=bench.same_model("bert"),
            ),
        ],
    )


def chunk(bench):
    for name in ("gpt2", "custom", "digits"):
        bench.model(name)
    padding = bench.figure(
        "best_fit", lambda counts: f"{counts['padding'] / counts['rows'] / 2048:.3%} padding"
    )
    best_fit = bench.ours("tokmill, best_fit", "chunk best_fit", compare=padding)
    yield (
        "Chunk mixed.jsonl",
        [bench.ours("tokmill", "chunk gpt2"), best_fit, *bench.encoders("gpt2")],
    )
    for name, title in (("custom", "a custom regex"), ("digits", "the digits split")):
        yield (
            f"Chunk mixed.jsonl with {title}",
            [bench.ours("tokmill", f"chunk {name}"), *bench.encoders(name, old=False)],
        )
    bench.need("fetch_pretrained openai", "post_configure openai")
    arguments = "data/clean/mixed", "data/tokenizers/openai/tokenizer.json", machine.workers()
    yield (
        "Chunk mixed.jsonl with GPT-2's tokenizer",
        [
            bench.ours("tokmill", "chunk openai"),
            bench.peer(
                "datatrove", "old", "chunk_datatrove", *arguments, compare=bench.same_ids("openai")
            ),
        ],
    )


def large(bench):
    bench.model("large", "large")
    yield (
        "Train BPE on large.jsonl",
        [
            bench.ours("tokmill", "count large", "train_bpe large"),
            bench.ours("tokmill, after a vocab_size change", "train_bpe large"),
            *bench.trainers("large", "large"),
        ],
    )
    yield (
        "Chunk large.jsonl",
        [
            bench.ours("tokmill", "chunk large"),
            bench.ours("tokmill, shuffled", "chunk shuffled"),
            *bench.encoders("large", "large"),
        ],
    )


def read(bench):
    source, grown, parts = (
        corpus.ensure(bench.corpora, "large"),
        bench.folder / "grown",
        bench.folder / "parts",
    )
    for folder in (grown, parts):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    (grown / "large.jsonl").symlink_to(source)
    subprocess.run(
        ["split", "-n", "l/8", "--additional-suffix=.jsonl", source, f"{parts}/"], check=True
    )
    yield (
        "Fetch and clean large.jsonl",
        [
            bench.ours("tokmill, removing duplicates", "fetch grown", "clean grown"),
            bench.peer(
                "datatrove, only writing Parquet",
                "old",
                "fetch_datatrove",
                parts,
                machine.workers(),
            ),
        ],
    )

    steps = bench.stages("fetch grown", "clean grown", "count grown")

    versions = count()

    def start_again():
        (grown / "more.jsonl").unlink(missing_ok=True)
        bench.forget()

    def add_a_file():
        start = b'{"text": "%d ' % next(versions)  # so that no run finds the work of the last
        with source.open("rb") as lines:
            new = (line.replace(b'{"text": "', start) for line in islice(lines, 0, None, 100))
            (grown / "more.jsonl").write_bytes(b"".join(new))

    yield (
        "Fetch, clean and count large.jsonl",
        [
            Entry("tokmill", steps, start_again),
            Entry("tokmill, after adding 1%", steps, add_a_file),
        ],
    )


def tiny(bench):
    entries = []
    for files in (25_000, 50_000):
        project = bench.folder / f"tiny-{files}"
        for index in range(files):
            (project / f"texts/{index % 100}").mkdir(parents=True, exist_ok=True)
            (project / f"texts/{index % 100}/{index}.txt").write_text(f"Note number {index}. " * 10)
        (project / "params.yaml").write_text("corpora: {tiny: {sources: [{path: texts}]}}")
        commands = [
            ["env", "-C", project, *each] for each in bench.stages("fetch tiny", "clean tiny")
        ]
        entries.append(
            Entry(
                f"tokmill, {files:,} files",
                commands,
                lambda project=project: shutil.rmtree(project / ".tokmill", ignore_errors=True),
                lambda project=project: (
                    f"shards: {len(list(project.glob('data/raw/tiny/*.parquet')))}"
                ),
            )
        )
    yield "Fetch and clean tiny files", entries


def first_run(bench):
    bench.model("gpt2")
    steps, empty = (
        bench.stages("count gpt2", "train_bpe gpt2", "chunk gpt2"),
        bench.folder / "empty-cache",
    )

    def forget_all():
        bench.forget()
        shutil.rmtree(empty, ignore_errors=True)

    cold = [["env", f"XDG_CACHE_HOME={empty}", *each] for each in steps]
    yield (
        "Count, train and chunk mixed.jsonl",
        [
            Entry("tokmill", steps, bench.forget),
            Entry("tokmill, compiling its kernels", cold, forget_all),
        ],
    )


CASES = {
    each.__name__: each for each in (train, chunk, conversations, read, tiny, first_run, large)
}
