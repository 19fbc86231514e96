"""Real trainers' readers take our files as they are."""

import re

import numpy as np
import pytest
from helpers import ROOT, hub_repo, real_texts

import tokmill

pytestmark = pytest.mark.torch


def chunks(mill, **settings):
    mill.corpus(real_texts()[:30]).bpe().set(
        chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 64} | settings}
    ).build()
    return mill / "data/chunks/k"


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
def test_megatron_reads_ours_and_its_builder_writes_the_same_bytes(mill, tmp_path, dtype):
    import torch
    from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder

    folder = chunks(mill, packing="none", format="megatron", dtype=dtype)
    documents = [[*each.ids, 0] for each in mill.library().encode_batch(mill.texts())]
    ours = IndexedDataset(str(folder / "train-00000"))
    assert [ours[index].tolist() for index in range(len(ours))] == documents
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), dtype=getattr(np, dtype))
    for ids in documents:
        builder.add_document(torch.tensor(ids), [len(ids)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    for suffix in ("bin", "idx"):
        assert (tmp_path / f"theirs.{suffix}").read_bytes() == (
            folder / f"train-00000.{suffix}"
        ).read_bytes()


@pytest.mark.parametrize(
    ("packing", "kind"), [("concat", "npy"), ("best_fit", "parquet"), ("none", "bin")]
)
def test_a_tiny_model_takes_training_steps_from_a_data_loader(mill, packing, kind):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    rows = tokmill.open_chunks(chunks(mill, packing=packing, format=kind), labels=True)
    loader = torch.utils.data.DataLoader(
        rows, 2, shuffle=True, collate_fn=rows.collate if packing == "none" else None
    )
    model = GPT2LMHeadModel(
        GPT2Config(
            vocab_size=400,
            n_positions=3000,
            n_embd=16,
            n_layer=1,
            n_head=1,
            bos_token_id=0,
            eos_token_id=0,
        )
    ).eval()
    optimizer, batch = torch.optim.SGD(model.parameters(), 0.1), next(iter(loader))
    before = model(**batch).loss
    before.backward()
    optimizer.step()
    assert model(**batch).loss < before


def test_a_data_loader_with_workers_gives_every_row(mill):
    import torch

    folder = chunks(mill)
    loader = torch.utils.data.DataLoader(
        tokmill.open_chunks(folder), 8, num_workers=1, multiprocessing_context="spawn"
    )
    assert np.array_equal(torch.cat(list(loader)).numpy(), np.load(folder / "train-00000.npy"))
    loaded = tokmill.load(mill / "data/tokenizers/m")
    assert [
        loaded.decode(row)
        for row in loaded.batch_encode(["a", "b c d"], return_tensors="pt")["input_ids"]
    ] == ["a", "b c d"]


def with_smol(mill, records, **settings):
    mill.corpus(records).set(
        pretrained={"m": {"hub": hub_repo("smol")}},
        tokenizers={"m": {"model": "m"}},
        chunks={"k": {"corpus": "c", "tokenizer": "m", "format": "parquet"} | settings},
    ).build()
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(hub_repo("smol"), dtype="float32")


TALKS = [{"prompt": f"What is {n} and {n}?", "completion": f"It is {2 * n}."} for n in range(6)]


def test_a_packed_documents_logits_are_those_of_the_document_alone(mill):
    import torch

    model = with_smol(mill, TALKS, packing="best_fit", length=128)
    rows = tokmill.open_chunks(mill / "data/chunks/k", labels=True, positions=True)
    batch, (_, second, *_) = rows.collate([rows[0]]), rows.row(0).segments
    stretch = slice(second["column"], second["column"] + second["length"])
    with torch.no_grad():
        packed = model(**batch, use_cache=False).logits[0, stretch]
        alone = model(batch["input_ids"][:, stretch]).logits[0]
    assert torch.allclose(packed, alone, atol=1e-3)


@pytest.mark.parametrize(
    ("trainer", "records", "settings"),
    [
        ("SFTTrainer", TALKS, {"packing": "best_fit", "length": 128, "tail": "pad"}),
        ("SFTTrainer", ["Some plain text."] * 3, {"length": 1100}),
        (
            "DPOTrainer",
            [{"prompt": "2+2?", "chosen": "Four.", "rejected": f"{n}."} for n in range(4)],
            {"packing": "none"},
        ),
    ],
    ids=["chats", "padded text", "pairs"],
)
def test_the_documented_trl_recipes_take_real_steps(mill, monkeypatch, trainer, records, settings):
    import torch

    model = with_smol(mill, records, **settings)
    model.model.layers = model.model.layers[:2]  # enough to learn something, and quick
    model.config.num_hidden_layers = 2
    model.save_pretrained(mill / "model")
    page = (ROOT / "docs/fine-tuning.md").read_text("utf-8")
    (recipe,) = [each for each in re.findall(r"(?s)```python\n(.*?)```", page) if trainer in each]
    recipe = re.sub(
        r"data/(chunks|tokenizers)/\w+",
        lambda found: f"data/{found[1]}/{'k' if found[1] == 'chunks' else 'm'}",
        recipe,
    )
    monkeypatch.chdir(mill.folder)
    exec(recipe.replace(hub_repo("smol"), "model"), names := {})
    made = names["trainer"]
    assert made.state.global_step == 2 and 0 < made.state.log_history[-1]["train_loss"] < float(
        "inf"
    )
    if trainer == "SFTTrainer":
        batch = made.data_collator([made.train_dataset[0]])
        filled = tokmill.open_chunks("data/chunks/k").row(0).filled
        assert torch.all(batch["labels"][0, filled:] == -100) and batch["labels"].shape[1] > filled
