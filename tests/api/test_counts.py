"""Counts stand in for their texts, wherever they were made."""

from collections import Counter

import pytest
from helpers import odd_texts, real_texts, saved_files
from tokenizers import pre_tokenizers

import tokmill

TEXTS = [*real_texts()[::2], *odd_texts(1, 100)]  # more than one batch


@pytest.mark.parametrize(
    ("train", "words"),
    [
        (tokmill.train_bpe, {"split": "gpt2"}),
        (tokmill.train_bpe, {"split": "o200k", "normalize": "nfkc"}),
        (tokmill.train_unigram, {"split": "sentencepiece"}),
        (tokmill.train_wordpiece, {"split": "bert", "normalize": "lowercase"}),
    ],
)
def test_every_trainer_takes_counts(tmp_path, train, words):
    texts = TEXTS[:30]
    whole = tokmill.count_words(texts, **words)
    added = sum(tokmill.count_words(each, **words) for each in (texts[9:], texts[:9]))
    whole.save(tmp_path / "counts")
    expected = saved_files(train(texts, 600, **words), tmp_path / "t")
    foreign = tokmill.Counts.from_dict(whole.to_dict(), **words)
    for counts in (whole, added, tokmill.Counts.load(tmp_path / "counts"), foreign):
        assert counts == whole and counts.split == words["split"]
        assert saved_files(train(counts, 600), tmp_path / "t") == expected


def test_counts_are_the_librarys_words_and_the_pipelines_files(mill, tmp_path, monkeypatch):
    mill.corpus(TEXTS).bpe().build()
    monkeypatch.setenv("TOKMILL_WORKERS", "3")
    (counts := tokmill.count_words(TEXTS, split="gpt2")).save(tmp_path / "counts")
    cut = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
    assert counts.to_dict() == Counter(text[a:b] for text in TEXTS for _, (a, b) in cut(text))
    assert tokmill.Counts.load(mill / "data/counts/m") == counts
    name = "words-00000.parquet"
    assert (tmp_path / "counts" / name).read_bytes() == (mill / "data/counts/m" / name).read_bytes()


def test_counts_by_another_split_are_refused():
    gpt2, o200k = (tokmill.count_words(["a b"], split=each) for each in ("gpt2", "o200k"))
    with pytest.raises(tokmill.TokmillError, match="by the split gpt2, and those by o200k"):
        gpt2 + o200k
    with pytest.raises(tokmill.TokmillError, match="split: the counts were made otherwise"):
        tokmill.train_bpe(gpt2, 300, split="o200k")
    with pytest.raises(tokmill.TokmillError, match="sample: the words are counted already"):
        tokmill.train_bpe(gpt2, 300, sample="50%")


def test_a_key_that_is_no_word_is_cut_and_a_bad_count_is_refused():
    with pytest.warns(UserWarning, match="such as 'the mill'"):
        counts = tokmill.Counts.from_dict({"the mill": 2, " mill": 1, "x": 0}, split="gpt2")
    assert counts.to_dict() == {" mill": 3, "the": 2}
    for count in (-1, 1.5, "3"):
        with pytest.raises(tokmill.TokmillError, match="the count of 'a'"):
            tokmill.Counts.from_dict({"a": count}, split="gpt2")


def test_saving_replaces_counts_and_nothing_else(tmp_path):
    for text in ("a", "b"):
        tokmill.count_words([text]).save(tmp_path / "counts")
    (tmp_path / "counts/notes.txt").write_text("mine")
    for folder in (tmp_path, tmp_path / "counts"):
        with pytest.raises(tokmill.TokmillError, match="name a new folder"):
            tokmill.count_words(["c"]).save(folder)
    assert tokmill.Counts.load(tmp_path / "counts").to_dict() == {"b": 1}
