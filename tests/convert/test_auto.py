"""A pretrained folder means what it means to AutoTokenizer."""

import json
import warnings
from functools import cache
from pathlib import Path

import pytest
from helpers import EOS, hub_repo, odd_texts, real_texts
from tokenizers import Tokenizer, processors
from transformers import AutoTokenizer
from transformers.models.auto import tokenization_auto as auto

import tokmill
from tokmill.convert import model_types
from tokmill.convert.classes import CLASSES
from tokmill.convert.pretrained import read_folder
from tokmill.core.errors import TokmillError
from tokmill.encode.encoder import Encoder

SPECIALS = ["<s>", "</s>", "<unk>", "<pad>", EOS]
PLAIN_TEXTS = [real_texts()[0][:900], " a", "  b  12 é", "Zoë 水车 हिन्दी", *odd_texts(0, 60)]
SPELLED = "a<s>b </s> c<pad> <mask> [MASK]<x>d <y> <X> e<z> <extra_id_1><|endoftext|>f"
KINDS = dict.fromkeys(CLASSES, "bytes") | {
    **dict.fromkeys(("Llama", "CodeLlama", "Gemma", "Siglip2"), "characters"),
    **dict.fromkeys(("Bert", "DistilBert", "MPNet"), "wordpiece"),
    **dict.fromkeys(("T5", "XLMRoberta"), "unigram"),
}


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    @cache
    def text(kind):
        texts, folder = real_texts()[:9], tmp_path_factory.mktemp(kind)
        if kind == "wordpiece":
            made = tokmill.train_wordpiece(texts, 400)
        elif kind == "unigram":
            made = tokmill.train_unigram(texts, 500, special_tokens=SPECIALS)
        else:
            made = tokmill.train_bpe(texts, 600, special_tokens=SPECIALS, alphabet=kind)
        made.save(folder)
        return (folder / "tokenizer.json").read_text()

    return text


@pytest.fixture
def folder(tmp_path, file_of):
    def write(kind, name=None, files=None, edit=None, **settings):
        (path := tmp_path / "theirs").mkdir(exist_ok=True)
        library = Tokenizer.from_str(file_of(kind))
        if edit:
            edit(library)
        library.save(str(path / "tokenizer.json"))
        config = settings | ({"tokenizer_class": f"{name}TokenizerFast"} if name else {})
        for file, content in ({"tokenizer_config": config} | (files or {})).items():
            (path / f"{file}.json").write_text(json.dumps(content))
        return path

    return write


def meaning(tokenizer):
    texts = [*PLAIN_TEXTS, SPELLED]
    return {
        "ids": tokenizer(texts).input_ids,
        "pair": dict(tokenizer("a", "b")),
        "cut": tokenizer(texts, truncation=True, max_length=6).input_ids,
        "vocabulary": tokenizer.get_vocab(),
        "roles": tokenizer.special_tokens_map,
        "limits": (tokenizer.model_max_length, tokenizer.padding_side),
        "text": tokenizer.decode(tokenizer.encode(" a b", add_special_tokens=False)),
    }


