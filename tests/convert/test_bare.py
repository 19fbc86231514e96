"""Tokenizers with no tokenizer.json give the ids of their own libraries."""

import base64
import io
import json
from functools import cache

import pytest
import sentencepiece
import tiktoken
from helpers import EOS, odd_texts, real_texts, saved_files
from sentencepiece import sentencepiece_model_pb2
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer
from transformers import AutoTokenizer

import tokmill
from tokmill.core.errors import TokmillError
from tokmill.split.presets import LLAMA3
from tokmill.split.rules import unspell

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*became the unknown token")

TRAINING = real_texts()[:12]
PLAIN = [*real_texts()[20:30], "", " ", "  two  spaces  ", "Zoë’s café 水车 😀", "a<b>c <b> 12345"]
LLAMA = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
}


@cache
def trained(**options):
    lines = (line for text in TRAINING for line in text.split("\n"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=(file := io.BytesIO()),
        vocab_size=600,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return file.getvalue()


@cache
def byte_bpe(split="gpt2"):
    return tokmill.train_bpe(TRAINING, 700, split=split, special_tokens=[EOS])


def ranks():
    tokens = [each for each in byte_bpe("llama3").get_vocab() if each != EOS]
    return {unspell(each): rank for rank, each in enumerate(tokens)}


def write_ranks(mill, name="r.tiktoken"):
    mill.write(name, b"".join(b"%s %d\n" % (base64.b64encode(k), v) for k, v in ranks().items()))
    return mill / name


def saved(mill, tokenizer, *names):
    """Just some files of its folder."""
    tokenizer.save(mill / "whole")
    for name in names:
        mill.write(f"theirs/{name}", (mill / "whole" / name).read_bytes())
    return mill / "theirs"


def write_config(mill, **settings):
    mill.write("theirs/tokenizer_config.json", json.dumps(settings))


def flat(tokenizer, texts):
    ids, offsets = tokenizer.encode_flat(texts)
    return [ids[offsets[n] : offsets[n + 1]].tolist() for n in range(len(texts))]


@pytest.mark.parametrize(
    "options",
    [
        LLAMA,
        LLAMA | {"add_dummy_prefix": False, "user_defined_symbols": "<b>,▁▁,(x"},
        LLAMA | {"user_defined_symbols": "<b>", "remove_extra_whitespaces": True},
        {"model_type": "bpe", "add_dummy_prefix": False},
        {"model_type": "unigram", "user_defined_symbols": "<b>", "control_symbols": "<c>"},
        LLAMA | {"model_type": "unigram", "split_by_whitespace": False},
    ],
)
def test_a_sentencepiece_model_gives_the_ids_and_text_of_sentencepiece(mill, options):
    mill.write("x.model", trained(**options))
    theirs = sentencepiece.SentencePieceProcessor(str(mill / "x.model"))
    ours, texts = tokmill.load(mill / "x.model"), PLAIN
    if options["model_type"] == "unigram":  # two cuts of a run can tie
        texts = [" ".join(x for x in text.split(" ") if len({*x}) > len(x) / 3) for text in texts]
    elif options.get("byte_fallback"):
        texts = texts + odd_texts(0, 300)
    assert [*map(ours.encode, texts)] == flat(ours, texts) == theirs.encode(texts)
    assert (len(ours), ours.bos_token_id, ours.eos_token_id) == (600, 1, 2)
    assert ours.decode(ours.encode(" a <b> c")) == theirs.decode(theirs.encode(" a <b> c"))


def test_runs_of_spaces_with_equal_scores_are_cut_as_in_llama(mill):
    message = sentencepiece_model_pb2.ModelProto.FromString(trained(**LLAMA))
    kept = [each for each in message.pieces if "▁▁" not in each.piece]
    del message.pieces[:]
    message.pieces.extend(kept)
    for length in (2, 4, 8, 5, 3, 6, 7):
        message.pieces.add(piece="▁" * length, score=-1e9)
    mill.write("x.model", message.SerializeToString())
    texts = [f"a{' ' * length}the" for length in range(30)]
    theirs = sentencepiece.SentencePieceProcessor(str(mill / "x.model"))
    assert flat(tokmill.load(mill / "x.model"), texts) == theirs.encode(texts)


def test_a_model_that_tokmill_would_run_otherwise_is_refused_or_warned_of(mill):
    message = sentencepiece_model_pb2.ModelProto.FromString(trained(**LLAMA))
    for each in message.pieces[260:280]:
        each.type = each.UNUSED
    mill.write("x.model", message.SerializeToString())
    with pytest.raises(TokmillError, match=r"x\.model: SentencePiece gave other ids"):
        tokmill.load(mill / "x.model")
    mill.write("x.model", trained(user_defined_symbols="\t"))
    with pytest.warns(UserWarning, match=r"normalises .* otherwise, such as '\\t'"):
        tokmill.load(mill / "x.model")


@pytest.mark.parametrize(
    ("name", "options", "config"),
    [
        ("tokenizer.model", LLAMA, {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}),
        (
            "spiece.model",
            {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
            {"tokenizer_class": "T5Tokenizer"},
        ),
        ("sentencepiece.bpe.model", {}, {"tokenizer_class": "XLMRobertaTokenizer"}),
    ],
)
def test_a_folder_with_a_class_is_read_as_auto_tokenizer_does(mill, name, options, config):
    mill.write(f"theirs/{name}", trained(**options))
    write_config(mill, **config)
    ours, theirs = tokmill.load(mill / "theirs"), AutoTokenizer.from_pretrained(mill / "theirs")
    texts = ["The class of an object", "Zoë 水 1234", "a</s> b <extra_id_3> <mask>"]
    assert [*map(ours.encode, texts)] == theirs(texts).input_ids
    assert ours.get_vocab() == theirs.get_vocab()
    alone = sentencepiece.SentencePieceProcessor(str(mill / "theirs" / name))
    assert tokmill.load(mill / "theirs" / name).encode(texts[0]) == alone.encode(texts[0])


@pytest.mark.parametrize("name", ["r.tiktoken", "tokenizer.model"])
def test_ranks_give_the_ids_of_tiktoken_and_keep_a_gap(mill, name):
    specials, texts = {EOS: 705}, [*PLAIN, *odd_texts(0, 300), f"a{EOS}b"]
    theirs = tiktoken.Encoding(
        "x", pat_str=LLAMA3, mergeable_ranks=ranks(), special_tokens=specials
    )
    expected = [theirs.encode(text, allowed_special="all") for text in texts]
    entry = {"split": "llama3", "special_tokens": specials}
    ours = tokmill.load(write_ranks(mill, name), **entry)
    assert [*map(ours.encode, texts)] == expected and flat(ours, texts[:-1]) == expected[:-1]
    mill.set(
        pretrained={"p": {"path": name} | entry},
        tokenizers={"p": {"model": "p", "add_special_tokens": ["<|x|>"]}},
    ).build()
    assert mill.auto("p")([*texts, "<|x|>"]).input_ids == [*expected, [706]]
    assert mill.auto("p").eos_token_id == 705


def test_a_command_reads_ranks_once_its_advice_is_followed(mill):
    write_ranks(mill)
    said = " ".join(mill.tokmill("show", "r.tiktoken", "Hello", ok=False).split())
    assert 'Write {"split": "gpt2"} into r.tiktoken.json' in said and "r.tiktoken holds" in said
    mill.write("r.tiktoken.json", '{"split": "llama3"}')
    mill.tokmill("export", "tiktoken", "r.tiktoken", "out.tiktoken")
    assert json.loads((mill / "out.tiktoken.json").read_bytes())["pat_str"] == LLAMA3


def test_exported_ranks_read_back_with_their_split_and_special_tokens(mill):
    (original := byte_bpe("llama3")).export("tiktoken", f"{mill / 'out'}/")
    merges, texts = saved_files(original, mill / "b")["merges.txt"], [*PLAIN, EOS]
    for path in ("out", "out/tokenizer.tiktoken"):
        assert saved_files(tokmill.load(mill / path), mill / "a")["merges.txt"] == merges
        assert [*map(tokmill.load(mill / path).encode, texts)] == [*map(original.encode, texts)]


def test_vocab_json_with_merges_gives_the_ids_of_the_library(mill):
    folder = saved(mill, byte_bpe(), "vocab.json", "merges.txt")
    theirs = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
    texts = PLAIN + odd_texts(0, 300)
    for name in ("vocab.json", "merges.txt"):  # as Notepad saves them
        content = (folder / name).read_bytes().replace(b"\n", b"\r\n")
        mill.write(f"named/my-{name}", b"\xef\xbb\xbf" + content)
    for path in (folder, folder / "vocab.json", mill / "named/my-merges.txt"):
        with pytest.warns(UserWarning, match="assumes the split gpt2"):
            ours = tokmill.load(path)
        assert flat(ours, texts) == [each.ids for each in theirs.encode_batch(texts)]
        assert ours.encode(EOS) == [ours.eos_token_id] == [0]
    for config in ({"add_bos_token": True, "add_prefix_space": True}, {}):
        write_config(
            mill, tokenizer_class="GPT2Tokenizer" if config else "Qwen2Tokenizer", **config
        )
        auto = AutoTokenizer.from_pretrained(folder)
        assert [*map(tokmill.load(folder).encode, texts)] == auto(texts).input_ids


@pytest.mark.parametrize("name", [None, "PreTrainedTokenizerFast", "BertTokenizer"])
def test_a_config_that_gives_no_split_leaves_it_assumed(mill, name):
    folder = saved(mill, byte_bpe(), "vocab.json", "merges.txt")
    write_config(mill, tokenizer_class=name)
    with pytest.warns(UserWarning) as told:
        tokmill.load(folder)
    assert any("assumes the split gpt2" in str(each.message) for each in told)


def test_a_vocabulary_from_another_split_is_warned_of_until_that_is_set(mill):
    folder = saved(mill, byte_bpe("llama3"), "vocab.json", "merges.txt")
    with (
        pytest.warns(UserWarning, match="assumes the split gpt2"),
        pytest.warns(UserWarning, match="trained with another; set split"),
    ):
        tokmill.load(folder)
    assert flat(tokmill.load(folder, split="llama3"), PLAIN) == flat(byte_bpe("llama3"), PLAIN)
    lines = (folder / "merges.txt").read_bytes().splitlines(keepends=True)
    (folder / "merges.txt").write_bytes(b"".join(lines[:100]))
    with pytest.warns(UserWarning, match="no merge makes 344 tokens"):
        tokmill.load(folder, split="llama3")


@pytest.mark.parametrize("lowercase", [True, False])
def test_vocab_txt_gives_the_ids_of_the_library_and_keeps_capitals_that_it_has(mill, lowercase):
    made = tokmill.train_wordpiece(TRAINING, 500, normalize="lowercase" if lowercase else None)
    folder, texts = saved(mill, made, "vocab.txt"), PLAIN + odd_texts(0, 300)
    theirs = BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=lowercase)
    expected = [each.ids for each in theirs.encode_batch(texts)]
    if not lowercase:
        with pytest.warns(UserWarning, match="keeps its case; settle that with do_lower_case"):
            assert [*map(tokmill.load(folder).encode, texts)] == expected
        write_config(mill, do_lower_case=False)
    for path in (folder, folder / "vocab.txt"):
        assert [*map(tokmill.load(path).encode, texts)] == expected
    assert tokmill.load(folder).pad_token_id == 1


@pytest.mark.parametrize(
    ("files", "settings", "told"),
    [
        ({"a.model": b"\0junk"}, {}, "a.model is no SentencePiece model"),
        ({"a.model": b""}, {}, "a.model is no SentencePiece model"),
        ({"a.model": b"", "b.model": b""}, {}, "several vocabularies .* give the path of one$"),
        ({"a.model": "version https://git-lfs.github.com/spec/v1"}, {}, "run git lfs pull"),
        ({"a.tiktoken": "YQ== 0\nYg== x"}, {"split": "gpt2"}, "a.tiktoken:2: expected a token"),
        ({"a.tiktoken": "YQ== 0\nYg== 0"}, {"split": "gpt2"}, "a.tiktoken:2: an earlier line"),
        ({"a.tiktoken": "YQ== 0"}, {"split": "gpt2"}, "lacks 255 of the 256 bytes"),
        ({"a.tiktoken": "YQ== 0"}, {}, "p.split: a.tiktoken holds tiktoken ranks"),
        (
            {"a.tiktoken": "YQ== 0"},
            {"split": "gpt2", "special_tokens": {EOS: 0}},
            "p.special_tokens: the id 0 .* is taken by 'a'",
        ),
        ({"vocab.json": '{"Ġ": 0}', "merges.txt": "Ġ a"}, {}, "merges.txt:1: .* no token 'a'"),
        ({"vocab.json": '{"a</w>": 0}', "merges.txt": ""}, {}, "not of a byte-level BPE"),
        ({"vocab.txt": "a\nb"}, {}, r"no line \[UNK\]"),
        ({"vocab.txt": "[UNK]".encode("utf-16")}, {}, "save it as UTF-8"),
        ({"vocab.txt": "[UNK]"}, {"split": "gpt2"}, "p.split: the files hold no"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(mill, files, settings, told):
    for name, content in files.items():
        mill.write(f"theirs/{name}", content)
    with pytest.raises(TokmillError, match=told):
        mill.set(pretrained={"p": {"path": "theirs"} | settings}).build()


def test_a_regex_that_tiktoken_reads_otherwise_is_refused_with_advice_that_works(mill):
    ranks_file, possessive = write_ranks(mill), LLAMA3.replace("{1,3}", "{1,3}+")
    with ranks_file.open("ab") as file:
        file.write(base64.b64encode(b"34") + b" 900\n")
    with pytest.raises(TokmillError, match=r"tiktoken gave other ids.*write \{1,3\}\+ as \{1,3\}"):
        tokmill.load(ranks_file, split={"regex": possessive})
    ours = tokmill.load(ranks_file, split={"regex": LLAMA3}, add_special_tokens=[EOS])
    assert ours.encode(f"34{EOS}") == [900, 901]


def test_a_hub_repo_with_only_a_sentencepiece_model_is_read(mill, hub):
    hub.create("model", "org/tok", {"spiece.model": trained(**LLAMA), "README.md": b"x"})
    said = mill.set(pretrained={"p": {"hub": "org/tok"}}).script("fetch_pretrained", "p")
    assert "BPE with 600 tokens" in said


def test_an_edit_to_any_of_the_files_changes_the_pin(mill, monkeypatch):
    from tokmill.pipeline.pin import current_pins, load_project

    saved(mill, byte_bpe(), "vocab.json", "merges.txt")
    byte_bpe().export("tiktoken", mill / "r.tiktoken")
    mill.set(pretrained={"p": {"path": "theirs/vocab.json"}, "r": {"path": "r.tiktoken"}})
    monkeypatch.chdir(mill.folder)
    seen = [current_pins(load_project())]
    for name in ("theirs/vocab.json", "theirs/merges.txt", "r.tiktoken", "r.tiktoken.json"):
        mill.write(name, (mill / name).read_bytes() + b"\n")
        seen.append(current_pins(load_project()))
        assert seen[-1] != seen[-2]
