"""tokmill export, with each format's own reader. Those that need llama.cpp are in test_llama.py."""

import json
import shutil

import gguf
import pytest
import sentencepiece
import tiktoken
from helpers import EOS, odd_texts, real_texts
from tiktoken.load import load_tiktoken_bpe

import tokmill

TEXTS = [*real_texts()[1::20], *odd_texts(4, 300)]


@pytest.fixture
def project(mill, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    return mill.corpus(real_texts()[::6])


def test_tiktoken_reads_the_export(project):
    project.bpe(size=900).build()
    assert "m.tiktoken.json beside it" in project.tokmill(
        "export", "tiktoken", "tokenizers/m", "out/m.tiktoken"
    )
    ranks = load_tiktoken_bpe(str(project / "out/m.tiktoken"))
    settings = json.loads((project / "out/m.tiktoken.json").read_bytes())
    encoding = tiktoken.Encoding("m", mergeable_ranks=ranks, **settings)
    assert encoding.encode_batch(TEXTS) == [
        each.ids for each in project.library().encode_batch(TEXTS)
    ]


def test_gguf_holds_the_vocabulary_the_split_and_the_template(project):
    project.bpe(
        size=900, words={"split": "llama3"}, special_tokens=[EOS, "<|im_start|>", "<|im_end|>"]
    )
    project.set(
        tokenizers={"m": {"model": "m", "eos_token": "<|im_end|>", "chat_template": "chatml"}}
    ).build()
    assert "warning" not in project.tokmill("export", "gguf", "tokenizers/m", "out/")
    fields = gguf.GGUFReader(project / "out/tokenizer.gguf").fields
    found = {name.removeprefix("tokenizer."): each.contents() for name, each in fields.items()}
    assert found["ggml.tokens"] == [*map(project.library().id_to_token, range(900))]
    assert (found["ggml.pre"], found["ggml.eos_token_id"], found["ggml.token_type"][2:4]) == (
        "dbrx",
        2,
        [3, 1],
    )
    assert found["chat_template"] == project.auto().chat_template


def test_o200k_is_exported_with_a_warning_that_names_an_exact_split(project):
    project.bpe(words={"split": "o200k"}).build()
    said = project.tokmill("export", "gguf", "tokenizers/m", "m.gguf")
    assert "combining marks" in said and "split: llama3" in said


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("sentencepiece", {}, "this is over bytes"),
        (
            "sentencepiece",
            {"alphabet": "characters", "words": {"split": "sentencepiece", "normalize": "nfkc"}},
            "normaliser NFKC",
        ),
        ("gguf", {"words": {"split": "digits"}}, "does not have the split digits"),
        ("gguf", {"words": {"normalize": "lowercase"}}, "normaliser Lowercase"),
        (
            "tiktoken",
            {"alphabet": "characters", "words": {"split": "sentencepiece"}},
            "only byte-level BPE",
        ),
    ],
)
def test_a_refusal_gives_the_cause_and_writes_nothing(project, kind, settings, cause):
    project.bpe(**settings).build()
    assert cause in project.tokmill("export", kind, "tokenizers/m", "out.file", ok=False)
    assert not [*project.folder.glob("*out.file*")]


def test_a_file_that_sentencepiece_would_read_otherwise_is_refused(project):
    project.bpe(size=900, words={"split": "sentencepiece"}, alphabet="characters").build()
    spec = project.spec("tokenizers/m")
    del spec["model"]["merges"][:9]  # SentencePiece knows no merges, and would still make these
    project.write("odd/tokenizer.json", json.dumps(spec))
    assert "SentencePiece gave other ids" in project.tokmill(
        "export", "sentencepiece", "odd", "m.model", ok=False
    )


def test_a_release_has_the_same_files_and_its_card_names_the_default_split(project):
    project.set(
        unigram={"u": {"words": {"corpus": "c"}, "vocab_size": 700, "special_tokens": [EOS]}},
        tokenizers={"u": {"model": "u", "eos_token": EOS}},
        publish={"p": {"artifact": "tokenizers/u", "repo": "me/u"}},
    ).build()
    folder = project / "data/release/p"
    for kind, name in (("sentencepiece", "tokenizer.model"), ("gguf", "tokenizer.gguf")):
        project.tokmill("export", kind, "tokenizers/u", name)
        assert (project / name).read_bytes() == (folder / name).read_bytes()
    theirs = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    from transformers import AutoTokenizer

    assert theirs.encode(TEXTS) == AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]
    card, manifest = (folder / "README.md").read_text(), project.manifest("tokenizers/u")
    assert (
        "the split `sentencepiece`" in card
        and "no byte fallback" in card
        and "no tiktoken file" in card
    )
    assert (
        manifest["split"]
        == "sentencepiece"
        == manifest["upstream"]["counts/u"]["settings"]["split"][0]
    )


def test_a_config_that_makes_transformers_rebuild_the_split_is_warned_of(project):
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    project.bpe(size=900).build()
    folder = shutil.copytree(project / "data/tokenizers/m", project / "model")
    project.write("model/config.json", '{"model_type": "qwen2"}')
    with pytest.warns(UserWarning, match="PreTrainedTokenizerFast"):
        tokmill.load(folder).save(folder)
    assert "type qwen2" in project.tokmill("export", "tiktoken", "model", "m.tiktoken")
    right = project.auto()(TEXTS)["input_ids"]
    assert AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"] != right
    assert PreTrainedTokenizerFast.from_pretrained(folder)(TEXTS)["input_ids"] == right


def test_a_trimmed_t5_is_exported_with_a_warning_of_its_ties(project, public):
    project.set(
        pretrained={"t5": {"path": str(public("t5") / "data/models/t5")}},
        trim={"t": {"base": "t5", "words": {"corpus": "c"}, "vocab_size": 9000}},
        tokenizers={"t": {"model": "t"}},
    ).build()
    for kind in ("sentencepiece", "gguf"):
        assert "two equal cuts" in project.tokmill("export", kind, "tokenizers/t", f"t.{kind}")
    text = "The  miller weighs ﬁve sacks."
    theirs = sentencepiece.SentencePieceProcessor(str(project / "t.sentencepiece"))
    assert theirs.encode(text, add_eos=True) == project.library("t").encode(text).ids
