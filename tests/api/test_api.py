"""The Python API needs no project, and gives the pipeline's bytes."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pytest
from helpers import EOS, hub_repo, jsonl, odd_texts, real_texts
from tokenizers import Tokenizer

import tokmill

TEXTS = [*real_texts()[::2], *odd_texts(1, 100)]  # more than one batch
ROLES = {"special_tokens": [EOS], "eos_token": EOS}


@pytest.fixture(scope="module")
def tokenizer():
    return tokmill.train_bpe(TEXTS, vocab_size=800, bos_token=EOS, add_bos=True, **ROLES)


def saved(tokenizer, folder):
    tokenizer.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def built(mill, name="m"):
    paths = (mill / "data/tokenizers" / name).iterdir()
    of_projects = ("manifest.json", "training.sketch")
    return {path.name: path.read_bytes() for path in paths if path.name not in of_projects}


@pytest.mark.parametrize(
    "words",
    [
        {"split": "o200k"},
        {"split": {"regex": r"\w+(?<!e)"}, "normalize": ["nfkc"], "min_count": 2},
        {"split": "gpt2", "sample": "200KB"},
    ],
)
def test_bpe_gives_the_pipelines_files(mill, tmp_path, monkeypatch, words):
    mill.corpus(TEXTS).bpe(size=700, words=words, max_token_bytes=6).build()
    monkeypatch.setenv("TOKMILL_WORKERS", "3")
    ours = tokmill.train_bpe(iter(TEXTS), vocab_size=700, max_token_bytes=6, **words, **ROLES)
    assert saved(ours, tmp_path / "out") == built(mill)
    assert saved(tokmill.load(tmp_path / "out"), tmp_path / "again") == built(mill)


def test_wordpiece_gives_the_pipelines_files(mill, tmp_path):
    model = {"words": {"corpus": "c", "normalize": "lowercase"}, "vocab_size": 900}
    mill.corpus(TEXTS).set(wordpiece={"m": model}, tokenizers={"m": {"model": "m"}}).build()
    ours = tokmill.train_wordpiece(TEXTS, vocab_size=900, normalize=("lowercase",))
    assert saved(ours, tmp_path / "out") == built(mill)


def _dataset(texts, folder):
    import datasets

    rows = datasets.Dataset.from_dict({"n": range(len(texts)), "text": texts[::-1]})
    return rows.select(range(len(texts))[::-1])


def _files(texts, folder):
    (folder / "a.jsonl").write_text(jsonl(texts[:9]), "utf-8")
    (folder / "b.jsonl").write_text(jsonl(texts[9:]), "utf-8")
    return folder / "*.jsonl"


@pytest.mark.parametrize(
    "shape",
    [
        lambda texts, _: (text or None for text in texts),
        lambda texts, _: np.array(texts, object),
        lambda texts, _: ({"text": text} for text in texts),
        lambda texts, _: pa.array(["cut off", *(text or None for text in texts)])[1:],
        lambda texts, _: pa.chunked_array([texts[:9], [], texts[9:]], pa.large_string()),
        lambda texts, _: pa.array(texts).dictionary_encode(),
        lambda texts, _: pa.table({"id": range(len(texts)), "Text": texts}),
        lambda texts, _: pandas.Series([text or None for text in texts], dtype="string"),
        lambda texts, _: (texts[at : at + 7] for at in range(0, len(texts), 7)),
        _dataset,
        lambda texts, folder: _dataset(texts, folder).iter(batch_size=7),
        lambda texts, folder: _dataset([text[::-1] for text in texts], folder).with_transform(
            lambda batch: {"text": [text[::-1] for text in batch["text"]]}
        ),
        _files,
        lambda texts, folder: sorted(_files(texts, folder).parent.glob("*.jsonl")),
    ],
)
def test_every_kind_of_texts_gives_the_librarys_ids(tokenizer, tmp_path, shape):
    ids, offsets = tokenizer.encode_flat(shape(TEXTS, tmp_path))
    tokenizer.save(tmp_path / "t")
    judge = Tokenizer.from_file(str(tmp_path / "t/tokenizer.json"))
    expected = [each.ids for each in judge.encode_batch(TEXTS, add_special_tokens=False)]
    assert [each.tolist() for each in np.split(ids, offsets[1:-1])] == expected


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
    assert {"vocab.txt", "notes.txt"} & saved(tokenizer, tmp_path).keys() == {"notes.txt"}


def test_it_imports_no_dvc_prints_nothing_and_writes_only_what_is_saved(mill):
    mill.write("in/a.jsonl", jsonl({"body": text} for text in TEXTS[:9]))
    code = """if True:
        import pathlib, sys, tokmill
        made = tokmill.train_bpe(pathlib.Path("in"), vocab_size=300, field="body")
        made.encode_flat(["some text"])
        made.save("out")
        assert not {"dvc", "datasets", "tokmill.pipeline"} & sys.modules.keys()
    """
    assert mill.run(sys.executable, "-c", code) == ""
    assert sorted(path.name for path in mill.folder.iterdir()) == ["in", "out"]


def _not_utf8():
    offsets = pa.py_buffer(np.array([0, 5], np.int32))
    return pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(b"abc \xe4")])


@pytest.mark.parametrize(
    ("texts", "error", "told"),
    [
        ("one string", TypeError, "pathlib.Path"),
        ({"train": ["a"]}, TypeError, r"texts\['train'\]"),
        (["a", b"abc \xe4"], TypeError, r"texts\[1\] is of type bytes"),
        ([{"body": "a"}], tokmill.TokmillError, r"texts\[0\]: there is no text, only body"),
        (_not_utf8(), tokmill.TokmillError, "not valid UTF-8"),
        (pa.array([b"abc \xe4"]), tokmill.TokmillError, r"texts\[0\]: not valid UTF-8"),
        (Path("nowhere/*.txt"), tokmill.TokmillError, "matches no file"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_is_not_text_is_refused_before_it_reaches_a_kernel(tokenizer, texts, error, told):
    for call in (tokenizer.encode_flat, lambda given: tokmill.train_bpe(given, vocab_size=300)):
        with pytest.raises(error, match=told):
            call(texts)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"spilt": "gpt2"}, "spilt: unknown setting; did you mean split"),
        ({"split": "gtp2"}, "did you mean gpt2"),
        ({"eos_token": EOS}, "eos_token: the model has no special token"),
        ({"documents": "line"}, "documents: this is for files"),
        ({"min_count": 99}, "no words are left to count; check min_count"),
    ],
)
def test_a_wrong_keyword_is_named(settings, told):
    with pytest.raises(tokmill.TokmillError, match=told):
        tokmill.train_bpe(["a b"], vocab_size=300, **settings)


def test_whatever_is_lost_or_mended_is_a_warning(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "ab \\ud83d"}\n{broken\n')
    with pytest.raises(tokmill.TokmillError, match=r"a\.jsonl:2: not valid JSON"):
        tokmill.train_bpe(tmp_path, vocab_size=300)
    with pytest.warns(UserWarning) as caught:
        lossy = tokmill.train_bpe(tmp_path, vocab_size=300, on_error="skip", alphabet="seen")
        lossy.encode_flat(["xyz"])
    said = "\n".join(str(each.message) for each in caught)
    assert {each.filename for each in caught} == {__file__} and "a.jsonl:2" in said
    for part in ("U+FFFD", "counted as empty", "of 300 tokens", "3 bytes are lost"):
        assert part in said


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


def test_a_table_falls_back_on_its_messages_as_a_file_does(tokenizer):
    table = pa.table({"text": [""], "messages": [[{"role": "user", "content": "Hello"}]]})
    assert tokenizer.decode(tokenizer.encode_flat(table)[0]) == "Hello"
