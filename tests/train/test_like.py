"""`like` gives a new vocabulary all else of a tokenizer that exists."""

import json

import pytest
import yaml
from helpers import EOS, ROOT, real_texts, saved_files
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer

import tokmill
from tokmill.core.errors import TokmillError
from tokmill.pipeline.pin import current_pins
from tokmill.pipeline.project import load_project
from tokmill.pipeline.tracking import untracked

OLD, NEW = real_texts()[:10], real_texts()[-10:]
TEMPLATE = "{{ bos_token }}{% for each in messages %}{{ each.content }}<mask>{% endfor %}"
KINDS = {
    "bytes": ("bpe", {"split": "qwen2"}),
    "characters": ("bpe", {"alphabet": "characters"}),
    "unigram": ("unigram", {}),
    "wordpiece": ("wordpiece", {}),
}


def write_theirs(mill, kind="bytes"):
    """With its special tokens last, flags on them, and steps that no setting has."""
    section, settings = KINDS[kind]
    getattr(tokmill, f"train_{section}")(OLD, 500, **settings).save(mill / "made")
    made = Tokenizer.from_file(str(mill / "made/tokenizer.json"))
    made.add_special_tokens(["<s>", EOS, AddedToken("<mask>", lstrip=True)])
    made.add_tokens(["<think>"])
    made.post_processor = processors.TemplateProcessing(
        f"<s> $A {EOS}", special_tokens=[(each, made.token_to_id(each)) for each in ("<s>", EOS)]
    )
    steps = [normalizers.Replace("q", "k"), made.normalizer]
    made.normalizer = normalizers.Sequence([*filter(None, steps)])
    if kind == "bytes":
        made.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)]
        )
    mill.write("theirs/tokenizer.json", made.to_str())
    config = {"bos_token": "<s>", "eos_token": EOS, "chat_template": TEMPLATE}
    mill.write("theirs/tokenizer_config.json", json.dumps(config | {"model_max_length": 9000}))
    entry = {"like": "p", "words": {"corpus": "c"}, "vocab_size": 600}
    mill.corpus(NEW).set(pretrained={"p": {"path": "theirs"}}, **{section: {"m": entry}})
    return section


@pytest.mark.filterwarnings("ignore:the text after <think>")
@pytest.mark.parametrize("kind", KINDS)
def test_all_but_the_vocabulary_stays_in_the_pipeline_and_in_python(mill, kind):
    section = write_theirs(mill, kind)
    mill.params[section]["m"]["special_tokens"] = ["<|pad|>"]
    mill.set(tokenizers={"m": {"model": "m", "pad_token": "<|pad|>"}}).build()
    old, new = mill.spec("models/p"), mill.spec("tokenizers/m")
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        assert new[part] == old[part]
    *kept, pad = new["added_tokens"]
    assert kept == [each | {"id": index} for index, each in enumerate(old["added_tokens"])]
    auto = mill.auto("m")
    assert (len(auto), auto.pad_token_id, auto.model_max_length) == (600, pad["id"], 9000)
    tokens = auto.convert_ids_to_tokens(auto.encode("self"))
    assert [each.strip("▁") for each in tokens if each != "▁"] == ["<s>", "self", EOS]
    chat = auto.apply_chat_template([{"role": "user", "content": "hi"}], tokenize=False)
    assert chat == "<s>hi<mask>"
    made = getattr(tokmill, f"train_{section}")(
        NEW, 600, like=mill / "theirs", special_tokens=["<|pad|>"], pad_token="<|pad|>"
    )
    assert saved_files(made, mill / "saved") == mill.tokenizer_files("m")


def test_the_merges_are_those_that_transformers_trains_anew(mill):
    write_theirs(mill)
    theirs = AutoTokenizer.from_pretrained(mill / "theirs").train_new_from_iterator(
        NEW, 500, show_progress=False
    )
    merges = json.loads(theirs.backend_tokenizer.to_str())["model"]["merges"]
    mill.build()
    assert mill.spec("models/m")["model"]["merges"][: len(merges)] == merges != []


@pytest.mark.parametrize(
    ("section", "settings", "told"),
    [
        ("unigram", {}, "unigram.m.like: that is a BPE model; move this entry to bpe"),
        ("bpe", {"like": "org/name"}, r"bpe.m.like: .*NAME: \{hub: org/name\}"),
        ("bpe", {"like": "m"}, "pretrained has no entry named m"),
        ("bpe", {"alphabet": "characters"}, "bpe.m.alphabet: .* remove this"),
    ],
)
def test_what_does_not_fit_is_refused(mill, section, settings, told):
    write_theirs(mill)
    entry = mill.params["bpe"].pop("m") | settings
    with pytest.raises(TokmillError, match=told):
        mill.set(**{section: {"m": entry}}).build()


def test_a_change_to_the_tokenizer_reruns_only_what_is_like_it(mill, monkeypatch):
    def built():
        mill.build()
        return current_pins(load_project())["like"], mill.hashes("counts/m")

    write_theirs(mill)
    mill.set(bpe={"plain": {"words": {"corpus": "c"}, "vocab_size": 300}})
    monkeypatch.chdir(mill.folder)
    old_pins, old_counts = built()
    mill.write("theirs/chat_template.jinja", "{{ messages }}")
    pins, counts = built()
    assert pins["m"] != old_pins["m"] and pins["plain"] == old_pins["plain"]
    assert counts != old_counts  # on which training depends
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
    for section in ("bpe", "wordpiece", "unigram"):
        assert "like.${key}" in stages[f"count_{section}"]["do"]["params"][-1]["data/pins.json"]
    assert (mill / "data/models/m/chat_template.jinja").read_text() == "{{ messages }}"


def test_an_older_project_is_told_to_upgrade_and_trains_nothing_else(mill, monkeypatch):
    write_theirs(mill)
    mill.write("dvc.yaml", (ROOT / "tests/released/0.2/dvc.yaml").read_bytes())
    monkeypatch.chdir(mill.folder)
    [told] = untracked(load_project())
    assert "bpe.m.like" in told and "run tokmill upgrade" in told
    mill.scripts = ROOT / "tests/released/0.2/stages"
    with pytest.raises(TokmillError, match=r"bpe\.m\.like: .* run tokmill upgrade"):
        mill.build()
