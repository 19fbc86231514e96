import json

import pytest
from helpers import EOS, hub_repo, odd_texts, real_texts
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

import tokmill
from tokmill.core.errors import TokmillError
from tokmill.encode.encoder import Encoder


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_a_public_tokenizer_keeps_its_ids_and_roles(public, name):
    original, ours = (
        AutoTokenizer.from_pretrained(hub_repo(name)),
        public(name).auto(name),
    )
    texts = [*real_texts()[::10], "Zoë’s café 水车 Привет 😀", *odd_texts(0, 500)]
    raw = Tokenizer.from_pretrained(hub_repo(name))
    assert ours(texts).input_ids == [each.ids for each in raw.encode_batch(texts)]
    if name == "t5":  # transformers reads its scores more exactly, and so breaks a tie otherwise
        texts = [text for text in texts if "----" not in text]
    assert ours(texts).input_ids == original(texts).input_ids
    assert ours("a", "b") == original("a", "b")
    for role in ("bos", "eos", "pad", "unk", "mask", "cls", "sep"):
        assert getattr(ours, f"{role}_token_id") == getattr(original, f"{role}_token_id")
    assert set(ours.all_special_ids) == set(original.all_special_ids)
    encoder = Encoder(public(name).model(f"tokenizers/{name}"))
    assert not encoder.why_slow
    assert encoder.encode_texts(texts) == original(texts, add_special_tokens=False).input_ids
    assert len(public(name).manifest(f"models/{name}")["sources"][0]["commit"]) == 40


@pytest.mark.parametrize(
    ("name", "spelled"), [("gpt2", EOS), ("bert", "[SEP] [PAD]"), ("t5", "</s> <pad> <extra_id_0>")]
)
def test_chunks_with_a_public_tokenizer_keep_spelled_specials_as_text(mill, public, name, spelled):
    chunks = {
        "corpus": "c",
        "tokenizer": "t",
        "packing": "none",
        "format": "parquet",
        "separator": "none",
    }
    mill.corpus([f"one {spelled} two", "three"]).set(
        pretrained={"p": {"path": str(public(name) / "data/models" / name)}},
        tokenizers={"t": {"model": "p"}},
        chunks={"k": chunks},
    ).build()
    rows, auto = tokmill.open_chunks(mill / "data/chunks/k"), public(name).auto(name)
    assert not set(rows[0].tolist()) & (
        set(auto.all_special_ids) - {auto.unk_token_id} | {auto.eos_token_id}
    )
    assert rows[1].tolist() == auto.encode("three", add_special_tokens=False)


def test_a_folder_keeps_its_chat_template_and_loses_saved_truncation(mill):
    mill.corpus(real_texts()[:5]).bpe().build()
    saved = mill.library()
    saved.enable_truncation(4)
    saved.enable_padding(length=9)
    mill.write("theirs/tokenizer.json", saved.to_str())
    template = [{"name": "default", "template": "{{ messages[0].content }}!"}]
    mill.write(
        "theirs/tokenizer_config.json",
        json.dumps({"eos_token": {"content": EOS}, "chat_template": template}),
    )
    mill.set(pretrained={"p": {"path": "theirs"}}, tokenizers={"p": {"model": "p"}}).build()
    assert (
        mill.library("p").encode(real_texts()[0]).ids == mill.library().encode(real_texts()[0]).ids
    )
    assert (
        mill.auto("p").apply_chat_template([{"role": "user", "content": "hi"}], tokenize=False)
        == "hi!"
    )
    assert mill.auto("p").eos_token == EOS
    assert (mill / "theirs/tokenizer.json").stat().st_nlink == 1


@pytest.mark.parametrize(
    ("content", "message"), [(None, "has no tokenizer.json"), ("{", "cannot load")]
)
def test_a_folder_without_a_usable_tokenizer_is_named(mill, content, message):
    mill.write("theirs/tokenizer.json" if content else "theirs/notes.txt", content or "a")
    with pytest.raises(TokmillError, match=f"pretrained.p: .*{message}"):
        mill.set(pretrained={"p": {"path": "theirs"}}).build()


def test_a_hub_tokenizer_stays_at_its_pinned_commit(mill, hub):
    mill.corpus(real_texts()[:5]).bpe("old", 300).bpe("new", 320).build()
    files = [
        {"tokenizer.json": (mill / f"data/models/{name}/tokenizer.json").read_bytes()}
        for name in ("old", "new")
    ]
    repo = hub.create("model", "org/tok", files[0], private=True)
    mill.set(pretrained={"p": {"hub": "org/tok"}}).script("pin")
    repo.commit(files[1])
    mill.script("pin")
    assert "300 tokens" in mill.script("fetch_pretrained", "p")
    mill.tokmill("update-pins")
    assert "320 tokens" in mill.script("fetch_pretrained", "p")


def test_cutting_a_bpe_with_a_prefix_loses_only_the_last_merge(mill):
    made = Tokenizer(models.BPE(continuing_subword_prefix="##"))
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(
        vocab_size=400, continuing_subword_prefix="##", show_progress=False
    )
    made.train_from_iterator(real_texts()[:20], trainer)
    made.save(str(mill / "t.json"))
    mill.set(
        pretrained={"p": {"path": "t.json"}}, tokenizers={"p": {"model": "p", "vocab_size": 399}}
    )
    mill.build()
    assert (
        mill.spec("tokenizers/p")["model"]["merges"]
        == mill.spec("models/p")["model"]["merges"][:-1]
        != []
    )


def test_the_list_of_files_that_pin_was_given_is_not_asked_for_again(mill, hub, tmp_path):
    mill.corpus(real_texts()[:5]).bpe(size=300).build()
    hub.create(
        "model", "org/tok", {"tokenizer.json": (mill / "data/models/m/tokenizer.json").read_bytes()}
    )
    mill.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    mill.set(pretrained={"p": {"hub": "org/tok"}}).script("pin")
    assert "300 tokens" in mill.script("fetch_pretrained", "p")
    assert [each for each in hub.log if "/api/models" in each] == [
        "GET /api/models/org/tok/revision/main"
    ]
