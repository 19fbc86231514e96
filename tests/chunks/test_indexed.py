"""`format: indexed` has the rows of the written formats, from ids that are stored once."""

import random
import re
import shutil
import sys

import numpy as np
import pytest
from helpers import EOS, RAW, ROOT, Mill, jsonl, odd_text, real_texts
from lettered import chunked

import tokmill
from tokmill.chunks import order as ordering
from tokmill.core.errors import TokmillError


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Text in several sources and shards; `talks` has conversations too."""
    rng, mill = random.Random(0), Mill(tmp_path_factory.mktemp("varied"))
    texts = [rng.choice([odd_text(rng), rng.choice(real_texts())[:300]]) for _ in range(200)]
    mill.write("a.jsonl", jsonl({"text": each, "s": rng.choice("xyz")} for each in texts))
    turns = [
        (("user", odd_text(rng) + "?"), ("assistant", "So" + odd_text(rng))) for _ in range(40)
    ]
    talks = [[{"role": role, "content": text} for role, text in each] * 2 for each in turns]
    mill.write("t.jsonl", jsonl({"messages": each} for each in talks))
    text, clean = (
        {"path": "a.jsonl", "source_field": "s", "shard_size": "5kB"},
        RAW | {"holdout": "10%"},
    )
    mill.set(
        corpora={
            "c": {"sources": [text], "clean": clean},
            "talks": {"sources": [text, {"path": "t.jsonl"}], "clean": clean},
        }
    )
    mill.bpe(special_tokens=[EOS, "<|im_start|>", "<|im_end|>", "<pad>"])
    roles = {"eos_token": EOS, "pad_token": "<pad>", "chat_template": "chatml"}
    mill.set(tokenizers={"m": {"model": "m", **roles}}).build()
    return mill


@pytest.mark.parametrize("seed", range(24))
def test_its_rows_are_those_of_a_written_format(varied, monkeypatch, seed):
    pick = random.Random(seed).choice
    monkeypatch.setattr(ordering, "RANGE_BYTES", pick([3000, 10**6]))
    packing, corpus = ("concat", "best_fit", "none")[seed % 3], ("c", "talks")[seed % 2]
    mix = {"mix": {"x": "50%", "*": "50%"}, "tokens": 15_000}
    settings = {
        "corpus": corpus,
        "packing": packing,
        "length": pick([40, 100, 500]),
        "shuffle": pick([None, 0, 9]),
        "shard_size": pick([2000, 10**6]),
        "tail": pick([None, "drop"]) if packing == "concat" else None,
        "turns": pick([None, "each"]) if corpus == "talks" else None,
        "overlong": "split" if corpus == "talks" else None,
        **pick(
            [
                {},
                mix | {"max_repeats": 9},
                {"phases": [mix, {"tokens": 3000, "length": 64}], "max_repeats": 9},
            ]
        ),
    }
    kinds = {"ours": "indexed", "theirs": "bin" if packing == "none" else "npy"}
    varied.set(chunks={k: {"tokenizer": "m", "format": v, **settings} for k, v in kinds.items()})
    for name in kinds:
        varied.stage("chunk", name)
    for split in ("train", "heldout"):
        ours, theirs = (
            tokmill.open_chunks(
                varied / "data/chunks" / name, split, labels=True, positions=seed % 4 < 2
            )
            for name in kinds
        )
        np.testing.assert_equal([*ours], [*theirs])
        for index in range(len(theirs)):
            np.testing.assert_equal(*([*map(np.array, each.row(index))] for each in (ours, theirs)))
        ours, theirs = (varied.manifest(f"chunks/{name}")[split] for name in kinds)
        assert all(ours[key] == theirs[key] for key in theirs.keys() - {"shards"})


def test_the_documented_layout_gives_the_rows(varied):
    chunked(varied, format="indexed", packing="best_fit", shuffle=0)
    page = (ROOT / "docs/formats.md").read_text("utf-8").partition("### indexed")[2]
    example = re.search(r"(?s)```python\n(.*?)```", page)[1]
    exec(example.replace("data/chunks/NAME", str(varied / "data/chunks/k")), names := {"numpy": np})
    row = tokmill.open_chunks(varied / "data/chunks/k").row(7)
    assert names["ids"].tolist() == row.ids[: row.filled].tolist()


def inodes(folder):
    return {path.stat().st_ino: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "change", [{"length": 4096}, {"shuffle": 1}, {"mix": {"c": "100%"}, "tokens": "200k"}]
)
def test_a_new_length_seed_or_mix_writes_no_id_again(mill, change):
    settings = {"format": "indexed", "length": 2048, "shuffle": 0}
    mill.corpus(real_texts(), shard_size="200kB").bpe().build()
    chunked(mill, **settings)
    before = inodes(mill.folder)
    assert re.search(r"reused (\d+) of \1 shards", chunked(mill, **settings | change))
    ids = inodes(mill / "data/chunks/k/ids")
    new = sum(size for inode, size in inodes(mill.folder).items() if inode not in before)
    assert ids.keys() <= before.keys() and new < 0.05 * sum(ids.values())


def test_it_stands_alone_through_dvc_prune_and_publish(mill, tmp_path):
    mill.init().corpus(
        [{"text": text, "s": "ab"[n % 2]} for n, text in enumerate(real_texts()[:20])],
        source_field="s",
    ).bpe()
    entry = {"corpus": "c", "tokenizer": "m", "format": "indexed", "mix": {"a": "100%", "b": "0%"}}
    mill.set(chunks={"k": entry}, publish={"p": {"artifact": "chunks/k", "repo": "me/k"}})
    assert "tokens of the corpus that no row has" in mill.dvc("repro")
    expected = [*tokmill.open_chunks(mill / "data/chunks/k")]
    mill.tokmill("prune")
    mill.dvc("remote", "add", "--default", "store", tmp_path / "store")
    mill.dvc("push")
    release = shutil.copytree(mill / "data/release/p", tmp_path / "downloaded")
    mill.forget()
    shutil.rmtree(mill / ".dvc/cache")
    mill.dvc("pull", "data/chunks/k")
    for folder in (mill / "data/chunks/k", release):
        np.testing.assert_equal([*(rows := tokmill.open_chunks(folder))], expected)
        assert set(rows.row(1).segments["source"]) == {"a"}
    with pytest.raises(TokmillError, match="tracing needs data/clean/c"):
        rows.trace(0)


def test_there_can_be_more_shards_than_open_files(mill):
    mill.corpus([f"Text number {n}." for n in range(150)], shard_size=1).bpe(size=300).build()
    code = """if True:
        import resource, runpy, tokmill
        from tokmill.pipeline.params import Params
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        for name in ("indexed", "npy"):
            runpy.run_path(SCRIPT)["main"](Params.read(), name)
        ours, theirs = (tokmill.open_chunks(f"data/chunks/{name}") for name in ("indexed", "npy"))
        print(len(ours.manifest["train"]["blocks"]), len(theirs.manifest["train"]["shards"]) > 64)
        print(all((a == b).all() for a, b in zip(ours, theirs, strict=True)))
    """.replace("SCRIPT", repr(str(mill.scripts / "chunk.py")))
    entry = {"corpus": "c", "tokenizer": "m", "length": 8, "shuffle": 0, "shard_size": 1}
    mill.set(chunks={name: entry | {"format": name} for name in ("indexed", "npy")})
    assert mill.run(sys.executable, "-c", code).split() == ["150", "True", "True"]
