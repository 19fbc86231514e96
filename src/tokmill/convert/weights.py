"""A model folder's weights and sizes, under the names that llama.cpp has for them.

It reads `config.json` and safetensors files, for the decoders of Llama's design. Matrices keep
their type; quantise the result with `llama-quantize`. A setting that llama.cpp would not follow is
refused.
"""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.convert.network.misfit import OVERRULE, misfit, sizes
from tokmill.convert.network.source import GENERATION, Network
from tokmill.convert.network.tensors import Stored, widened
from tokmill.core.arrays import Array
from tokmill.core.errors import first_line
from tokmill.core.records import Json
from tokmill.models.tokenizer import Tokenizer

ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}
TYPES = ("F32", "F16", "BF16")
ALONE = "for the tokenizer alone, add --vocab-only"
FIT_THEM = (
    "make weights that fit with: tokmill export transformers TOKENIZER FOLDER --weights MODEL, "
    "where MODEL is the original model, with the tokenizer that it came with; then export FOLDER"
)
TASK_HEADS = ("score", "classifier", "qa_outputs")
# What transformers takes where config.json is silent
DEFAULTS: dict[str, Json] = {
    "mistral": {"sliding_window": 4096},
    "qwen2": {"sliding_window": 4096, "max_window_layers": 28},
    "qwen3": {"sliding_window": 4096, "max_window_layers": 28, "head_dim": 128},
}
# llama.cpp computes as if these settings had these values.
FIXED = {
    "hidden_act": "silu",
    "is_causal": True,
    "partial_rotary_factor": 1,
    "attention_chunk_size": None,
    "per_layer_config": None,
    "quantization_config": None,
}


class _Tensor(NamedTuple):
    stored: Stored
    heads: int  # if each head's rows must be interleaved

    def converted(self) -> Array:
        """llama.cpp wants vectors as float32, and for Llama the two halves of a head in turn."""
        values = self.stored.read()
        if self.heads:
            halves = values.reshape(self.heads, 2, -1, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        return values if values.ndim > 1 else widened(values, self.stored.dtype, np.float32)


def _llama3_factors(rope: Json, width: int) -> Array:
    """By how much Llama 3.1 slows each rotation: long waves fully, short ones not at all."""
    waves = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, width, 2) / width)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    share = ((rope["original_max_position_embeddings"] / waves - low) / (high - low)).clip(0, 1)
    return np.array(1 / ((1 - share) / rope["factor"] + share), np.float32)


def _window(config: Json) -> int | None:
    """How many tokens back some layer attends, if that is limited."""
    if config["model_type"].startswith("qwen"):
        if kinds := config.get("layer_types"):
            slides = "sliding_attention" in kinds
        else:
            slides = config["num_hidden_layers"] > config["max_window_layers"]
        if not (slides and config.get("use_sliding_window")):
            return None
    window: int | None = config.get("sliding_window")
    return window


def _check_settings(config: Json, rope: Json) -> None:
    kind = config["model_type"]
    # It has no bias on the output of Qwen3's attention.
    for name, value in (FIXED | ({"attention_bias": False} if kind == "qwen3" else {})).items():
        if (stated := (config | rope).get(name)) not in (value, None):
            raise RefusedError(
                f"{MODEL_CONFIG} has {name}: {json.dumps(stated)[:40]}, and llama.cpp cannot run "
                f"{kind} with that; {ALONE}"
            )
    if "AutoModelForCausalLM" in (config.get("auto_map") or {}):
        raise RefusedError(
            f"{MODEL_CONFIG} names code of its own, which llama.cpp cannot run; remove auto_map if "
            f"the model also runs as a plain {kind}"
        )
    if (window := _window(config)) and window < config["max_position_embeddings"]:
        raise RefusedError(
            f"{MODEL_CONFIG} has sliding_window: {window}, and llama.cpp runs {kind} without one, "
            f"which differs on longer texts; set max_position_embeddings to {window} there"
        )


def _shapes(config: Json, rows: int, heads: int, groups: int, width: int) -> dict[str, list[int]]:
    """Of the tensors that transformers would use, by their names in llama.cpp."""
    kind, hidden, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    inputs = {"attn_q": heads, "attn_k": groups, "attn_v": groups}
    attention = {name: [count * width, hidden] for name, count in inputs.items()}
    attention["attn_output"] = [hidden, heads * width]
    mlp = {"ffn_gate": [inner, hidden], "ffn_up": [inner, hidden], "ffn_down": [hidden, inner]}
    layer = attention | mlp | {"attn_norm": [hidden], "ffn_norm": [hidden]}
    layer |= {"attn_q_norm": [width], "attn_k_norm": [width]} if kind == "qwen3" else {}
    biased = [*inputs] if kind == "qwen2" else []
    for setting, names in (("attention_bias", attention), ("mlp_bias", mlp)):
        biased += names if kind == "llama" and config.get(setting) else ()
    shapes = {"token_embd.weight": [rows, hidden], "output.weight": [rows, hidden]}
    for number in range(config["num_hidden_layers"]):
        shapes |= {f"blk.{number}.{name}.weight": shape for name, shape in layer.items()}
        shapes |= {f"blk.{number}.{name}.bias": layer[name][:1] for name in biased}
    return shapes | {"output_norm.weight": [hidden]}


def _stops(config: Json) -> list[int]:
    stated = config.get("eos_token_id")
    ids = stated if isinstance(stated, list) else [stated]
    return [*dict.fromkeys(int(each) for each in ids if each is not None and each >= 0)]


