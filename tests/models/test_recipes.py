"""What users of the five recipes rely on, and the faults of the scripts that they replace."""

import json
import pickle

import numpy as np
import pytest
from helpers import (
    EOS,
    RAW,
    Mill,
    assert_same_model,
    jsonl,
    library_bpe,
    odd_texts,
    real_texts,
    shipped_params,
)
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

import tokmill
from tokmill.core.errors import TokmillError

OLD_DIGITS = r"(?=(\d{3})+(?!\d))| ?\p{L}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
BYTE_LEVEL = pre_tokenizers.ByteLevel(add_prefix_space=False)
TAGS = [
    f"<{slash}{name}>"
    for name in ("tools", "tool", "tool_call", "tool_response", "question", "think", "answer")
    for slash in ("", "/")
]
CHAT = [
    {"role": "user", "content": "Hi there"},
    {"role": "assistant", "content": " <think>hm</think>Hello"},
]


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    """The shipped recipes, on less text and with smaller vocabularies."""
    mill, shipped = Mill(tmp_path_factory.mktemp("recipes")), shipped_params()
    mill.write("plain.jsonl", jsonl(real_texts()))
    mill.write(
        "talks.jsonl",
        jsonl([{"messages": [{"role": "user", "content": f"zqzq {n}"}]} for n in range(500)]),
    )
    code = {"path": json.__path__[0], "format": "python-bytecode"}
    mill.set(
        corpora={
            "mixed": {"sources": [{"path": "plain.jsonl"}, {"path": "talks.jsonl"}]},
            "bytecode": {"sources": [code]},
        },
        bpe={
            name: shipped["bpe"][name] | {"vocab_size": 3000} for name in ("digits", "gpt2", "chat")
        },
        wordpiece={"bytecode": shipped["wordpiece"]["bytecode"] | {"vocab_size": 600}},
        tokenizers={
            name: shipped["tokenizers"][name] for name in ("digits", "gpt2", "chat", "bytecode")
        },
    )
    mill.set(
        tokenizers={"bos": {"model": "chat", "bos_token": EOS, "add_bos": True, "vocab_size": 1000}}
    ).build()
    return mill


def words(tokenizer, text):
    return [text[start:end] for _, (start, end) in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


@pytest.mark.parametrize("name", ["digits", "gpt2", "chat", "bytecode", "bos"])
def test_auto_tokenizer_gives_the_ids_of_the_raw_tokenizer(recipes, name):
    texts = [*real_texts()[:10], *odd_texts(0, 200), f"a{EOS}<think>[SEP] <|reserved_3|>"]
    raw, auto = recipes.library(name), recipes.auto(name)
    assert auto(texts).input_ids == [each.ids for each in raw.encode_batch(texts)]
    assert len(auto) == raw.get_vocab_size() == recipes.manifest(f"tokenizers/{name}")["vocab_size"]


@pytest.mark.parametrize("name", ["digits", "gpt2", "chat"])
def test_bytes_unseen_in_training_survive_and_spaces_are_not_cleaned_up(recipes, name):
    auto, texts = recipes.auto(name), ["Привет мир", "a , b . it 's", *odd_texts(1, 200)]
    assert auto.batch_decode(auto(texts).input_ids) == texts


def test_the_shipped_sizes_are_the_recipes():
    sizes = {name: each["vocab_size"] for name, each in shipped_params()["bpe"].items()}
    assert {"digits": 100_000, "gpt2": 50_000, "chat": 65_536}.items() <= sizes.items()


def test_digits_are_grouped_from_the_right_in_any_script(recipes):
    tokenizer = recipes.library("digits")
    assert words(tokenizer, "x 1234567 don't") == ["x", " ", "1", "234", "567", " don", "'", "t"]
    for number in ("١٢٣٤", "१२३४", "１２３４"):
        assert words(tokenizer, number) == [number[0], number[1:]]
    assert words(tokenizer, "5" * 509) == ["55"] + ["555"] * 169
    assert tokenizer.normalizer is None and not tokenizer.get_added_tokens_decoder()


def test_a_very_long_number_is_cut_first_so_that_the_library_takes_linear_time(recipes):
    assert words(recipes.library("digits"), "5" * 102_001) == ["555"] * 34_000 + ["5"]


def test_digits_only_lets_tokens_cross_spaces(mill):
    mill.corpus(["a b"]).bpe(words={"split": "digits_only"}).build()
    assert words(mill.library(), "pay me 12345 now") == ["pay me ", "12", "345", " now"]


def test_the_old_digits_result_is_reachable(mill):
    texts = [*real_texts(), "9" * 700]
    mill.corpus(texts).bpe(
        size=1500,
        words={"split": ["numbers", {"regex": OLD_DIGITS}]},
        special_tokens=[],
        alphabet="seen",
    ).build()
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(), pre_tokenizers.Split(Regex(OLD_DIGITS), "isolated"), last]
    )
    assert_same_model(mill.spec("models/m")["model"], library_bpe(texts, split, 1500, seen=True))


