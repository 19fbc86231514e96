"""Bits per byte of SmolLM2-135M, before and after it gains Russian tokens. Nothing is trained.

PYTHONPATH=.venv-torch .venv/bin/python -m benchmarks.adapting CORPUS_FOLDER
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

import tokmill
from benchmarks import corpus

MODEL, MORE = "HuggingFaceTB/SmolLM2-135M", 4096
PAGES, CHARACTERS = 16, 1500  # to score, of each language
STAGES = Path(__file__).parents[1] / "stages"


def pages(folder):
    """Russian to learn tokens from, and other pages to score."""
    with corpus.ensure(folder, "mixed").open("rb") as lines:
        found = {"debian-handbook": [], "manpages-ru": [], "postgresql-doc-15": []}
        for each in map(json.loads, lines):
            found.get(each["source"], []).append(each["text"])
    handbook, manuals, english = found.values()
    handbook = [each for each in handbook if len(re.findall("[а-я]", each)) > len(each) / 2]
    scored = {"Russian": handbook[:PAGES], "English": english[:PAGES]}
    return handbook[PAGES:] + manuals, scored


def rows(folder, scored):
    """Each page is one row, so that both tokenizers give the network the same context."""
    for name, texts in scored.items():
        lines = (json.dumps({"text": each[:CHARACTERS]}) + "\n" for each in texts)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    sources = [{"name": name, "path": f"{name}.jsonl"} for name in scored]
    params = {
        "corpora": {"c": {"sources": sources, "clean": {"holdout": "0%"}}},
        "pretrained": {"m": {"path": "."}},
        "tokenizers": {"m": {"model": "m"}},
        "chunks": {"c": {"corpus": "c", "tokenizer": "m", "packing": "none", "format": "parquet"}},
    }
    (folder / "params.yaml").write_text(json.dumps(params))
    for step in ("fetch c", "clean c", "fetch_pretrained m", "post_configure m", "chunk c"):
        script, name = step.split()
        subprocess.run([sys.executable, STAGES / f"{script}.py", name], cwd=folder, check=True)
    return tokmill.open_chunks(folder / "data/chunks/c")


@torch.no_grad()
def losses(folder, rows):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for ids in map(torch.from_numpy, rows):
        logits = model(ids[None]).logits[0]
        yield torch.nn.functional.cross_entropy(logits[:-1], ids[1:], reduction="none")


def main(corpus_folder):
    russian, scored = pages(Path(corpus_folder))
    old = tokmill.load(MODEL)
    new = tokmill.extend(old, russian, len(old) + MORE, scripts=["Cyrillic"])
    print(f"tokens learned from {sum(len(each.encode()) for each in russian):,} bytes")
    for name, tokenizer in (("before", old), ("after", new)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = tokenizer.export("transformers", Path(scratch, name), weights=MODEL)
            found = (chunks := rows(folder, scored)).bits_per_byte(losses(folder, chunks))
        for language, bits in found.by_source.items():
            tokens = sum(len(tokenizer.encode(each[:CHARACTERS])) for each in scored[language])
            print(f"{name}, {language}: {bits:.3f} bits per byte", end="; ")
            print(f"{tokens:,} tokens, {found.bytes[language]:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
