"""What GGUF refuses of a model's folder. llama.cpp judges what it takes, in test_llama.py."""

import json
from dataclasses import replace

import gguf
import numpy as np
import pytest
from helpers import EOS, hub_repo, real_texts
from safetensors.numpy import load_file, save_file

import tokmill
from tokmill.commands.export import export
from tokmill.convert.checking import RefusedError
from tokmill.convert.gguf import write_gguf
from tokmill.convert.network.source import Network
from tokmill.convert.pretrained import read_folder
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.models.tokenizer import NewToken

TEXTS = real_texts()[::12]
ADVICE = "tokmill export transformers TOKENIZER FOLDER --weights MODEL"
SPECIALS = [EOS, "<|a|>", "<|b|>", "<|c|>", "<|im_end|>"]


@pytest.fixture(scope="module")
def base():
    return tokmill.train_bpe(TEXTS, 640, split="gpt2", special_tokens=SPECIALS, eos_token=EOS)


def save(folder, tokenizer, rows=640, blank=0, **settings):
    """With a Llama of one layer."""
    tokenizer.save(folder)
    table = np.random.default_rng(0).normal(size=(rows, 8)).astype("f4")
    table[rows - blank :] = 0.25
    matrices = [f"self_attn.{x}" for x in "qkvo"] + [f"mlp.{x}" for x in ("gate", "up", "down")]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    tensors = {f"layers.0.{each}_proj": np.ones((8, 8), "f4") for each in matrices}
    tensors |= {each: np.ones(8, "f4") for each in norms} | {"embed_tokens": table}
    save_file({f"model.{k}.weight": v for k, v in tensors.items()}, folder / "model.safetensors")
    config = {
        "model_type": "llama", "vocab_size": rows, "hidden_size": 8, "intermediate_size": 8,
        "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5, "tie_word_embeddings": True,
    }  # fmt: skip
    (folder / "config.json").write_text(json.dumps(config | settings))
    return folder


def refusal(folder):
    with pytest.raises(TokmillError) as caught:
        export("gguf", str(folder), str(folder / "m.gguf"), False)
    assert not [*folder.glob("*gguf*")]
    return str(caught.value)


def written(folder):
    export("gguf", str(folder), str(folder / "m.gguf"), False)
    return {k: v.contents() for k, v in gguf.GGUFReader(folder / "m.gguf").fields.items()}


def test_a_trimmed_tokenizer_is_refused_beside_uncut_weights_that_look_padded(base, tmp_path):
    trimmed = tokmill.trim(base, TEXTS[:3], 600)
    said = refusal(save(tmp_path, trimmed))
    assert "as before it was trimmed" in said and ADVICE in said
    for rows, blank in ((600, 0), (640, 40), (608, 0)):
        assert len(written(save(tmp_path, trimmed, rows, blank))["tokenizer.ggml.tokens"]) == rows


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rows": 639}, "640 tokens, and the embedding table 639 rows"),
        ({"rows": 700}, "the last are no padding"),
        ({"rows": 1280}, "the last are no padding"),
        ({"rows": 768, "eos_token_id": 700}, "config.json ends text at id 700"),
    ],
)
def test_the_weights_of_a_vocabulary_of_another_size_are_refused(base, tmp_path, settings, cause):
    said = refusal(save(tmp_path, base, **settings))
    assert cause in said and ADVICE in said


@pytest.mark.parametrize(("rows", "blank"), [(768, 0), (3000, 2360)])
def test_padding_is_a_few_rows_up_to_a_round_number_or_blank_ones(base, tmp_path, rows, blank):
    assert len(written(save(tmp_path, base, rows, blank))["tokenizer.ggml.tokens"]) == rows


@pytest.mark.torch  # with the other tests that download these weights
def test_trained_rows_show_whether_a_tokenizer_of_the_same_size_is_theirs(tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / name).symlink_to(hf_hub_download(hub_repo("smol"), name))
    own, weights = read_folder(tmp_path), Weights(Network.in_folder(tmp_path))
    weights.check_fit(own)
    tokens = sorted(own.model.vocab, key=own.model.vocab.get)
    for start, is_listed in ((2000, False), (48_000, True)):  # as after trim and extend, or `keep`
        order = [*tokens[:start], *tokens[:start - 1 : -1]]  # fmt: skip
        model = replace(own.model, vocab={each: index for index, each in enumerate(order)})
        new = [NewToken(n, order[n], "", []) for n in range(start, len(order)) if is_listed]
        with pytest.raises(RefusedError, match="trained for other tokens"):
            weights.check_fit(replace(own, model=model, new_tokens=new))


def test_an_export_is_refused_beside_another_vocabulary_of_its_size_unless_vouched_for(
    base, tmp_path
):
    one, other = (tokmill.trim(base, some, 600) for some in (TEXTS[:3], TEXTS[3:6]))
    out = one.export("transformers", tmp_path / "out", weights=save(tmp_path / "old", base))
    other.save(out)
    said = refusal(out)
    assert "exported for another vocabulary" in said
    config = json.loads((out / "config.json").read_bytes())
    setting = json.loads("{" + said.partition("they fit, set")[2].partition(" in ")[0] + "}")
    (out / "config.json").write_text(json.dumps(config | setting))
    assert len(written(out)["tokenizer.ggml.tokens"]) == 600