def agree(source, saved, *told):
    """Before and after saving, and with no warnings but those that are `told`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = tokmill.load(source)
    assert len(caught) == len(told), [str(each.message) for each in caught]
    assert all(part in str(each.message) for part, each in zip(told, caught, strict=True))
    ours.save(saved)
    theirs, again = AutoTokenizer.from_pretrained(source), AutoTokenizer.from_pretrained(saved)
    assert meaning(again) == meaning(theirs)
    assert set(again.all_special_ids) >= set(theirs.all_special_ids)  # we list all of the file's
    texts = [*PLAIN_TEXTS, SPELLED]
    options = {"padding": bool(theirs.pad_token), "truncation": True, "max_length": 6}
    for each in (ours, tokmill.load(saved)):
        assert [*map(each.encode, texts)] == theirs(texts).input_ids
        assert (
            each.batch_encode(texts, **options)["input_ids"] == theirs(texts, **options).input_ids
        )
        assert (each.bos_token_id, each.eos_token_id) == (theirs.bos_token_id, theirs.eos_token_id)
    encoder = Encoder(read_folder(saved).model)
    plain = [text for text in PLAIN_TEXTS if not any(x in text for x in again.all_special_tokens)]
    assert not encoder.why_slow
    assert encoder.encode_texts(plain) == theirs(plain, add_special_tokens=False).input_ids
    return ours


@pytest.mark.parametrize("prefix", [{}, {"add_prefix_space": True}, {"add_prefix_space": False}])
@pytest.mark.parametrize("name", CLASSES)
def test_a_class_follows_its_settings_and_has_default_tokens(folder, tmp_path, name, prefix):
    usual = AutoTokenizer.from_pretrained(folder(KINDS[name], name)).backend_tokenizer

    def with_its_split(library):
        if KINDS[name] == "bytes":
            library.normalizer, library.pre_tokenizer = usual.normalizer, usual.pre_tokenizer

    agree(folder(KINDS[name], name, edit=with_its_split, **prefix), tmp_path / "saved")


def keeps_the_files_split(source, saved):
    """Where a class has another, which the warning says."""
    with pytest.warns(UserWarning, match="AutoTokenizer, in a folder that tokmill has saved"):
        tokmill.load(source).save(saved)
    file = Tokenizer.from_file(str(source / "tokenizer.json"))
    plain = {"add_special_tokens": False}
    ours, theirs = (AutoTokenizer.from_pretrained(x)(PLAIN_TEXTS, **plain) for x in (saved, source))
    assert ours.input_ids == [file.encode(x, **plain).ids for x in PLAIN_TEXTS] != theirs.input_ids


def flagged(text, **flags):
    usual = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized"), False)
    return {"content": text, **usual, **flags}


def saved_sides(library):
    library.enable_truncation(4, direction="left")
    library.enable_padding(direction="left", pad_token="<pad>")


def framed(library):
    tokens = [(each, library.token_to_id(each)) for each in ("<s>", "</s>")]
    library.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=tokens)


MAP, OLD, NEW = "special_tokens_map", "additional_special_tokens", "extra_special_tokens"
FOLDERS = {
    "legacy": {"legacy": True},
    "not legacy": {"legacy": False},
    "left": {"truncation_side": "left", "padding_side": "left", "pad_token": "<x>", "edit": framed},
    "right": {"padding_side": "right", "max_len": 9, "pad_token": "<x>", "edit": framed},
    "sides in the file": {"edit": saved_sides},
    "no default": {"bos_token": None, "add_bos_token": True, "add_eos_token": True},
    "new roles": {"mask_token": "<y>", "pad_token": "<x>", "sep_token": "<z>"},
    "other names": {"image_token": "<y>", NEW: {"audio_token": "<x>"}, OLD: ["<z>"]},
    "additional": {OLD: ["<y>", "<x>"], NEW: {}},
    "extra": {OLD: ["<y>"], NEW: ["<x>"]},
    "the map wins": {
        "eos_token": "<s>",
        "files": {MAP: {"eos_token": flagged("<y>", lstrip=True)}},
    },
    "additional in the map": {"files": {MAP: {OLD: ["<x>", "<y>"]}}},
    "additional in both": {OLD: ["<z>"], "files": {MAP: {OLD: ["<x>"], NEW: ["<y>"]}}},
    "added": {"pad_token": "<y>", "files": {"added_tokens": {"<y>": 601, "<x>": 600}}},
    "added and additional": {"files": {"added_tokens": {"<x>": 600}, MAP: {OLD: ["<x>"]}}},
    "a word in the file": {"edit": lambda each: each.add_tokens(["<x>"]), "pad_token": "<x>"},
    "the decoder hides older files": {
        "added_tokens_decoder": {
            str(index): flagged(text, special=True, rstrip=text == "</s>")
            for index, text in [*enumerate(SPECIALS), (600, "<x>")]
        },
        "files": {MAP: {"eos_token": "<y>"}, "added_tokens": {"<z>": 601}},
    },
}


@pytest.mark.parametrize("name", ["Llama", "PreTrained"])
@pytest.mark.parametrize("case", FOLDERS)
def test_the_files_beside_tokenizer_json_count(folder, tmp_path, name, case):
    agree(folder("characters", name, **FOLDERS[case]), tmp_path / "saved")


@pytest.mark.parametrize("case", ["sides in the file", "additional", "the map wins", "added"])
def test_they_count_in_a_folder_that_looks_like_ours(folder, tmp_path, case):
    path = folder("bytes", "PreTrained", clean_up_tokenization_spaces=False, **FOLDERS[case])
    agree(path, tmp_path / "saved")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Bert", {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False}),
        ("PreTrained", {"cls_token": "[CLS]", "sep_token": "[SEP]"}),
        ("PreTrained", {}),
    ],
)
def test_wordpiece_gets_berts_ways_only_from_berts_class(folder, tmp_path, name, settings):
    path = folder("wordpiece", name, edit=lambda x: setattr(x, "post_processor", None), **settings)
    agree(path, tmp_path / "saved")
    built = tokmill.trim(tokmill.load(path), real_texts()[:9], 390)
    assert len(built.encode("")) == len(AutoTokenizer.from_pretrained(path).encode(""))


@pytest.mark.parametrize(
    ("name", "network", "is_rebuilt"),
    [
        (None, {"model_type": "gpt2"}, True),
        (None, {"model_type": "llama", "tokenizer_class": "GPT2Tokenizer"}, True),
        ("Bart", {"model_type": "gpt2"}, True),
        ("GPT2", {"model_type": "granite"}, False),
        ("Llama", {"model_type": "llama"}, False),
        ("Llama", {"model_type": "qwen2"}, True),
        ("PreTrained", {"model_type": "qwen3"}, False),
    ],
)
def test_config_json_has_a_say_in_the_class(folder, tmp_path, name, network, is_rebuilt):
    path = folder("bytes", name, {"config": network})
    (keeps_the_files_split if is_rebuilt else agree)(path, tmp_path / "saved")


@pytest.mark.parametrize(("name", "check"), [("smol", keeps_the_files_split), ("roberta", agree)])
def test_a_public_folder_agrees(tmp_path, name, check):
    from huggingface_hub import hf_hub_download

    names = ("config.json", "tokenizer_config.json", "tokenizer.json")
    files = [hf_hub_download(hub_repo(name), each) for each in names]
    check(Path(files[0]).parent, tmp_path / "saved")


@pytest.mark.parametrize(
    ("name", "settings", "told"),
    [
        ("Whisper", {}, "does not follow the class WhisperTokenizer"),
        (None, {"files": {"config": {"model_type": "clip"}}}, "does not follow the type clip"),
        ("PreTrained", {"split_special_tokens": True}, "does not follow split_special_tokens"),
        ("PreTrained", {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "code that auto_map"),
        ("Bert", {}, "for another kind of model"),
        ("PreTrained", {"files": {"added_tokens": {"<x>": 700}}}, "disagree about the id of <x>"),
    ],
)
def test_what_cannot_be_followed_is_told(folder, file_of, name, settings, told):
    with pytest.warns(UserWarning, match=f"theirs: .*{told}"):
        ours = tokmill.load(folder("bytes", name, **settings))
    assert ours.encode("A mill") == Tokenizer.from_str(file_of("bytes")).encode("A mill").ids


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"truncation_side": "up"}, "left or right"),
        ({"files": {MAP: [1]}}, f"{MAP}.json is no"),
        ({"files": {"added_tokens": {"<x>": "x"}}}, "'<x>' in added_tokens.json"),
    ],
)
def test_a_bad_file_beside_it_is_named(folder, settings, message):
    with pytest.raises(TokmillError, match=f"{message}.*; mend that file$"):
        tokmill.load(folder("bytes", **settings))


@pytest.mark.parametrize("prefix", [True, False])
def test_a_prefix_space_that_is_not_applied_is_named(folder, prefix):
    with pytest.warns(UserWarning, match="follows the file") as told:
        tokmill.load(folder("bytes", "GPT2", add_prefix_space=prefix))
    assert ("does not apply add_prefix_space" in str(told[0].message)) == prefix


def test_the_pipeline_follows_every_file_and_tells_what_it_cannot(mill, hub, folder, tmp_path):
    files = {"added_tokens": {"<x>": 600}, "config": {"model_type": "idefics"}}
    path = folder("characters", files=files, truncation_side="left", fix_mistral_regex=True)
    hub.create("model", "org/tok", {each.name: each.read_bytes() for each in path.iterdir()})
    mill.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    mill.set(
        pretrained={"here": {"path": str(path)}, "there": {"hub": "org/tok"}},
        tokenizers={name: {"model": name} for name in ("here", "there")},
    )
    for name in ("here", "there"):
        assert "does not follow fix_mistral_regex" in mill.script("fetch_pretrained", name)
        mill.script("post_configure", name)
        assert meaning(mill.auto(name)) == meaning(AutoTokenizer.from_pretrained(path))


def test_a_llama_folder_is_exported_with_a_word_on_leading_spaces(folder, tmp_path):
    from sentencepiece import SentencePieceProcessor

    path = folder("characters", "Llama", legacy=False)
    with pytest.warns(UserWarning, match="starts with a space"):
        file = tokmill.load(path).export("sentencepiece", tmp_path / "t.model")
    theirs, text = AutoTokenizer.from_pretrained(path), "The  mill turns 水"
    reader = SentencePieceProcessor(str(file))
    assert reader.encode(text) == theirs.encode(text) == theirs.encode(f" {text}")
    assert reader.encode(f" {text}") != theirs.encode(f" {text}")


def short_name(name):
    """Of the class that transformers takes for a name."""
    found = auto.tokenizer_class_from_name(name).__name__
    is_plain = found in ("TokenizersBackend", "PythonBackend", "MistralCommonBackend")
    return model_types.PLAIN if is_plain else found.removesuffix("Tokenizer")


def test_our_lists_of_types_and_classes_are_those_of_transformers():
    assert model_types.OVERRULING == auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    assert [*model_types.PLAIN_REPOS] == auto.MODEL_IDS_TO_TOKENIZERS_BACKEND
    theirs = {kind: short_name(name) for kind, name in auto.TOKENIZER_MAPPING_NAMES.items() if name}
    followed = {kind: name for kind, name in theirs.items() if name in (*CLASSES, "PreTrained")}
    assert followed == model_types.CLASS_OF_TYPE
    for alias, name in model_types.ALIASES.items():
        assert short_name(alias if "Backend" in alias else f"{alias}Tokenizer") == name


@pytest.mark.parametrize("kind", [*sorted(model_types.OVERRULING), "gpt2", "qwen3", "llama"])
def test_saving_warns_beside_just_the_types_whose_split_is_rebuilt(folder, tmp_path, kind):
    ours, saved = tokmill.load(folder("bytes", "PreTrained")), tmp_path / "saved"
    saved.mkdir()
    (saved / "config.json").write_text(json.dumps({"model_type": kind}))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours.save(saved)
        again = tokmill.load(saved)
    ids = [*map(ours.encode, PLAIN_TEXTS)]
    differs = AutoTokenizer.from_pretrained(saved)(PLAIN_TEXTS).input_ids != ids
    assert [f"type {kind}" in str(each.message) for each in caught] == [True, True] * differs
    assert [*map(again.encode, PLAIN_TEXTS)] == ids


def test_saving_warns_of_a_tekken_json(folder):
    path = folder("bytes", "PreTrained", {"tekken": {}})
    with pytest.warns(UserWarning, match="may read tekken.json"):
        tokmill.load(path).save(path)


def test_commands_read_a_folder_the_same_way(mill, folder):
    path = folder("characters", "Llama", {"added_tokens": {"<x>": 600}}, fix_mistral_regex=True)
    said = mill.tokmill("show", path, "a<x>")
    assert said.split()[-1] == "600" and "does not follow fix_mistral_regex" in said