class Weights:
    def __init__(self, network: Network) -> None:
        try:
            self._read(network)
        except (KeyError, ValueError, TypeError, AttributeError, IndexError) as error:
            problem = f"its settings or weights are damaged or incomplete ({first_line(error)})"
            raise RefusedError(f"{problem}; save the model again with save_pretrained") from None

    def _read(self, network: Network) -> None:
        import gguf

        config = network.json(MODEL_CONFIG)
        if (kind := config["model_type"]) not in ARCHITECTURES:
            raise RefusedError(
                f"its weights are of type {kind}, and tokmill converts {', '.join(ARCHITECTURES)}; "
                + ALONE
            )
        self._config = config = DEFAULTS.get(kind, {}) | config
        self.architecture, heads = ARCHITECTURES[kind], config["num_attention_heads"]
        groups = config.get("num_key_value_heads") or heads
        width = config.get("head_dim") or config["hidden_size"] // heads
        rope = {"rope_theta": config.get("rope_theta", 10_000)}
        rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
        if "original_max_position_embeddings" in config:  # transformers prefers it there
            rope["original_max_position_embeddings"] = config["original_max_position_embeddings"]
        _check_settings(config, rope)
        self._sizes = {
            "block_count": config["num_hidden_layers"],
            "context_length": config["max_position_embeddings"],
            "embedding_length": config["hidden_size"],
            "feed_forward_length": config["intermediate_size"],
            "head_count": heads,
            "head_count_kv": groups,
            "key_length": width,
            "value_length": width,
            "rope_dimension_count": width,
            "rope_freq_base": float(rope["rope_theta"]),
            "layer_norm_rms_eps": float(config["rms_norm_eps"]),
        }
        if kind == "mistral" and (window := _window(config)):
            self._sizes["sliding_window"] = window
        known = {name: each for each, name in gguf.MODEL_ARCH_NAMES.items()}[self.architecture]
        names = gguf.get_tensor_name_map(known, config["num_hidden_layers"])
        interleaved = {"attn_q": heads, "attn_k": groups} if self.architecture == "llama" else {}
        self._tensors: dict[str, _Tensor] = {}
        for key, tensor in network.tensors().items():
            if key.endswith(".inv_freq"):
                continue
            if key.partition(".")[0] in TASK_HEADS:
                problem = f"it is a classifier (it has {key}), and tokmill converts only models"
                raise RefusedError(f"{problem} that generate text; {ALONE}")
            if tensor.dtype not in TYPES:
                raise RefusedError(f"{key} is of type {tensor.dtype}; save the model unquantised")
            if not (name := names.get_name(key, try_suffixes=(".weight", ".bias"))):
                raise RefusedError(f"llama.cpp has no place for {key}; merge any adapter first")
            self._tensors[name] = _Tensor(tensor, interleaved.get(name.split(".")[-2], 0))
        self.rows = self._tensors["token_embd.weight"].stored.shape[0]
        shapes = _shapes(config, config.get("vocab_size", self.rows), heads, groups, width)
        if config.get("tie_word_embeddings") and "output.weight" not in self._tensors:
            del shapes["output.weight"]
        found = {name: [*each.stored.shape] for name, each in self._tensors.items()}
        for name in (each for each in shapes | found if shapes.get(each) != found.get(each)):
            raise RefusedError(
                f"for {name}, {MODEL_CONFIG} implies {shapes.get(name, 'none')}, and the weights "
                f"have {found.get(name, 'none')}; save the whole model again with save_pretrained"
            )
        scaling = rope.get("rope_type") or rope.get("type") or "default"
        if scaling not in ("default", "llama3"):
            raise RefusedError(f"tokmill does not convert the RoPE scaling {scaling}")
        self._factors = _llama3_factors(rope, width) if scaling == "llama3" else None
        generating = GENERATION in network.files and _stops(network.json(GENERATION))
        self.stops = generating or _stops(config)  # the ids at which it ends a text
        self.stops_file = GENERATION if generating else MODEL_CONFIG

    def check_fit(self, tokenizer: Tokenizer) -> None:
        model, embeddings = tokenizer.model, self._tensors["token_embd.weight"]
        head = self._tensors.get("output.weight", embeddings)
        if self.rows < model.size:
            problem = f"{sizes(model, self.rows)}; {FIT_THEM}"
        elif found := misfit(tokenizer, self._config, embeddings.stored, head.stored):
            problem = f"{found}; {FIT_THEM}; or {OVERRULE}"
        elif lost := [each for each in self.stops if each not in model.ids.values()]:
            problem = f"{self.stops_file} ends text at id {lost[0]:,}, which is no token of it"
            problem += f"; {FIT_THEM}"
        else:
            return
        raise RefusedError(f"the weights do not fit the tokenizer: {problem}")

    def describe(self, writer: Any) -> None:
        """Tell a `gguf.GGUFWriter` the sizes, and which tensors will follow."""
        import gguf

        for name, value in self._sizes.items():
            getattr(writer, f"add_{name}")(value)
        for name, ((_, kind, shape, _, length), _) in self._tensors.items():
            kind, length = (kind, length) if len(shape) > 1 else ("F32", 4 * shape[0])
            writer.add_tensor_info(name, shape, None, length, gguf.GGMLQuantizationType[kind])
        if (factors := self._factors) is not None:
            writer.add_tensor_info("rope_freqs.weight", factors.shape, np.float32, factors.nbytes)

    def tensors(self) -> Iterator[Array]:
        """One at a time, so that the model need not fit in memory."""
        yield from (each.converted() for each in self._tensors.values())
        if self._factors is not None:
            yield self._factors