def test_the_old_line_by_line_gpt2_result_is_reachable_and_is_not_the_default(mill):
    from tokenizers import trainers

    for index, text in enumerate(real_texts()[-60:]):
        mill.write(f"texts/{index:02d}.txt", text)
    specials = shipped_params()["bpe"]["gpt2"]["special_tokens"]
    mill.set(
        corpora={
            "c": {"sources": [{"path": "texts", "documents": "line"}], "clean": RAW},
            "d": {"sources": [{"path": "texts"}], "clean": RAW},
        }
    )
    mill.bpe("lines", 1500, special_tokens=specials, min_frequency=2).bpe(
        "files", 1500, {"corpus": "d"}
    ).build()
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = BYTE_LEVEL
    trainer = trainers.BpeTrainer(
        vocab_size=1500,
        min_frequency=2,
        special_tokens=specials,
        initial_alphabet=BYTE_LEVEL.alphabet(),
        show_progress=False,
    )
    theirs.train([str(path) for path in (mill / "texts").iterdir()], trainer)
    assert_same_model(mill.spec("models/lines")["model"], json.loads(theirs.to_str())["model"])
    code = "".join(real_texts()[-60:])
    assert len(mill.library("files").encode(code).ids) < len(mill.library("lines").encode(code).ids)


def test_gpt2_has_its_special_ids_and_its_plain_files(recipes):
    folder, auto = recipes / "data/tokenizers/gpt2", recipes.auto("gpt2")
    assert [auto.eos_token_id, auto.pad_token_id, auto.unk_token_id, auto.mask_token_id] == [
        0,
        1,
        2,
        3,
    ]
    plain = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
    assert_same_model(json.loads(plain.to_str())["model"], recipes.spec("tokenizers/gpt2")["model"])


def test_merges_txt_is_left_out_where_its_reader_would_lose_a_merge(mill, capsys):
    mill.corpus(["#version"] * 9 + ["#version3"] * 3).bpe(
        size=265, words={"split": "whitespace"}
    ).build()
    assert "#version 3" in capsys.readouterr().err
    assert not (mill / "data/tokenizers/m/merges.txt").exists()


def test_batch_encode_pads_truncates_and_masks(recipes):
    loaded, raw = tokmill.load(recipes / "data/tokenizers/gpt2"), recipes.library("gpt2")
    texts = ["a", "The quick brown fox jumps over the lazy dog"]
    short, long = (raw.encode(text).ids for text in texts)
    assert (loaded.get_vocab_size(), loaded.eos_token_id, loaded.pad_token_id) == (3000, 0, 1)
    assert loaded.batch_encode(texts, max_length=4) == {
        "input_ids": [[*short, 1, 1, 1], long[:4]],
        "attention_mask": [[1, 0, 0, 0], [1] * 4],
    }
    assert loaded.batch_encode(texts, padding=False) == {
        "input_ids": [short, long],
        "attention_mask": [[1], [1] * len(long)],
    }
    assert loaded.batch_encode(texts, truncation=False, max_length=2)["input_ids"][1] == long
    arrays = pickle.loads(pickle.dumps(loaded)).batch_encode(texts, return_tensors="np")
    assert arrays["input_ids"].shape == (2, len(long)) and arrays["input_ids"].dtype == np.int64
    assert [loaded.decode(row) for row in arrays["input_ids"]] == texts
    assert loaded.decode([0, *short, 3, 1]) == "a"
    with pytest.raises(ValueError, match="padding=True"):
        loaded.batch_encode(texts, padding=False, return_tensors="np")


def test_chat_has_its_first_64_ids_and_short_tokens(recipes):
    auto, vocab = recipes.auto("chat"), recipes.spec("models/chat")["model"]["vocab"]
    controls = [
        f"<|{name}|>"
        for name in (
            "endoftext",
            "im_end",
            "pad",
            "unk",
            "im_start",
            "im_sep",
            "system",
            "user",
            "assistant",
        )
    ]
    assert list(vocab)[:64] == controls + TAGS + [f"<|reserved_{n}|>" for n in range(41)]
    assert (auto.bos_token_id, auto.eos_token_id) == (0, 1) and 0 not in auto.encode("text")
    assert max(map(len, list(vocab)[64:])) == 15
    assert "zqzq" in vocab  # from the conversations


def test_the_chat_template_renders_as_before_and_masks_the_assistant(recipes):
    auto = recipes.auto("chat")
    assert auto.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True) == (
        "<|im_start|>user<|im_sep|>Hi there<|im_end|><|im_start|>assistant<|im_sep|> "
        "<think>hm</think>Hello<|im_end|>"
        "<|im_start|>assistant<|im_sep|>"
    )
    found = auto.apply_chat_template(CHAT, return_dict=True, return_assistant_tokens_mask=True)
    masked = [
        token for token, on in zip(found["input_ids"], found["assistant_masks"], strict=True) if on
    ]
    assert auto.decode(masked) == " <think>hm</think>Hello<|im_end|>"
    assert auto.decode(masked, skip_special_tokens=True) == " <think>hm</think>Hello"


