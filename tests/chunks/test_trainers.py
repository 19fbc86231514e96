"""Real trainers' readers take our files as they are."""

import numpy as np
import pytest
from helpers import real_texts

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
