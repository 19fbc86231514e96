"""`export transformers`, on weights that NumPy wrote. test_network_runs.py has real models."""

import json
import shutil
import sys
import warnings
from contextlib import chdir
from functools import cache
from unittest.mock import ANY

import numpy as np
import pytest
from helpers import EOS, django_texts, real_texts
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

import tokmill
from tokmill.convert.network import fitting
from tokmill.core.files import files_under
from tokmill.pipeline.pin import current_pins
from tokmill.pipeline.project import load_project

pytestmark = pytest.mark.filterwarnings("ignore")
TABLE, HEAD = "model.embed_tokens.weight", "lm_head.weight"
CHARACTERS = {"alphabet": "characters", "split": "sentencepiece"}


def texts():
    return [*real_texts()[:3], *django_texts("ru")[:300]]


@cache
def first():
    return tokmill.train_bpe(
        real_texts()[:20], 600, split="gpt2", special_tokens=[EOS], eos_token=EOS
    )


@cache
def adapted():
    """Trimmed, and then extended."""
    return tokmill.extend(tokmill.trim(first(), real_texts()[:3], 400), texts(), 500)


def model(folder, tokenizer=None, rows=None, config=None, tensors=None):
    tokenizer = tokenizer or first()
    tokenizer.save(folder)
    rows, draw = rows or len(tokenizer), np.random.default_rng(0).normal
    stored = {name: draw(size=(rows, 4)).astype("f4") for name in (TABLE, HEAD)} | (tensors or {})
    save_file({k: v for k, v in stored.items() if v is not None}, folder / "model.safetensors")
    stated = {"model_type": "llama", "vocab_size": rows} | (config or {})
    (folder / "config.json").write_text(json.dumps(stated))
    return folder


def table(folder, name=TABLE):
    return load_file(folder / "model.safetensors")[name]


def contents(folder):
    return {name: path.read_bytes() for name, path in files_under(folder).items()}


def test_a_known_token_keeps_its_row_and_another_gets_the_mean_of_its_pieces(mill):
    old = model(mill / "old", rows=640, tensors={"model.norm.weight": np.arange(4, dtype="i1")})
    adapted().save(mill / "new")
    for name in ("LICENSE", "1_Pooling/config.json", "pytorch_model.bin"):
        mill.write(f"old/{name}", name)
    script = (
        "import sys; sys.modules['torch'] = None; from tokmill.commands.cli import main; main()"
    )
    arguments = "export transformers new out --weights old"
    said = mill.run(sys.executable, "-c", script, *arguments.split())

    judge, vocab = Tokenizer.from_file(str(old / "tokenizer.json")), adapted().get_vocab()
    known = len(vocab.keys() & first().get_vocab())
    assert 400 <= known < 500
    assert f"copied {known} rows, made {500 - known}, and dropped {640 - known}" in said
    for name in (TABLE, HEAD):
        before, after = table(old, name), table(mill / "out", name)
        expected = [before[[each.id for each in judge.model.tokenize(x)]].mean(0) for x in vocab]
        expected[vocab[EOS]] = before[judge.token_to_id(EOS)]
        np.testing.assert_allclose(after, expected, atol=1e-6)
    assert table(mill / "out", "model.norm.weight").tolist() == [0, 1, 2, 3]
    written = contents(mill / "out")
    assert written["1_Pooling/config.json"] == b"1_Pooling/config.json" and "LICENSE" in written
    assert not written.keys() & {"pytorch_model.bin", "old_ids.json", "new_tokens.json"}


def test_a_model_on_the_hub_gives_the_same_folder(mill, hub):
    hub.create("model", "org/net", contents(model(mill / "old")))
    adapted().save(mill / "new")
    hub.create("model", "org/tok", contents(mill / "new"))
    mill.tokmill("export", "transformers", "org/tok", "a", "--weights", "org/net")
    adapted().export("transformers", mill / "b", weights=mill / "old")
    assert table(mill / "a").tobytes() == table(mill / "b").tobytes()
    said = mill.tokmill("export", "transformers", "new", "c", "--weights", "org/no", ok=False)
    assert "org/no is no folder here" in said


