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

# The model is cut to one layer, which is all that differs from a reader's run.
SMALL = """
from transformers import LlamaConfig
load = LlamaConfig.from_dict.__func__
LlamaConfig.from_dict = classmethod(lambda c, d, **k: load(c, d | {"num_hidden_layers": 1}, **k))
"""


def follow(mill, guide, preamble=""):
    """Returns what the shell printed, and what Python did."""
    for index, text in enumerate(real_texts()[:200]):
        mill.write(f"texts/{index}.txt", text)
    mill.write("code/a.jsonl", jsonl(real_texts()[-60:]))
    mill.write("language/ru.txt", "\n".join(django_texts("ru")))
    mill.write("language/more.jsonl", jsonl(django_texts("ru")[::-1]))
    turns = [
        (("user", f"What is {n} and {n}?"), ("assistant", f"It is {2 * n}.")) for n in range(30)
    ]
    talks = [[{"role": role, "content": text} for role, text in each] for each in turns]
    mill.write("chats.jsonl", jsonl({"messages": each} for each in talks))
    mill.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    page = (ROOT / "docs/guides" / f"{guide}.md").read_text("utf-8")
    if (usual := PUBLIC["smol"][0]) in page:
        page = page.replace(usual, hub_repo("smol"))
    shell, blocks = (re.findall(rf"(?s)```{kind}\n(.*?)```", page) for kind in ("sh", "python"))
    project, python = mill / re.search(r"(?m)^cd (\S+)", page)[1], ""
    for block in blocks:
        if named := re.match(r"# (\w+\.py)\n", block):
            mill.write(project / named[1], preamble + block)
        else:
            python += block
    said = mill.run("sh", "-ec", "".join(shell))
    mill.folder = project
    return said, mill.run(sys.executable, "-c", preamble + python)


def losses(printed):
    return [float(each) for each in re.findall(r"(?m)^[01] (\S+)$", printed)]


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


@pytest.mark.torch
def test_adapting_to_a_language(mill):
    said, printed = follow(mill, "adapt-to-a-language", SMALL)
    before, after = map(int, re.findall(r"(?m)^(?:base|main) +(\d+) tokens", said))
    assert after < before and [0 < each < 30 for each in losses(printed)] == [True, True]
    assert (mill / "my-model/tokenizer.json").is_file()
