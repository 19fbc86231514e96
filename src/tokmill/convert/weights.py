"""A model folder's weights and sizes, under the names that llama.cpp has for them.

It reads `config.json` and safetensors files, for the decoders of Llama's design. Matrices keep
their type; quantise the result with `llama-quantize`.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.core.arrays import Array
from tokmill.core.errors import first_line
from tokmill.core.records import Json

ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}
TYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}  # NumPy has no bfloat16


class _Tensor(NamedTuple):
    values: Array  # mapped from the file
    type: str
    heads: int = 0  # if each head's rows must be interleaved

    def converted(self) -> Array:
        """llama.cpp wants vectors as float32, and for Llama the two halves of a head in turn."""
        values = self.values
        if self.heads:
            halves = values.reshape(self.heads, 2, -1, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if values.ndim > 1:
            return np.array(values)
        wide = (values.astype(np.uint32) << 16).view(np.float32) if self.type == "BF16" else values
        return np.array(wide, np.float32)


def _stored(folder: Path) -> dict[str, _Tensor]:
    from gguf.utility import SafetensorsLocal

    index, found = folder / "model.safetensors.index.json", {}
    names = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    for name in sorted({*names}) or ["model.safetensors"]:
        content = np.memmap(folder / name, np.uint8, "r")  # once, for one file descriptor
        for key, tensor in SafetensorsLocal(folder / name).tensors.items():
            if key.endswith(".inv_freq"):
                continue
            if tensor.dtype not in TYPES:
                raise RefusedError(f"{key} is of type {tensor.dtype}; save the model unquantised")
            where = tensor.data_range
            values = content[where.offset : where.offset + where.size].view(TYPES[tensor.dtype])
            found[key] = _Tensor(values.reshape(tensor.shape), tensor.dtype)
    return found


def _llama3_factors(rope: Json, width: int) -> Array:
    """By how much Llama 3.1 slows each rotation: long waves fully, short ones not at all."""
    waves = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, width, 2) / width)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    share = ((rope["original_max_position_embeddings"] / waves - low) / (high - low)).clip(0, 1)
    return np.array(1 / ((1 - share) / rope["factor"] + share), np.float32)


class Weights:
    def __init__(self, folder: Path) -> None:
        try:
            self._read(folder)
        except FileNotFoundError as error:
            name = Path(error.filename).name
            raise RefusedError(f"it has no {name}; save the model with save_pretrained") from None
        except (KeyError, ValueError, TypeError, AttributeError, IndexError) as error:
            problem = (
                f"{MODEL_CONFIG} or the weights are damaged or incomplete ({first_line(error)})"
            )
            raise RefusedError(f"{problem}; save the model again with save_pretrained") from None

    def _read(self, folder: Path) -> None:
        import gguf

        config = json.loads((folder / MODEL_CONFIG).read_bytes())
        if (kind := config["model_type"]) not in ARCHITECTURES:
            raise RefusedError(
                f"its weights are of type {kind}, and tokmill converts {', '.join(ARCHITECTURES)}; "
                "for the tokenizer alone, add --vocab-only"
            )
        self.architecture, heads = ARCHITECTURES[kind], config["num_attention_heads"]
        groups = config.get("num_key_value_heads") or heads
        width = config.get("head_dim") or config["hidden_size"] // heads
        rope = {"rope_theta": config.get("rope_theta", 10_000)}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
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
        known = {name: each for each, name in gguf.MODEL_ARCH_NAMES.items()}[self.architecture]
        names = gguf.get_tensor_name_map(known, config["num_hidden_layers"])
        interleaved = {"attn_q": heads, "attn_k": groups} if self.architecture == "llama" else {}
        self._tensors: dict[str, _Tensor] = {}
        for key, tensor in _stored(folder).items():
            if not (name := names.get_name(key, try_suffixes=(".weight", ".bias"))):
                raise RefusedError(f"llama.cpp has no place for {key}; merge any adapter first")
            self._tensors[name] = tensor._replace(heads=interleaved.get(name.split(".")[-2], 0))
        if (scaling := rope.get("rope_type") or rope.get("type") or "default") == "llama3":
            self._tensors["rope_freqs.weight"] = _Tensor(_llama3_factors(rope, width), "F32")
        elif scaling != "default":
            raise RefusedError(f"tokmill does not convert the RoPE scaling {scaling}")
        if config.get("hidden_act", "silu") != "silu":
            raise RefusedError(f"llama.cpp runs {kind} with silu, and not {config['hidden_act']}")
        self.rows = len(self._tensors["token_embd.weight"].values)

    def describe(self, writer: Any) -> None:
        """Tell a `gguf.GGUFWriter` the sizes, and which tensors will follow."""
        import gguf

        for name, value in self._sizes.items():
            getattr(writer, f"add_{name}")(value)
        for name, (values, kind, _) in self._tensors.items():
            kind = kind if values.ndim > 1 else "F32"
            length = values.size * np.dtype(TYPES[kind]).itemsize
            writer.add_tensor_info(
                name, values.shape, values.dtype, length, gguf.GGMLQuantizationType[kind]
            )

    def tensors(self) -> Iterator[Array]:
        """One at a time, so that the model need not fit in memory."""
        return (each.converted() for each in self._tensors.values())
