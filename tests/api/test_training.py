"""Training from Python needs no project, and gives the pipeline's bytes."""

import inspect
import pickle
import re
import sys

import pytest
from helpers import EOS, django_texts, jsonl, odd_texts, real_texts, saved_files

import tokmill
from tokmill.count.settings import Counting, Words
from tokmill.fetch.readers.settings import Reading
from tokmill.models.assemble import Assembly
from tokmill.train.merge.extend import Extension
from tokmill.train.merge.wordpiece import WordPieceTraining
from tokmill.train.settings import BpeTraining, UnigramTraining
from tokmill.train.trim.choose import Trimming

TEXTS = [*real_texts()[::2], *odd_texts(1, 100)]  # more than one batch
ROLES = {"special_tokens": [EOS], "eos_token": EOS}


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
    assert saved_files(ours, tmp_path / "out") == mill.tokenizer_files()
    assert saved_files(tokmill.load(tmp_path / "out"), tmp_path / "again") == mill.tokenizer_files()


def test_wordpiece_gives_the_pipelines_files(mill, tmp_path):
    model = {"words": {"corpus": "c", "normalize": "lowercase"}, "vocab_size": 900}
    mill.corpus(TEXTS).set(wordpiece={"m": model}, tokenizers={"m": {"model": "m"}}).build()
    ours = tokmill.train_wordpiece(TEXTS, vocab_size=900, normalize=("lowercase",))
    assert saved_files(ours, tmp_path / "out") == mill.tokenizer_files()


def test_unigram_gives_the_pipelines_files_and_takes_cls_and_sep(mill, tmp_path):
    own = {"vocab_size": 600, "special_tokens": ["<unk>", "<cls>", "<sep>"]}
    roles = {"cls_token": "<cls>", "sep_token": "<sep>"}
    mill.corpus(TEXTS[:40]).set(unigram={"m": {"words": {"corpus": "c"}, **own}})
    mill.set(tokenizers={"m": {"model": "m", **roles}}).build()
    ours = tokmill.train_unigram(TEXTS[:40], **own, **roles)
    assert saved_files(ours, tmp_path / "out") == mill.tokenizer_files()
    ids = mill.auto().encode("The mill")
    assert (ids[0], ids[-1]) == (1, 2) and ids == ours.encode("The mill")


@pytest.mark.parametrize(
    ("section", "words", "settings"),
    [
        ("extend", {"scripts": ["Cyrillic"]}, {"vocab_size": 700}),
        ("extend", {"split": "superword"}, {"vocab_size": 600, "keep": 500, "max_words": 3}),
        ("trim", {}, {"vocab_size": 400}),
        ("trim", {}, {"vocab_size": 400, "objective": "fewest_tokens"}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_extend_and_trim_give_the_pipelines_files(mill, tmp_path, section, words, settings):
    texts = [*TEXTS[:20], *django_texts("ru")[:300]]
    mill.corpus(TEXTS[20:60]).corpus(texts, "more").bpe(size=600)
    entry = {"base": "m", "words": {"corpus": "more", **words}, **settings}
    mill.set(**{section: {"x": entry}}, tokenizers={"x": {"model": "x", "eos_token": EOS}}).build()
    base, derive = mill / "data/tokenizers/m", getattr(tokmill, section)
    ours = derive(base, texts, **words, **settings)
    assert saved_files(ours, tmp_path / "a") == mill.tokenizer_files("x")
    assert saved_files(pickle.loads(pickle.dumps(ours)), tmp_path / "b") == mill.tokenizer_files(
        "x"
    )
    counts = tokmill.count_words(texts, **{"split": tokmill.load(base)} | words)
    again = derive(tokmill.load(base), counts, **words, **settings)
    assert saved_files(again, tmp_path / "c") == mill.tokenizer_files("x")


def test_extending_leaves_its_base_as_it_was_and_tells_of_harm():
    base = tokmill.train_bpe(TEXTS[:9], 600)
    before = pickle.dumps(base)
    with pytest.warns(UserWarning, match="with no Cyrillic change their ids"):
        tokmill.extend(base, [*TEXTS[:9], *django_texts("ru")], 600, keep=400, scripts="Cyrillic")
    with pytest.raises(tokmill.TokmillError, match=r"^vocab_size: "):
        tokmill.trim(base, TEXTS, 700)
    assert pickle.dumps(base) == before


def test_it_imports_no_dvc_prints_nothing_and_writes_only_what_is_saved_files(mill):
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


@pytest.mark.parametrize(
    ("function", "kinds"),
    [
        (tokmill.train_bpe, [BpeTraining, Counting, Assembly]),
        (tokmill.train_unigram, [UnigramTraining, Counting, Assembly]),
        (tokmill.train_wordpiece, [WordPieceTraining, Counting, Assembly]),
        (tokmill.extend, [Extension, Words, Assembly]),
        (tokmill.trim, [Trimming, Words, Assembly]),
        (tokmill.count_words, [Words]),
    ],
)
def test_the_typed_keywords_are_the_settings(function, kinds):
    settings = {name for kind in [*kinds, Reading] for name in kind.model_fields}
    of_projects = {"corpus", "use", "shard_size", "source_field", "keep_fields"}
    of_projects |= {"balance", "global_merges", "weights", "temperature"}
    typed = inspect.signature(function).parameters.keys() - {"texts", "tokenizer", "progress"}
    typed -= {"like"}  # in a project, the name of an entry
    assert typed == settings - of_projects | {"format", "exclude"}


def test_mypy_takes_good_calls_and_catches_misspellings(mill):
    code = """import tokmill
made: tokmill.Tokenizer = tokmill.train_bpe(["a"], 300, split={"regex": "a"}, eos_token="a")
made = tokmill.extend(made, tokmill.count_words(["a"], split=made), 400, scripts=["Thai"])
made.pad_token_id = made.eos_token_id
tokmill.train_bpe(["a"], 300, eos_tokn="a")
tokmill.train_bpee(["a"], 300)
made.encode_flat(["a"], on_error="ignore")
"""
    mill.write("use.py", code)
    said = mill.run(sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py", ok=False)
    assert re.findall(r"use.py:(\d+): error", said) == ["5", "6", "7"]


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (True, False, False), (False, None, False), (False, True, True)],
)
def test_progress_shows_in_a_terminal(capsys, monkeypatch, terminal, progress, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    tokmill.train_bpe(TEXTS, 400, progress=progress).encode_flat(TEXTS * 9, progress=progress)
    out, err = capsys.readouterr()
    assert not out and bool(err) == shown
    assert all((label in err) == shown for label in ("count", "encode"))
