"""Preference pairs, as `show` prints them and as TRL trains on them."""

import json
import re

import pytest
import yaml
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
def test_the_trl_recipes_run_as_written_with_the_params_of_their_page(mill, monkeypatch):
    from transformers import AutoConfig, LlamaConfig, LlamaForCausalLM
    from trl import DPOTrainer

    def blocks(language):
        page = (ROOT / "docs/fine-tuning.md").read_text("utf-8")
        return re.findall(rf"(?s)```{language}\n(.*?)```", page)

    params = yaml.safe_load(blocks("yaml")[0])
    base = params["pretrained"]["smol"].pop("hub")  # a folder of that name is found first
    params["pretrained"]["smol"]["path"] = base
    specials = [EOS, "<|im_start|>", "<|im_end|>"]
    tokmill.train_bpe(
        ["a"], 259, special_tokens=specials, eos_token="<|im_end|>", chat_template="chatml"
    ).save(mill / base)
    config = LlamaConfig(
        vocab_size=259, hidden_size=16, intermediate_size=16, num_hidden_layers=1,
        num_attention_heads=2,
    )  # fmt: skip
    LlamaForCausalLM(config).save_pretrained(mill / base)
    mill.write("pairs.jsonl", "\n".join(map(json.dumps, PAIRS)))  # whose sides differ in length
    mill.write("chats.jsonl", json.dumps({"prompt": "Hi", "completion": "Hello"}))
    mill.write("tickets.csv", "rules,question,answer\nBe brief,Why?,Because\n")
    mill.set(**params).build()
    (command,) = blocks("sh")
    mill.tokmill(*command.split()[1:])
    monkeypatch.chdir(mill.folder)
    for name in ("SFTTrainer", "DPOTrainer"):
        (recipe,) = [each for each in blocks("python") if name in each]
        exec(recipe, names := {})
        trainer = names["trainer"]
        assert trainer.state.global_step == 2
    assert type(trainer) is DPOTrainer
    trainer.save_model("trained")
    assert AutoConfig.from_pretrained("trained").tokmill["tokens"] == 260
    tokmill.load("trained").export("transformers", "again", weights="trained")

    pairs = tokmill.open_chunks("data/chunks/pairs")
    seen = [
        ids[mask == 1].tolist()
        for batch in trainer.get_train_dataloader()
        for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]
    sides = ("chosen_ids", "rejected_ids")
    assert sorted(seen) == sorted(row["prompt_ids"] + row[side] for row in pairs for side in sides)
