"""Each guide's commands and Python run as they stand, from raw files to the trainer."""

import ast
import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from helpers import PUBLIC, ROOT, django_texts, hub_repo, jsonl, real_texts
from tokenizers import Tokenizer

# The model is cut to one layer, which is all that differs from a reader's run.
SMALL = """
from transformers import LlamaConfig
load = LlamaConfig.from_dict.__func__
LlamaConfig.from_dict = classmethod(lambda c, d, **k: load(c, d | {"num_hidden_layers": 1}, **k))
"""


def follow(mill, guide, preamble="", redirect=""):
    """Returns what the shell printed, and what Python did. `redirect` is for the last command."""
    for index, text in enumerate(real_texts()[:200]):
        mill.write(f"texts/{index}.txt", text)
    mill.write("code/a.jsonl", jsonl(real_texts()[-60:]))
    turns = [
        (("user", f"What is {n} and {n}?"), ("assistant", f"It is {2 * n}.")) for n in range(30)
    ]
    talks = [[{"role": role, "content": text} for role, text in each] for each in turns]
    mill.write("chats.jsonl", jsonl({"messages": each} for each in talks))
    mill.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    page = (ROOT / "docs/guides" / f"{guide}.md").read_text("utf-8")
    for name, (usual, *_) in PUBLIC.items():
        if re.search(pattern := rf"{usual}(?![\w-])", page):
            page = re.sub(pattern, hub_repo(name), page)
    shell, blocks = (re.findall(rf"(?s)```{kind}\n(.*?)```", page) for kind in ("sh", "python"))
    project, python = mill / re.search(r"(?m)^cd (\S+)", page)[1], ""
    for block in blocks:
        if named := re.match(r"# (\w+\.py)\n", block):
            mill.write(project / named[1], preamble + block)
        else:
            python += block
    said = mill.run("sh", "-ec", "".join(shell).rstrip() + redirect)
    mill.folder = project
    return said, mill.run(sys.executable, "-c", preamble + python)


def test_a_new_tokenizer(mill):
    said, printed = follow(mill, "new-tokenizer")
    assert "bpe.main.vocab_size: 2048 -> 4000" in said and "all match" in said
    assert re.search(r"(?m)^4000 \d+ ", printed)


# Each process notes the batches that its model trains on.
NOTING = """
import json, os, transformers
forward = transformers.LlamaForCausalLM.forward
def noting(self, input_ids, attention_mask=None, labels=None, **options):
    if self.training:
        with open(f"seen-{os.environ.get('RANK')}-of-{os.environ.get('WORLD_SIZE')}", "a") as file:
            print(json.dumps(input_ids.tolist()), file=file)
    return forward(self, input_ids, attention_mask, labels=labels, **options)
transformers.LlamaForCausalLM.forward = noting
"""


@pytest.mark.torch
def test_a_pretraining_run_resumes_on_fewer_ranks_with_the_batches_of_an_unbroken_one(
    mill, monkeypatch
):
    def seen(name):
        batches = [*map(json.loads, (mill / f"seen-{name}").read_text().splitlines())]
        (mill / f"seen-{name}").unlink()
        return batches

    with socket.create_server(("127.0.0.1", 0)) as free:
        mill.env |= {"PET_MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    mill.write("bin/torchrun", f'#!/bin/sh\nexec {sys.executable} -m torch.distributed.run "$@"\n')
    (mill / "bin/torchrun").chmod(0o755)  # pip's --target keeps no scripts
    monkeypatch.setenv("PATH", str(mill / "bin"), os.pathsep)
    said, printed = follow(mill, "pretraining-data", NOTING)
    assert re.search(r"texts +[\d,]+ +[\d,]+ +70\.\d%", said) and "step 4: rows 16 to 19" in said
    bits = ast.literal_eval(re.search(r"\{'code'.*\}", printed)[0])
    assert bits.keys() == {"code", "texts"} and all(1 < each < 8 for each in bits.values())
    broken = [a + b for a, b in zip(seen("0-of-2"), seen("1-of-2"), strict=True)] + seen("0-of-1")
    (mill / "state.pt").unlink()
    again = mill.run("torchrun", "--nproc-per-node", 1, "train.py", 6)
    assert seen("0-of-1") == broken and len(broken) == 6 and seen("None-of-None") == broken[:2]
    last = [float(re.search(r"step 5, rank 0: loss (\S+)", each)[1]) for each in (said, again)]
    assert last[0] == pytest.approx(last[1], abs=0.01)


@pytest.mark.torch
def test_fine_tuning_data(mill):
    said, printed = follow(mill, "fine-tuning-data", SMALL)
    assert re.search(r"⟦It is \d+\.<\|im_end\|>⟧", said) and "train_loss" in printed


@pytest.mark.llama
def test_an_adapted_model_learns_and_llama_cpp_reads_and_writes_its_new_tokens(mill):
    mill.write("russian/a.jsonl", jsonl(django_texts("ru")))
    mill.env["LLAMA_LOG_VERBOSITY"] = "5"  # a line after each token that it writes
    mill.env |= {"LLAMA_ARG_THREADS": "1", "OMP_NUM_THREADS": "1"}  # other tests run beside it
    said, _ = follow(mill, "adapt-to-a-language", redirect=" >llama.log 2>&1")
    old_count, new_count = map(int, re.findall(r"(?m)^(?:base|main) +(\d+) tokens", said))
    before, after = map(float, re.findall(r"(\S+) bits per byte", said))
    assert new_count < old_count / 2 and after < before < 3
    assert "with weights; llama-tokenize gave the same ids" in said

    assert "scripts: [Cyrillic]  # text" in (mill / "params.yaml").read_text()
    metrics = json.loads((mill / "data/reports/main/metrics.json").read_bytes())
    assert metrics["main"]["tokens"] < 0.7 * metrics["base"]["tokens"]

    old, new = mill.library("base"), mill.library("main")
    log = (mill / "llama.log").read_text("utf-8", "replace")
    prompt = re.search(r"prompt: '(.*)'", log)[1]
    read = [int(each) for each in re.findall(r"(\d+) -> '", log)]
    assert read == new.encode(prompt).ids and max(read) >= old.get_vocab_size()
    added = {new.decode([each]) for each in range(old.get_vocab_size(), new.get_vocab_size())}
    written = re.findall(r"n_remain: \d+\n(.*?)\d\.\d\d\.\d{3}\.\d{3} D n_past", log)
    assert {each for each in written if each.strip().isalpha()} & added, written


@pytest.mark.torch
def test_a_shrunk_encoder_gives_the_same_embeddings_for_the_words_of_its_corpus(mill):
    mill.write("texts/more.jsonl", jsonl([*django_texts("ru"), "Enter a valid address."]))
    _, printed = follow(mill, "shrink-an-encoder")
    assert re.findall(r"(?m)[.。] (same|cosine)", printed) == ["same", "same", "cosine", "cosine"]
    tokens = Tokenizer.from_file(str(mill / "small-model/tokenizer.json")).get_vocab()
    size = (mill / "small-model/model.safetensors").stat().st_size
    assert len(tokens) < 10_000 and size == pytest.approx(87e6 + 1500 * len(tokens), rel=0.01)
