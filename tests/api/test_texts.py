"""Texts read the same in every form that a caller can give them."""

import warnings
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pytest
from helpers import EOS, jsonl, odd_texts, real_texts
from tokenizers import Tokenizer

import tokmill

TEXTS = [*real_texts()[::2], *odd_texts(1, 100)]  # more than one batch
ROLES = {"special_tokens": [EOS], "eos_token": EOS}


@pytest.fixture(scope="module")
def tokenizer():
    return tokmill.train_bpe(TEXTS, vocab_size=800, bos_token=EOS, add_bos=True, **ROLES)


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


@pytest.mark.filterwarnings("ignore:.*a conversation")
def test_a_table_falls_back_on_its_messages_as_a_file_does(tokenizer):
    table = pa.table({"text": [""], "messages": [[{"role": "user", "content": "Hello"}]]})
    assert tokenizer.decode(tokenizer.encode_flat(table)[0]) == "Hello"


def decoded(tokenizer, texts, **keywords):
    ids, offsets = tokenizer.encode_flat(texts, **keywords)
    return [tokenizer.decode(each) for each in np.split(ids, offsets[1:-1])]


def as_file(records, folder):
    (folder / "a.jsonl").write_text(jsonl(records))
    return folder


SHAPES = pytest.mark.parametrize(
    "shape", [lambda rows, _: rows, lambda rows, _: pa.Table.from_pylist(rows), as_file]
)


@SHAPES
def test_a_record_that_where_leaves_out_keeps_its_place(tokenizer, tmp_path, shape):
    rows = [{"text": text, "n": n % 2} for n, text in enumerate("abcde")]
    assert decoded(tokenizer, shape(rows, tmp_path), where={"n": 1}) == ["", "b", "", "d", ""]


@SHAPES
def test_a_list_of_strings_in_a_record_is_one_text(tokenizer, tmp_path, shape):
    with warnings.catch_warnings(action="ignore"):
        assert decoded(tokenizer, shape([{"text": ["a", "b"]}], tmp_path)) == ["a\nb"]


@SHAPES
def test_a_conversation_is_not_flattened_without_a_word(tokenizer, tmp_path, shape):
    rows = [{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}]
    with pytest.warns(UserWarning, match="encode_chat renders one"):
        assert decoded(tokenizer, shape(rows, tmp_path), field="messages") == ["a\nb"]


def test_a_files_name_or_its_raw_lines_are_not_taken_for_text_without_a_word(tokenizer, tmp_path):
    path = as_file(["a"], tmp_path) / "a.jsonl"
    with path.open() as lines:
        for texts in ([str(path)], lines):
            with pytest.warns(UserWarning, match="give pathlib.Path"):
                tokenizer.encode_flat(texts)