def test_the_chat_template_renders_tools_and_their_calls(recipes):
    call = {"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "1"},
    ]
    assert recipes.auto("chat").apply_chat_template(
        messages, tools=[{"name": "add"}], tokenize=False
    ) == (
        "<|im_start|>system<|im_sep|>Be brief\n"
        '<tools><tool>{"name": "add"}</tool></tools><|im_end|>'
        "<|im_start|>assistant<|im_sep|>"
        '<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call><|im_end|>'
        "<|im_start|>tool<|im_sep|><tool_response>1</tool_response><|im_end|>"
    )


def test_plain_words_are_refused_as_special_tokens_and_the_old_chat_result_is_reachable(
    mill, recipes
):
    tokenizer = recipes.library("chat")
    assert tokenizer.decode(tokenizer.encode("ecosystem username").ids) == "ecosystem username"
    specials = [EOS, "system", "user", "assistant", *TAGS]
    mill.corpus(real_texts()).bpe(
        size=3000, special_tokens=specials, min_frequency=3, max_token_bytes=15, alphabet="seen"
    )
    with pytest.raises(TokmillError, match="allow_plain_words"):
        mill.build()
    mill.params["bpe"]["m"]["allow_plain_words"] = True
    mill.set().build()
    theirs = library_bpe(
        real_texts(),
        BYTE_LEVEL,
        3000,
        seen=True,
        special_tokens=specials,
        min_frequency=3,
        max_token_length=16,
    )
    assert_same_model(mill.spec("models/m")["model"], theirs)


def test_a_failed_training_leaves_the_last_tokenizer(mill, monkeypatch):
    mill.corpus(real_texts()[:5]).bpe().build()
    before = mill.hashes()
    monkeypatch.setenv("TOKMILL_MEMORY", "1KB")
    with pytest.raises(TokmillError):
        mill.stage("train_bpe", "m")
    assert mill.hashes() == before


def test_bytecode_has_the_bert_tokens_templates_and_one_word_for_each_instruction(recipes):
    auto = recipes.auto("bytecode")
    assert [
        auto.unk_token_id,
        auto.pad_token_id,
        auto.cls_token_id,
        auto.sep_token_id,
        auto.mask_token_id,
    ] == [0, 1, 2, 3, 4]
    pair = auto("RETURN_VALUE", "POP_TOP")
    assert auto.convert_ids_to_tokens(pair.input_ids) == [
        "[CLS]",
        "RETURN_VALUE",
        "[SEP]",
        "POP_TOP",
        "[SEP]",
    ]
    assert pair.token_type_ids == [0, 0, 0, 1, 1]
    row = auto("POP_TOP <SEP> POP_TÓP <SEP> " + "LOAD_" * 30 + " <SEP> POP_TOP")
    assert sorted(set(row.word_ids()[1:-1])) == [0, 1, 2, 3]
    assert row.input_ids[1] == row.input_ids[2] == row.input_ids[-2] and 0 not in row.input_ids
    assert auto.decode(row.input_ids[3:-2]) == "LOAD_" * 30
    lines = (recipes / "data/tokenizers/bytecode/vocab.txt").read_text().splitlines()
    assert lines == auto.convert_ids_to_tokens(range(600))


def test_wordpiece_says_how_many_words_are_too_long_and_keeps_vowels_by_default(mill, capsys):
    model = {"words": {"corpus": "c"}, "vocab_size": 50}
    mill.corpus(["x" * 101, "y" * 150, "हिंदी"]).set(
        wordpiece={"m": model}, tokenizers={"m": {"model": "m"}}
    ).build()
    assert "2 words of 3 exceed max_word_chars" in capsys.readouterr().err
    assert mill.library().decode(mill.library().encode("हिंदी").ids) == "हिंदी"


@pytest.mark.parametrize("section", ["bpe", "wordpiece"])
def test_a_smaller_cut_equals_training_to_that_size(mill, section):
    entries = {
        name: {"words": {"corpus": "c"}, "vocab_size": size}
        for name, size in (("large", 1200), ("small", 700))
    }
    cuts = {"cut": {"model": "large", "vocab_size": 700}, "small": {"model": "small"}}
    mill.corpus(real_texts()[:80]).set(**{section: entries}, tokenizers=cuts).build()
    assert mill.spec("tokenizers/cut") == mill.spec("tokenizers/small")


def test_add_bos_puts_one_bos_first(recipes):
    assert recipes.auto("bos").encode("text") == [
        0,
        *recipes.auto("bos").encode("text", add_special_tokens=False),
    ]
