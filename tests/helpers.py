"""A project in a folder, text to put in it, and the library as the judge."""

import json
import os
import random
import re
import runpy
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import chdir
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from tokenizers import Tokenizer

from tokmill.core.files import file_hash, files_under
from tokmill.core.spans import Spans
from tokmill.encode.encoder import Encoder
from tokmill.fetch.sources import pypi
from tokmill.fetch.sources.source import Source
from tokmill.hub.client import Revision
from tokmill.hub.errors import HubError
from tokmill.models.families import parse_model, read_model
from tokmill.pipeline.params import Params
from tokmill.pipeline.project import load_project
from tokmill.pipeline.stages import STAGES

ROOT = Path(__file__).parents[1]
EOS = "<|endoftext|>"
RAW = {"dedup": False, "min_chars": 0, "holdout": "0%"}
SECTIONS = {key: [*stages] for key, stages in groupby(STAGES, lambda stage: stage.section)}
BITS = [
    *"aabbcsStTkK''  \n\n\r\t019.,-/#:_\0\x7f\x85\xa0\u2003\u2028\u3000\u200d\ufeff\ufffd",
    *"éßſKİΣςǅʰжЖ中あ한ก٣३３½Ⅷ\u0301\u0323\u093f\u1161\u11a8😀👍🏽𝐀𠀀\U000e0001\U0010ffff",
    "'ll", "'VE", "the", " the", "   ", "123456", "ﬆ", "e\u0301", "\r\n", "##",
]  # fmt: skip

# The public models that tests use. A mirror may lack the first choice, so the closest ones follow.
PUBLIC = {
    "gpt2": ["openai-community/gpt2"],
    "bert": ["google-bert/bert-base-uncased"],
    "t5": ["google-t5/t5-small"],
    "roberta": ["FacebookAI/roberta-base"],
    "xlmr": ["FacebookAI/xlm-roberta-base"],
    "smol": ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"],
    "smol-base": ["HuggingFaceTB/SmolLM2-135M"],
    "minilm": ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"],
    "neox": ["EleutherAI/pythia-70m", "openai-community/gpt2"],
    "modernbert": ["answerdotai/ModernBERT-base", "FacebookAI/roberta-base"],
}


@cache
def _why_not(repo):
    try:
        Revision("model", repo, "main").head()
    except HubError as error:
        return str(error)


def hub_repo(name):
    """The repo for one of PUBLIC. If the Hub gives none, the test is skipped; in CI, it fails."""
    for repo in PUBLIC[name]:
        if not _why_not(repo):
            return repo
    (pytest.fail if os.environ.get("CI") else pytest.skip)(_why_not(PUBLIC[name][0]))


def odd_text(rng, most=30):
    return "".join(rng.choices(BITS, k=rng.randint(0, most)))


def odd_texts(seed, count, most=30):
    rng = random.Random(seed)
    return [odd_text(rng, most) for _ in range(count)]


@cache
def real_texts():
    """Python's own manual and some of its library: about 1 MB of prose and code."""
    from pydoc_data.topics import topics

    library = Path(os.__file__).parent
    code = [
        (library / f"{name}.py").read_text("utf-8") for name in ("argparse", "difflib", "tarfile")
    ]
    parts = [
        text[at : at + 3000]
        for text in (*topics.values(), *code)
        for at in range(0, len(text), 3000)
    ]
    return list(dict.fromkeys(parts))


