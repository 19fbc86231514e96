"""Preference pairs, as `show` prints them and as TRL trains on them."""

import re

import pytest
from helpers import EOS, ROOT

import tokmill
from tokmill.commands.show import show

PAIRS = [{"prompt": f"Say {n}", "chosen": f"{n}", "rejected": "No"} for n in range(4)]


@pytest.fixture
def pairs(mill, monkeypatch):
    mill.corpus(PAIRS).bpe(size=259, special_tokens=[EOS, "<|im_start|>", "<|im_end|>"]).set(
        tokenizers={"smol": {"model": "m", "eos_token": "<|im_end|>", "chat_template": "chatml"}},
        chunks={
            "pairs": {"corpus": "c", "tokenizer": "smol", "format": "parquet", "packing": "none"}
        },
    ).build()
    monkeypatch.chdir(mill.folder)
    return tokmill.open_chunks("data/chunks/pairs")


def test_show_labels_the_sides_of_a_pair(pairs, capsys):
    show(["chunks/pairs"], range(1), "train", False)
    assert [each.split(maxsplit=1) for each in capsys.readouterr().out.splitlines()[2:5]] == [
        ["prompt", "<|im_start|>user↵Say 0<|im_end|>↵<|im_start|>assistant↵"],
        ["chosen", "⟦0<|im_end|>↵⟧"],
        ["rejected", "⟦No<|im_end|>↵⟧"],
    ]


@pytest.mark.torch
def test_the_dpo_recipe_trains_on_our_ids_as_it_is_written(pairs):
    from transformers import LlamaConfig, LlamaForCausalLM
    from trl import DPOTrainer

    page = (ROOT / "docs/fine-tuning.md").read_text("utf-8")
    (recipe,) = [each for each in re.findall(r"(?s)```python\n(.*?)```", page) if "DPO" in each]
    config = LlamaConfig(
        vocab_size=259, hidden_size=16, intermediate_size=16, num_hidden_layers=1,
        num_attention_heads=2,
    )  # fmt: skip
    LlamaForCausalLM(config).save_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")  # found first
    exec(recipe, names := {})
    trainer = names["trainer"]
    assert type(trainer) is DPOTrainer and trainer.state.global_step == 2
    seen = [
        ids[mask == 1].tolist()
        for batch in trainer.get_train_dataloader()
        for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]
    sides = ("chosen_ids", "rejected_ids")
    assert sorted(seen) == sorted(row["prompt_ids"] + row[side] for row in pairs for side in sides)
