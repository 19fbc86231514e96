"""Hub datasets, through the real clients and a loopback server."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl

CARD = b"""---
configs:
- config_name: small
  data_files: [{split: train, path: small/train-*}, {split: test, path: small/test-*}]
- config_name: large
  data_files: [{split: train, path: large/*}]
---
"""


def parquet(texts):
    out = io.BytesIO()
    pq.write_table(pa.table({"bytecode": texts}), out)
    return out.getvalue()


def source(mill, **settings):
    mill.set(corpora={"c": {"sources": [{"hub": "org/data", **settings}], "clean": RAW}})


def fetch(mill):
    mill.script("fetch", "c")
    mill.stage("clean", "c")
    return mill.texts()


@pytest.mark.parametrize(("take", "rows"), [("30%", 15), (12, 12)])
def test_take_downloads_only_the_files_that_it_needs_of_a_private_set(mill, hub, take, rows):
    files = {
        f"data/train-{n:05d}-of-00005.parquet": parquet([f"{n}-{m}" for m in range(10)])
        for n in range(5)
    }
    hub.create("dataset", "org/data", files, private=True)
    hub.page = 2
    source(mill, field="bytecode", take=take)
    assert fetch(mill) == [f"{n}-{m}" for n in range(2) for m in range(10)][:rows]
    whole = {
        line.rpartition("/")[2]
        for line in hub.log
        if line.startswith("GET") and line.endswith(".parquet")
    }
    assert whole == {"train-00000-of-00005.parquet", "train-00001-of-00005.parquet"}
    assert "hf auth login" in mill.script("fetch", "c", ok=False, HF_TOKEN="")


def test_config_and_split_are_chosen_through_a_busy_hub(mill, hub):
    names = ("small/train-0.jsonl", "small/test-0.jsonl", "large/0.jsonl")
    hub.create(
        "dataset",
        "org/data",
        {"README.md": CARD} | {name: jsonl([name]).encode() for name in names},
    )
    hub.fail("/tree/", 429)
    hub.fail(r"GET /api/datasets/org/data/revision", 503)
    hub.fail(r"GET .*test-0\.jsonl", 503)
    source(mill, config="small", split="test")
    assert fetch(mill) == ["small/test-0.jsonl"]
    assert not any(each["times"] for each in hub.faults)
    source(mill, config="smal")
    assert "did you mean small?" in mill.script("pin", ok=False)


def test_a_branch_stays_pinned_until_asked_and_old_rows_never_stand_in_for_new(mill, hub):
    repo = hub.create("dataset", "org/data", {"train.jsonl": jsonl(["old"]).encode()})
    source(mill)
    mill.script("pin")
    new = repo.commit({"train.jsonl": jsonl(["new"]).encode()})
    mill.script("pin")
    assert fetch(mill) == ["old"]
    mill.tokmill("update-pins")
    assert json.loads((mill / "data/pins.json").read_bytes())["hub"] == {
        "datasets/org/data@main": new
    }

    mill.hurry()
    hub.fail("", "drop", times=10**6)
    assert "valid" in mill.script("pin")  # needs no network
    said = mill.script("fetch", "c", ok=False)
    assert "cannot be reached" in said and "Traceback" not in said
    hub.faults.clear()
    assert fetch(mill) == ["new"]
    assert mill.manifest("clean/c")["sources"][0]["commit"] == new
