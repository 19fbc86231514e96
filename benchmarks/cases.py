"""What is measured. Each case yields a title and the entries that race each other."""

import shutil
import subprocess
from itertools import count, islice

from benchmarks import corpus
from benchmarks.bench import SIZE
from benchmarks.conversations import conversations
from benchmarks.crawl import mixture, near
from benchmarks.fairness import parity
from benchmarks.families import families, fewest, sentencepiece
from benchmarks.feeding import feeding
from benchmarks.making import first_make, rerun
from benchmarks.quality import agreement, quality
from benchmarks.releases import by_release
from benchmarks.runner import Entry
from benchmarks.scale import growth, largest, simulation
from tokmill.core import machine
from tokmill.split.presets import GPT2

SLOW = ("tiktoken",)  # run on one split only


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
            by_release(
                bench,
                "release 0.2",
                ["clean/mixed"],
                ["count gpt2", "train_bpe gpt2"],
                "models/gpt2/tokenizer.json",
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
    for name in ("gpt2", "o200k", "custom", "digits"):
        bench.model(name)
    padding = bench.figure(
        "best_fit", lambda counts: f"{counts['padding'] / counts['rows'] / 2048:.3%} padding"
    )
    best_fit = bench.ours("tokmill, best_fit", "chunk best_fit", compare=padding)
    yield (
        "Chunk mixed.jsonl with the gpt2 split",
        [bench.ours("tokmill", "chunk gpt2"), best_fit, *bench.encoders("gpt2")],
    )
    others = {"o200k": "the o200k split", "custom": "a custom regex", "digits": "the digits split"}
    for name, title in others.items():
        yield (
            f"Chunk mixed.jsonl with {title}",
            [bench.ours("tokmill", f"chunk {name}"), *bench.encoders(name, without=SLOW)],
        )


def established(bench):
    """The tools that most people use. They take minutes."""
    bench.model("gpt2")
    bench.need("fetch_pretrained openai", "post_configure openai")
    arguments = "data/clean/mixed", "data/tokenizers/openai/tokenizer.json", machine.workers()
    yield (
        "Chunk mixed.jsonl with GPT-2's tokenizer",
        [
            bench.ours("tokmill", "chunk openai"),
            bench.encoder(
                "tokenizers 0.23",
                "old",
                ["tokenizers"],
                "openai",
                arguments[1],
                bench.same_ids("openai", must=True),
            )._replace(routes=()),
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
            bench.trainers("large", "large")[0],
        ],
    )
    yield (
        "Chunk large.jsonl",
        [
            bench.ours("tokmill", "chunk large"),
            bench.ours("tokmill, shuffled", "chunk shuffled"),
            bench.ours("tokmill, `indexed` and shuffled", "chunk index"),
            *bench.encoders("large", without=SLOW),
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
    each.__name__: each
    for each in (
        train, chunk, rerun, established, conversations, sentencepiece, families, fewest, read,
        tiny, near, first_run, first_make, large, mixture, feeding, parity, agreement, quality,
        growth, simulation, largest,
    )
}  # fmt: skip