@pytest.mark.parametrize("before", ["bytes", "characters", "unigram", "wordpiece"])
def test_tokens_are_matched_across_families_by_their_bytes(tmp_path, before):
    words = ["the mill turns the miller", "the water turns"] * 3
    old, the = {
        "bytes": lambda: (tokmill.train_bpe(words, 280, split="gpt2"), "Ġthe"),
        "characters": lambda: (tokmill.train_bpe(words, 300, **CHARACTERS), "▁the"),
        "unigram": lambda: (tokmill.train_unigram(words, 290), "▁the"),
        "wordpiece": lambda: (tokmill.train_wordpiece(words, 80), "the"),
    }[before]()
    rows = table(model(tmp_path / "old", old))
    for family, new, mark in (
        ("bytes", tokmill.train_bpe(["a the millet"] * 3, 270, split="gpt2"), "Ġ"),
        ("characters", tokmill.train_bpe(["a the millet"] * 3, 290, **CHARACTERS), "▁"),
        ("wordpiece", tokmill.train_wordpiece(["a the millet"] * 3, 60), ""),
    ):
        found = table(new.export("transformers", tmp_path / family, weights=tmp_path / "old"))
        assert found[new.token_to_id(f"{mark}the")].tolist() == rows[old.token_to_id(the)].tolist()
        judge = Tokenizer.from_file(str(tmp_path / "old/tokenizer.json"))
        pieces = judge.encode(
            " millet" if before == "bytes" else "millet", add_special_tokens=False
        )
        assert len(pieces) > 1
        np.testing.assert_allclose(
            found[new.token_to_id(f"{mark}millet")], rows[pieces.ids].mean(0), atol=1e-6
        )


def test_a_token_with_no_pieces_gets_the_mean_of_the_rows_that_are_no_padding(tmp_path):
    old = tokmill.train_wordpiece(["the mill"], 30)
    rows = table(model(tmp_path / "old", old, rows=len(old) + 2))
    found = table(first().export("transformers", tmp_path / "out", weights=tmp_path / "old"))
    np.testing.assert_allclose(found[first().token_to_id("z")], rows[:-2].mean(0), atol=1e-6)


def test_ids_in_the_configs_follow_their_tokens(tmp_path):
    first().save(tmp_path / "old")
    old = tokmill.load(tmp_path / "old", add_special_tokens=["<|end|>", "<|image|>"])
    new = tokmill.trim(old, texts(), 400, add_special_tokens=["<|stop|>"], eos_token="<|stop|>")
    gone = next(i for token, i in old.get_vocab().items() if new.token_to_id(token) is None)
    a, b = (
        {name: each.token_to_id(f"<|{name}|>") for name in ("endoftext", "end", "image", "stop")}
        for each in (old, new)
    )
    text = {"vocab_size": 601, "bos_token_id": a["end"], "pad_token_id": -1, "type_vocab_size": 2}
    config = {"vocab_size": None, "image_token_index": a["image"], "text_config": text}
    config |= {"eos_token_id": a["endoftext"], "vision_config": {"vocab_size": 601}}
    model(tmp_path / "old", old, 601, config)  # as in Gemma, the last token has no row
    generation = {"eos_token_id": [a["endoftext"], a["end"]], "top_k": 600}
    generation |= {"suppress_tokens": [gone, a["end"]], "bad_words_ids": [[gone, 5], [a["end"]]]}
    (tmp_path / "old/generation_config.json").write_text(json.dumps(generation))

    with pytest.warns(
        UserWarning, match=f"suppress_tokens in generation_config.json loses .*{gone}"
    ):
        out = new.export("transformers", tmp_path / "out", weights=tmp_path / "old")
    assert b["end"] != a["end"]
    assert json.loads((out / "config.json").read_bytes()) == config | {
        "tokmill": ANY,
        "model_type": "llama",
        "image_token_index": b["image"],
        "eos_token_id": b["stop"],
        "text_config": text
        | {"vocab_size": 401, "bos_token_id": b["end"], "eos_token_id": b["stop"]},
    }
    assert json.loads((out / "generation_config.json").read_bytes()) == {
        "eos_token_id": [b["stop"], b["endoftext"], b["end"]],
        "top_k": 600,
        "suppress_tokens": [b["end"]],
        "bad_words_ids": [[b["end"]]],
    }


def test_a_split_that_transformers_would_rebuild_is_warned_of(tmp_path):
    old = model(tmp_path / "old", config={"model_type": "qwen2"})
    with pytest.warns(UserWarning, match="load it with PreTrainedTokenizerFast"):
        adapted().export("transformers", tmp_path / "out", weights=old)