def jsonl(records):
    rows = (each if isinstance(each, dict) else {"text": each} for each in records)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Mill:
    """A project. `build` runs stages in this process; `dvc` and `run` start real ones."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.params = {}
        self.env = {}
        self.scripts = ROOT / "stages"

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, content):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def set(self, **sections):
        for section, entries in sections.items():
            self.params.setdefault(section, {}).update(json.loads(json.dumps(entries)))
        self.write("params.yaml", yaml.safe_dump(self.params, sort_keys=False))
        return self

    def corpus(self, records, name="c", clean=RAW, **source):
        self.write(f"{name}.jsonl", jsonl(records))
        return self.set(
            corpora={name: {"sources": [{"path": f"{name}.jsonl", **source}], "clean": clean}}
        )

    def bpe(self, name="m", size=400, words=None, **settings):
        """A model, and a tokenizer of the same name."""
        settings = {"special_tokens": [EOS]} | settings
        model = {"words": {"corpus": "c", "split": "gpt2"} | (words or {}), "vocab_size": size}
        roles = {"eos_token": EOS} if EOS in settings["special_tokens"] else {}
        return self.set(bpe={name: model | settings}, tokenizers={name: {"model": name, **roles}})

    def stage(self, script, name):
        with chdir(self.folder):
            return runpy.run_path(str(self.scripts / f"{script}.py"))["main"](Params.read(), name)

    def build(self, *sections):
        """Returns the closing lines."""
        with chdir(self.folder):
            load_project()
        return "\n".join(
            self.stage(stage.script, name)
            for section, stages in SECTIONS.items()
            if not sections or section in sections
            for name in self.params.get(section, {})
            for stage in stages
        )

    def start(self, *command, **env):
        return subprocess.Popen(
            [str(each) for each in command],
            cwd=self.folder,
            env=os.environ | self.env | {key: str(value) for key, value in env.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, ok=True, **env):
        process = self.start(*command, **env)
        output = process.communicate(timeout=300)[0]
        assert (process.returncode == 0) == ok, output
        return output

    def script(self, script, *arguments, **options):
        return self.run(sys.executable, self.scripts / f"{script}.py", *arguments, **options)

    def tokmill(self, *arguments, **options):
        return self.run(sys.executable, "-m", "tokmill", *arguments, **options)

    def dvc(self, *arguments, **options):
        return self.run(sys.executable, "-m", "dvc", *arguments, **options)

    def hurry(self):
        """Its processes wait a twentieth as long between tries."""
        script = "import time\nsleep = time.sleep\ntime.sleep = lambda seconds: sleep(seconds / 20)"
        (folder := self.folder.parent / "hurry").mkdir()
        (folder / "sitecustomize.py").write_text(script)
        self.env["PYTHONPATH"] = str(folder)

    def init(self):
        from tokmill.commands.init.project import init

        init(self.folder, [])
        return self

    def repro(self, **env):
        """The stages that ran, but for pin."""
        output = self.dvc("repro", "--no-run-cache", **env)
        return set(re.findall(r"Running stage '(.*?)'", output)) - {"pin"}

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "t")

    def manifest(self, label):
        return json.loads((self / "data" / label / "manifest.json").read_bytes())

    def spec(self, label):
        return json.loads((self / "data" / label / "tokenizer.json").read_bytes())

    def model(self, label):
        return read_model(self / "data" / label)

    def library(self, name="m"):
        return Tokenizer.from_file(str(self / "data/tokenizers" / name / "tokenizer.json"))

    def auto(self, name="m"):
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self / "data/tokenizers" / name)

    def texts(self, name="c", split="train", column="text"):
        files = sorted((self / "data/clean" / name).glob(f"{split}-*.parquet"))
        return [text for file in files for text in pq.read_table(file)[column].to_pylist()]

    def hashes(self, label=""):
        return {name: file_hash(path) for name, path in files_under(self / "data" / label).items()}

    def tokenizer_files(self, name="m"):
        """Without those that only a project has."""
        paths, own = (
            (self / "data/tokenizers" / name).iterdir(),
            ("manifest.json", "training.sketch"),
        )
        return {path.name: path.read_bytes() for path in paths if path.name not in own}

    def forget(self):
        """Remove all outputs and saved work."""
        for name in ("data", ".tokmill"):
            shutil.rmtree(self / name, ignore_errors=True)


def shipped_params():
    return Params((ROOT / "params.yaml").read_bytes()).data


def library_bpe(texts, pre_tokenizer, size, *, seen=False, normalizer=None, **options):
    """The model that the library's own trainer learns."""
    from tokenizers import models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    if normalizer:
        tokenizer.normalizer = normalizer
    alphabet = [] if seen else pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, show_progress=False, **options
    )
    tokenizer.train_from_iterator(texts, trainer)
    return json.loads(tokenizer.to_str())["model"]


def assert_same_model(ours, theirs):
    assert ours["merges"] == theirs["merges"]
    assert ours["vocab"] == theirs["vocab"]


def assert_exact_ids(spec, texts):
    """On the fast path, with the library's ids and starts of words."""
    encoder, judge = Encoder(parse_model(spec)), Tokenizer.from_str(json.dumps(spec))
    assert not encoder.why_slow
    assert encoder.encode_texts(texts) == [
        each.ids for each in judge.encode_batch(texts, add_special_tokens=False)
    ]
    spans = Spans.from_bytes([text.encode() for text in texts])
    ours = encoder.encode(spans, word_starts=True)
    theirs = encoder.encode_with_library(spans, word_starts=True)
    assert ours.documents.to_lists() == theirs.documents.to_lists()
    assert np.array_equal(
        np.setdiff1d(ours.word_starts, [len(ours.documents.ids)]), theirs.word_starts
    )


@cache
def django_texts(locale):
    """The translated messages of one of Django's languages."""
    entry = shipped_params()["corpora"]["mixed"]["sources"][2]
    files = pypi.list_files(Source(**entry | {"files": f"**/locale/{locale}/**/*.po"}))
    with zipfile.ZipFile(files[0].address) as wheel:
        text = "".join(wheel.read(each.name).decode() for each in files).replace('"\n"', "")
    found = re.findall(r'(?m)^msgstr\S* "(.+)"$', text)
    return [
        *dict.fromkeys(each for each in found if not each.isascii() and "Content-Type" not in each)
    ]


def saved_files(tokenizer, folder):
    tokenizer.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}
