"""Each guide's commands and Python run as they stand, from raw files to the trainer."""

import os
import re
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
    shell, python = (
        "".join(re.findall(rf"(?s)```{kind}\n(.*?)```", page)) for kind in ("sh", "python")
    )
    said = mill.run("sh", "-ec", shell)
    mill.folder /= re.search(r"(?m)^cd (\S+)", shell)[1]
    return said, mill.run(sys.executable, "-c", preamble + python)


def losses(printed):
    return [float(each) for each in re.findall(r"(?m)^[01] (\S+)$", printed)]


def test_a_new_tokenizer(mill):
    said, printed = follow(mill, "new-tokenizer")
    assert "bpe.main.vocab_size: 2048 -> 4000" in said and "all match" in said
    assert re.search(r"(?m)^4000 \d+ ", printed)


@pytest.mark.torch
def test_pretraining_data(mill):
    said, printed = follow(mill, "pretraining-data", SMALL)
    assert (
        re.search(r"texts [\d,]+ \(70%", said)
        and "near_dedup" in mill.manifest("clean/main")["settings"]
    )
    assert [0 < each < 30 for each in losses(printed)] == [True, True]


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
