"""A Tokenizer agrees with transformers, with the pipeline, and with its own files."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import EOS, hub_repo, odd_texts, real_texts, saved_files
from tokenizers import Tokenizer

import tokmill

TEXTS = [*real_texts()[::2], *odd_texts(1, 100)]  # more than one batch
ROLES = {"special_tokens": [EOS], "eos_token": EOS}


@pytest.fixture(scope="module")
def tokenizer():
    return tokmill.train_bpe(TEXTS, vocab_size=800, bos_token=EOS, add_bos=True, **ROLES)


def test_encode_is_autotokenizers_and_encode_flat_keeps_special_tokens_as_text(tokenizer, tmp_path):
    from transformers import AutoTokenizer

    tokenizer.save(tmp_path)
    text = f"one{EOS}two"
    for each in (tokenizer, tokmill.load(tmp_path), pickle.loads(pickle.dumps(tokenizer))):
        assert each.encode(text) == AutoTokenizer.from_pretrained(tmp_path).encode(text)
        assert each.encode(text).count(each.eos_token_id) == 2
        ids, _ = each.encode_flat([text])
        assert each.eos_token_id not in ids and each.decode(ids) == text
    assert [each.tolist() for each in tokenizer.encode_flat([])] == [[], [0]]


def test_saving_over_another_tokenizer_leaves_none_of_its_files(tokenizer, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    tokmill.train_wordpiece(TEXTS[:9], vocab_size=300).save(tmp_path)
    assert {"vocab.txt", "notes.txt"} & saved_files(tokenizer, tmp_path).keys() == {"notes.txt"}


@pytest.mark.parametrize("name", ["gpt2", "bert"])
def test_a_public_folder_keeps_its_roles_through_load_and_save(tmp_path, name):
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(repo := hub_repo(name))
    files = [hf_hub_download(repo, name) for name in ("tokenizer.json", "tokenizer_config.json")]
    ours = tokmill.load(Path(files[0]).parent)
    assert ours.encode(TEXTS[0][:500]) == theirs.encode(TEXTS[0][:500])
    assert ours.eos_token_id == theirs.eos_token_id and ours.pad_token_id is not None
    ours.save(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).special_tokens_map == theirs.special_tokens_map


def test_attributes_that_are_set_survive_pickling_and_saving(tmp_path):
    made = tokmill.train_bpe(TEXTS[:9], vocab_size=300, special_tokens=[EOS, "<pad>"])
    made.pad_token_id, made.model_max_length = 1, 4
    (tmp_path / "vocab.txt").write_text("mine")
    with pytest.warns(UserWarning, match="vocab.txt was there before"):
        made.save(tmp_path)
    assert (tmp_path / "vocab.txt").read_text() == "mine"
    for each in (pickle.loads(pickle.dumps(made)), tokmill.load(tmp_path)):
        assert each.batch_encode(["", TEXTS[0]])["input_ids"][0] == [1] * 4


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_a_hub_name_loads_with_the_lookups_of_transformers(name):
    from transformers import AutoTokenizer

    ours, theirs = tokmill.load(repo := hub_repo(name)), AutoTokenizer.from_pretrained(repo)
    assert isinstance(ours, tokmill.Tokenizer) and len(ours) == len(theirs)
    assert ours.get_vocab() == theirs.get_vocab()
    assert ours.id_to_token(np.int32(700)) == (token := theirs.convert_ids_to_tokens(700))
    assert ours.token_to_id(token) == 700
    assert ours.token_to_id("no such token") is ours.id_to_token(len(ours)) is None
    assert not ours.token_bytes()[theirs.all_special_ids].any()


def test_a_hub_name_still_loads_when_the_hub_is_gone(mill, hub, tokenizer, tmp_path):
    hub.create("model", "org/name", saved_files(tokenizer, tmp_path / "t"))
    mill.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    code = "import sys, tokmill; print(tokmill.load(sys.argv[1]))"
    assert mill.run(sys.executable, "-c", code, "org/name") == "<BPE tokenizer with 800 tokens>\n"
    assert "org/other is no folder" in mill.run(sys.executable, "-c", code, "org/other", ok=False)
    said = mill.run(sys.executable, "-c", code, "org/name", HF_HUB_OFFLINE=1)
    assert "taken as it was" in said and "800 tokens" in said


@pytest.mark.parametrize(
    "train",
    [
        lambda: tokmill.train_bpe(TEXTS, 900, **ROLES),
        lambda: tokmill.train_bpe(TEXTS[:40], 900, alphabet="characters", **ROLES),
        lambda: tokmill.train_unigram(TEXTS[:40], 900),
    ],
)
def test_token_bytes_add_up_to_the_text(train):
    made, texts = train(), ["Жёрнов 😀 turns", *TEXTS[:9]]
    lengths = made.token_bytes()
    marked = made.token_to_id("▁") is not None  # such a model puts a space before the text
    assert len(lengths) == len(made)
    assert [lengths[made.encode(each)].sum() - marked for each in texts] == [
        len(each.encode()) for each in texts
    ]


@pytest.mark.parametrize("turns", ["all", "last"])
@pytest.mark.filterwarnings("ignore:.*spells a special token")
def test_encode_chat_gives_the_rows_of_chunk(mill, turns):
    said = [("system", "Be brief."), ("user", f"Say {EOS}"), ("assistant", "No."), ("user", "Why?")]
    messages = [{"role": role, "content": text} for role, text in [*said, ("assistant", "So.")]]
    mill.corpus([{"messages": messages}], "chat", field="messages").corpus(TEXTS[:9])
    mill.bpe(special_tokens=[EOS, "<|im_start|>", "<|im_end|>"])
    roles = {"eos_token": "<|im_end|>", "chat_template": "chatml"}
    entry = {
        "corpus": "chat",
        "tokenizer": "m",
        "length": 512,
        "packing": "none",
        "format": "parquet",
        "turns": turns,
    }
    mill.set(tokenizers={"m": {"model": "m", **roles}}, chunks={"k": entry}).build()
    row = tokmill.open_chunks(mill / "data/chunks/k", labels=True)[0]
    ids, learned = tokmill.load(mill / "data/tokenizers/m").encode_chat(messages, turns=turns)
    assert ids == row["input_ids"].tolist() and 0 not in ids
    assert learned == (row["labels"] != -100).tolist() and any(learned)


def test_encode_chat_says_what_it_lacks(tokenizer):
    with pytest.raises(tokmill.TokmillError, match='give chat_template="chatml"'):
        tokenizer.encode_chat([{"role": "user", "content": "Hello"}])


@pytest.mark.parametrize("kind", ["tiktoken", "gguf"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_export_writes_the_commands_file(mill, tmp_path, kind):
    mill.corpus(TEXTS[:9]).bpe().build()
    mill.tokmill("export", kind, "tokenizers/m", f"theirs.{kind}")
    path = tokmill.load(mill / "data/tokenizers/m").export(kind, tmp_path / f"ours.{kind}")
    assert path.read_bytes() == (mill / f"theirs.{kind}").read_bytes()


def test_a_refused_export_writes_nothing(tokenizer, tmp_path):
    with pytest.raises(tokmill.TokmillError, match="no sentencepiece file is written"):
        tokenizer.export("sentencepiece", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bos", [1, None])
def test_a_new_bos_changes_the_whole_folder(tmp_path, bos):
    from transformers import AutoTokenizer

    made = tokmill.train_bpe(
        TEXTS[:9], 300, special_tokens=[EOS, "<s>"], bos_token=EOS, add_bos=True
    )
    plain = made.encode("mill")[1:]
    made.bos_token_id = bos
    made.save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    assert theirs.bos_token_id == tokmill.load(tmp_path).bos_token_id == bos
    library = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    expected = [bos] * bool(bos) + plain
    assert made.encode("mill") == theirs.encode("mill") == library.encode("mill").ids == expected


@pytest.mark.parametrize("max_length", [None, 5, 40])
@pytest.mark.parametrize("padding", [True, "max_length"])
def test_batches_are_cut_and_padded_as_by_transformers(tmp_path, padding, max_length):
    from transformers import AutoTokenizer

    (made := tokmill.train_wordpiece(TEXTS[:9], 300, model_max_length=30)).save(tmp_path)
    options = {"padding": padding, "truncation": True, "max_length": max_length}
    for texts in (["", "the class"], ["the class", TEXTS[0]]):
        theirs = AutoTokenizer.from_pretrained(tmp_path)(
            texts, return_token_type_ids=False, **options
        )
        assert made.batch_encode(texts, **options) == dict(theirs)


def test_a_child_that_is_forked_during_batch_encode_can_encode(mill, tokenizer):
    tokenizer.save(mill / "t")
    code = """if True:
        import os, signal, threading, time, tokmill
        made = tokmill.load("t")
        def work():
            while True:
                made.batch_encode(["The mill turns. " * 2000] * 8, max_length=9)
        threading.Thread(target=work, daemon=True).start()
        for _ in range(10):
            time.sleep(0.02)
            if not (child := os.fork()):
                signal.alarm(30)
                os._exit(len(made.batch_encode(["mill"], max_length=2)["input_ids"][0]))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        os._exit(0)
    """
    assert mill.run(sys.executable, "-c", code).split() == ["2"] * 10


def test_using_a_tokenizer_keeps_the_fingerprint_that_datasets_caches_by():
    from datasets.fingerprint import Hasher

    made = tokmill.train_bpe(TEXTS[:9], 300, **ROLES)
    before = Hasher.hash(made)
    made.batch_encode(TEXTS[:2], max_length=5), made.encode_flat(TEXTS[:2]), made.id_to_token(7)
    assert Hasher.hash(made) == Hasher.hash(tokmill.train_bpe(TEXTS[:9], 300, **ROLES)) == before
    made.model_max_length = 5
    assert Hasher.hash(made) != before


def test_load_gives_a_tokenizer_the_template_that_the_advice_names(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    tags, said = (
        ["<|im_start|>", "<|im_end|>"],
        [{"role": "me", "content": "a"}, {"role": "assistant", "content": "b"}],
    )
    with pytest.raises(tokmill.TokmillError, match="list it under add_special_tokens"):
        tokmill.load(tmp_path, chat_template="chatml")
    made = tokmill.load(
        tmp_path, chat_template="chatml", add_special_tokens=tags, eos_token=tags[1]
    )
    assert made.decode(made.encode_chat(said, roles={"me": "user"})[0]) == "user\na\nassistant\nb\n"


def test_what_has_no_effect_or_is_lost_is_a_warning():
    tags = {"special_tokens": ["<|im_start|>", "<|im_end|>"], "eos_token": "<|im_end|>"}
    made = tokmill.train_bpe(TEXTS[:9], 200, alphabet="seen", chat_template="chatml", **tags)
    with pytest.warns(UserWarning, match="2 bytes are lost"):
        made.encode_chat(
            [{"role": "user", "content": "\x04"}, {"role": "assistant", "content": "a\x04"}]
        )
    with pytest.warns(UserWarning, match="ids from 200 on are left out"):
        made.decode([7, 999])
    with pytest.warns(UserWarning, match="setting pad_token has no effect"):
        made.pad_token = "<|im_end|>"