def test_an_export_may_gain_tokens_at_its_end_but_not_another_vocabulary(tmp_path):
    out = adapted().export("transformers", tmp_path / "out", weights=model(tmp_path / "old"))
    stamp = {"tokmill": json.loads((out / "config.json").read_bytes())["tokmill"]}
    grown = model(tmp_path / "grown", tokmill.load(out, add_special_tokens=["<|a|>"]), config=stamp)
    assert len(table(first().export("transformers", tmp_path / "a", weights=grown))) == 600
    tokmill.trim(first(), texts(), 500).save(out)
    with pytest.raises(tokmill.TokmillError, match="exported for another vocabulary"):
        first().export("transformers", tmp_path / "b", weights=out)


def told(tokenizer, old):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tokenizer.export("transformers", old.parent / "out", weights=old)
    return "\n".join(str(each.message) for each in caught)


def test_what_the_models_own_tokenizer_has_is_not_lost_silently(tmp_path):
    first().save(bare := tmp_path / "bare")
    own = {"add_special_tokens": ["<s>", "<mask>"], "bos_token": "<s>", "add_bos": True}
    rest = {"mask_token": "<mask>", "model_max_length": 64}
    old = model(tmp_path / "old", tokmill.load(bare, **own, **rest))
    path = old / "tokenizer.json"
    (content := json.loads(path.read_bytes()))["added_tokens"][-1]["lstrip"] = True
    path.write_text(json.dumps(content))

    said = told(first(), old)
    assert "a text as <s> TEXT, and this one as TEXT; " in said and "set add_bos" in said
    assert "lacks 2 special tokens of the model's (<s>, <mask>); set add_special_tokens" in said
    said = told(tokmill.load(bare, **own), old)
    assert said.startswith(
        "this tokenizer lacks the model's mask_token, lstrip of <mask>, model_max"
    )
    assert not told(tokmill.trim(old, texts(), 400), old)


def test_a_pad_id_that_bloats_the_table_of_positions_is_warned_of(tmp_path):
    first().save(tmp_path / "bare")
    positions = {"embeddings.position_embeddings.weight": np.ones((10, 4), "f4")}
    config = {"model_type": "roberta", "pad_token_id": 0}
    own = tokmill.load(tmp_path / "bare", pad_token=EOS)
    old = model(tmp_path / "old", own, config=config, tensors=positions)
    said = told(tokmill.load(old, add_special_tokens=["[PAD]"], pad_token="[PAD]"), old)
    assert "adds 600 unused rows (9.6 kB)" in said and f"keep {EOS} as pad_token" in said


def test_the_card_of_an_export_tells_its_base_and_its_untrained_rows_until_they_change(mill, hub):
    hub.create("model", "org/net", contents(model(mill / "old")))
    adapted().save(mill / "new")
    mill.tokmill("export", "transformers", "new", "out", "--weights", "org/net")
    made = len(adapted().get_vocab().keys() - first().get_vocab())
    entry = {"artifact": "tokenizers/m", "repo": "me/net", "weights": {"path": "out"}}
    mill.set(pretrained={"m": {"path": "new"}}, tokenizers={"m": {"model": "m"}})
    mill.set(publish={"p": entry}).build()
    card = (path := mill / "data/release/p/README.md").read_text()
    assert "base_model: org/net" in card and f"Of those, {made} are means" in card
    save_file({TABLE: table(mill / "out") + 1}, mill / "out/model.safetensors")  # as training would
    mill.build()
    assert "base_model: org/net" in path.read_text() and "not trained" not in path.read_text()


def cut_short(folder):
    (path := folder / "model.safetensors").write_bytes(path.read_bytes()[:-4])


ONES = np.ones((600, 4), "f4")