def test_a_classifier_is_refused_as_one(base, tmp_path):
    path = save(tmp_path, base) / "model.safetensors"
    save_file(load_file(path) | {"score.weight": np.ones((2, 8), "f4")}, path)
    assert "it is a classifier" in refusal(tmp_path)


def test_a_hub_name_gives_its_weights_as_a_folder_does(base, mill, hub):
    written(folder := save(mill / "old", base))
    hub.create("model", "org/net", {x.name: x.read_bytes() for x in folder.iterdir()})
    assert "with weights" in mill.tokmill("export", "gguf", "org/net", "a.gguf")
    assert (mill / "a.gguf").read_bytes() == (folder / "m.gguf").read_bytes()


SLIDING = {"use_sliding_window": True, "sliding_window": 64}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "mistral"}, "set max_position_embeddings to 4096"),
        ({"model_type": "qwen2", "max_window_layers": 0} | SLIDING, "sliding_window: 64"),
        ({"model_type": "qwen3", "layer_types": ["sliding_attention"]} | SLIDING, "window: 64"),
        ({"model_type": "qwen3", "attention_bias": True}, "attention_bias: true"),
        ({"is_causal": False}, "is_causal: false"),
        ({"hidden_act": "gelu"}, 'hidden_act: "gelu"'),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor: 0.5"),
        ({"rope_parameters": {"rope_theta": 9}, "rope_scaling": {"type": "yarn"}}, "scaling yarn"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "code of its own"),
        ({"tie_word_embeddings": False}, "output.weight, config.json implies [640, 8]"),
        ({"mlp_bias": True}, "blk.0.ffn_gate.bias"),
        ({"num_hidden_layers": 2}, "blk.1.attn_q.weight"),
        ({"vocab_size": 900}, "implies [900, 8], and the weights have [640, 8]"),
        ({"eos_token_id": [0, 1, 2, 3]}, "ids 1, 2, 3 too, and llama.cpp has room for 2"),
        ({"eos_token_id": "end"}, "damaged"),
    ],
    ids=str,
)
def test_a_setting_that_llama_cpp_would_not_follow_is_refused(base, tmp_path, settings, cause):
    assert cause in refusal(save(tmp_path, base, **settings))


def test_a_window_that_holds_the_whole_context_is_written(base, tmp_path):
    found = written(save(tmp_path, base, model_type="mistral", max_position_embeddings=4096))
    assert found["llama.attention.sliding_window"] == found["llama.context_length"] == 4096


def test_stop_ids_are_those_of_generate_and_an_ordinary_one_is_warned_of(base, tmp_path, capsys):
    save(tmp_path, base, eos_token_id=3)
    for stated, expected in (({}, [3]), ({"eos_token_id": [4, 0, 1, 300]}, [1, 300])):
        (tmp_path / "generation_config.json").write_text(json.dumps(stated))
        found = written(tmp_path)
        keys = [f"tokenizer.ggml.{each}_token_id" for each in ("eos", "eot", "eom")]
        assert [found[each] for each in keys if each in found] == [0, *expected]
        assert ("(id 300), which is ordinary" in capsys.readouterr().err) == (300 in expected)


def test_tokens_that_llama_cpp_would_not_put_around_a_text_are_warned_of(tmp_path):
    roles = {"eos_token": EOS, "cls_token": "<|a|>", "sep_token": "<|b|>"}
    tokmill.train_bpe(TEXTS, 300, split="gpt2", special_tokens=SPECIALS, **roles).save(tmp_path)
    before, after = write_gguf(tmp_path / "v.gguf", read_folder(tmp_path))
    assert "not put <|a|> before" in before and "not put <|b|> after" in after


def test_an_ordinary_token_that_llama_cpp_stops_at_is_warned_of(base, tmp_path):
    base.save(tmp_path)
    tokenizer = read_folder(tmp_path)
    model = replace(tokenizer.model, vocab={**tokenizer.model.vocab, "</s>": 640})
    (warning,) = write_gguf(tmp_path / "v.gguf", replace(tokenizer, model=model))
    assert "takes </s> for a special token" in warning


def test_ignore_merges_is_refused_only_where_it_would_change_ids(base, tmp_path):
    base.save(tmp_path)
    tokenizer = read_folder(tmp_path)
    model = replace(tokenizer.model, ignore_merges=True)
    assert write_gguf(tmp_path / "v.gguf", replace(tokenizer, model=model)) == []
    model = replace(model, vocab={**model.vocab, "Ġtokmill": 640})
    with pytest.raises(RefusedError, match=r"ignore_merges off.* ' tokmill'"):
        write_gguf(tmp_path / "v.gguf", replace(tokenizer, model=model))