@pytest.mark.parametrize(
    ("settings", "then", "told"),
    [
        ({"tensors": {"model.router.map": ONES.T.copy()}}, None, "whether model.router.map"),
        ({"tensors": {TABLE: None, "model.words": ONES}}, None, "holds the embeddings"),
        ({"tensors": {HEAD: ONES[:592]}}, None, "why lm_head.weight has other rows"),
        ({"tensors": {HEAD: ONES.astype("i1")}}, None, "unquantised"),
        ({"config": {"vocab_size": 608}}, None, "has vocab_size 608"),
        ({"rows": 500}, None, "put back the tokenizer"),
        ({"rows": 1280}, None, "the last are no padding; put back the tokenizer"),
        ({"config": {"tokmill": 3}}, None, "is damaged; remove that key"),
        ({}, lambda folder: adapted().save(folder), "put back the tokenizer"),
        (
            {},
            lambda folder: [each.unlink() for each in folder.glob("*[rbs].[jt]*")],
            "no tokenizer",
        ),
        ({}, lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        ({}, lambda folder: (folder / "config.json").write_text("["), "config.json is damaged"),
        ({}, cut_short, "model.safetensors is damaged"),
        ({"config": {"model_type": "mpnet", "pad_token_id": 599}}, None, "with the id 599"),
        ({}, shutil.rmtree, "is no folder"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused_and_nothing_written(
    tmp_path, settings, then, told
):
    old = model(tmp_path / "old", **settings)
    if then:
        then(old)
    with pytest.raises(tokmill.TokmillError, match=told):
        adapted().export("transformers", tmp_path / "out", weights=old)
    assert {each.name for each in tmp_path.iterdir()} <= {"old"}


def test_only_an_unchanged_export_is_replaced_and_a_failure_leaves_it_whole(tmp_path, monkeypatch):
    old, out = model(tmp_path / "old"), tmp_path / "out"
    first().export("transformers", out, weights=old)
    assert table(out).tobytes() == table(old).tobytes()
    before = contents(adapted().export("transformers", out, weights=old))
    assert len(table(out)) == 500

    def full_disk(path, *_):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(fitting, "write_file", full_disk)
        first().export("transformers", out, weights=old)
    assert contents(out) == before and {each.name for each in tmp_path.iterdir()} == {"old", "out"}

    with pytest.raises(tokmill.TokmillError, match="holds the model that is read"):
        first().export("transformers", out, weights=out)
    save_file({TABLE: table(out) + 1}, out / "model.safetensors")  # as training would
    with pytest.raises(tokmill.TokmillError, match="have changed since; name a new folder"):
        first().export("transformers", out, weights=old)


def test_weights_go_with_transformers_and_with_no_other_format(tmp_path):
    with pytest.raises(tokmill.TokmillError, match="with --weights"):
        first().export("transformers", tmp_path / "out")
    with pytest.raises(tokmill.TokmillError, match="export transformers, and then that folder"):
        first().export("gguf", tmp_path / "out", weights=tmp_path)


def test_a_release_holds_the_fitted_model_and_is_stale_once_the_weights_change(mill, hub):
    old = model(mill / "secret")
    adapted().save(mill / "new")
    entry = {"artifact": "tokenizers/m", "repo": "me/net", "weights": {"path": "secret"}}
    mill.set(pretrained={"m": {"path": "new"}}, tokenizers={"m": {"model": "m"}})
    assert "copied 4" in mill.set(publish={"p": entry}).build()
    mill.script("publish", "p", "--upload")

    files = hub.repos["model", "me/net"].files
    exported = contents(adapted().export("transformers", mill / "out", weights=old))
    assert all(files[name] == exported[name] for name in ("model.safetensors", "config.json"))
    assert b"are not trained" in files["README.md"]
    assert not any(b"secret" in content for content in files.values())
    save_file({TABLE: table(old) + 1}, old / "model.safetensors")
    assert "stale: secret changed" in mill.script("publish", "p", "--upload", ok=False)


def test_a_release_names_the_hub_model_that_it_is_from(mill, hub):
    hub.create("model", "org/net", contents(model(mill / "old")))
    entry = {"artifact": "tokenizers/m", "repo": "me/net", "weights": {"hub": "org/net"}}
    mill.corpus(texts()).bpe().build()
    mill.set(publish={"p": entry}).script("publish", "p")
    card = (mill / "data/release/p/README.md").read_text()
    assert "base_model: org/net" in card and hub.repos["model", "org/net"].refs["main"] in card
    assert len(table(mill / "data/release/p")) == 400


def test_a_releases_pin_follows_its_weights(mill):
    def pin():
        with chdir(mill.folder):
            return current_pins(load_project())["weights"]["p"]

    entry = {"artifact": "tokenizers/m", "repo": "me/net", "weights": {"path": "old"}}
    mill.corpus(texts()).bpe().set(publish={"p": entry})
    pins = [pin()]
    old = model(mill / "old")
    pins += [pin(), pin()]
    save_file({TABLE: table(old) + 1}, old / "model.safetensors")
    assert pins[0] != pins[1] == pins[2] != pin()
