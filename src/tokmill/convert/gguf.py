"""A tokenizer as a GGUF file for llama.cpp, with a model's weights or alone.

The file holds no regex, only the name of one of llama.cpp's own splits. Its converter finds that
name by a hash of some ids, and so refuses every new vocabulary. We go by the split itself.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.convert.checking import RefusedError, library_ids, sample_texts, ties
from tokmill.convert.sentencepiece import leading_marks, pieces_of, spacing_of
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.core.files import replacing
from tokmill.models.families import Bpe, ByteBpe, Unigram
from tokmill.models.model import Model
from tokmill.models.post_processors import around
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.presets import PRESETS, spelled_out
from tokmill.split.scripts import split_name, whole_scripts

FILE = "tokenizer.gguf"
READER = "llama-tokenize"
EXACT = "train with split: llama3, qwen2 or gpt2, which it runs exactly"
SPLITS = [  # ours, llama.cpp's name, and how that differs
    (PRESETS["gpt2"], "gpt-2", ""),
    (PRESETS["llama3"], "dbrx", ""),  # `llama3` there would also take any word that is a token
    (PRESETS["qwen2"], "qwen2", ""),
    ([{"type": "Digits", "individual_digits": True}, *PRESETS["gpt2"]], "smollm", ""),
    (PRESETS["o200k"], "gpt-4o", "cuts words at combining marks, as in Hindi and Arabic"),
]
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}


class _Way(NamedTuple):
    """How llama.cpp will run a model."""

    name: str
    split: str
    differences: list[str]


def _byte_level(model: ByteBpe) -> _Way:
    rules, differences = model.rules, []
    known = (row for row in SPLITS if row[0] == spelled_out(rules))
    _, name, difference = next(known, ([], "", ""))
    if scripts := whole_scripts(rules):
        raise RefusedError(
            f"llama.cpp has no split that keeps {scripts[0]} words whole, as words.scripts does; "
            "extend without that setting, or start from a base with alphabet: characters"
        )
    if not name or any(step.get("add_prefix_space") for step in rules.splits):
        raise RefusedError(f"llama.cpp does not have the split {split_name(rules)}; {EXACT}")
    if difference:
        differences.append(f"llama.cpp's {split_name(rules)} {difference}, so ids differ; {EXACT}")
    if kinds := {step["type"] for step in rules.normalizers}:
        if kinds != {"NFC"}:
            raise RefusedError(f"llama.cpp does not have the normaliser {min(kinds - {'NFC'})}")
        differences.append("llama.cpp does not normalise, so give it text that is in NFC")
    if model.ignore_merges:
        if name != "dbrx":
            raise RefusedError("llama.cpp has ignore_merges only with the split llama3")
        name = "llama-bpe"
    return _Way("gpt2", name, differences)


def _way(model: Model) -> _Way:
    if isinstance(model, ByteBpe):
        return _byte_level(model)
    if model.rules.marks_spaces and isinstance(model, Bpe) and model.byte_fallback:
        return _Way("llama", "default", [])
    if model.rules.marks_spaces and isinstance(model, Unigram):
        lost = "llama.cpp's Unigram has no byte fallback, so rare characters are unknown there"
        advice = "; it runs BPE with alphabet: characters exactly"
        differences = [lost + advice] if model.byte_fallback else []
        return _Way("t5", "default", differences + ties("llama.cpp", model))
    kind = f"a byte-level {model.family}" if model.rules.is_byte_level else f"this {model.family}"
    raise RefusedError(
        f"llama.cpp cannot run {kind} model; it runs BPE, and Unigram over characters"
    )


def is_exact(model: Model) -> bool:
    """Whether llama.cpp should give our ids for any text."""
    return not _way(model).differences


def _add_tokenizer(writer: Any, tokenizer: Tokenizer, way: _Way, rows: int) -> None:
    model, config = tokenizer.model, tokenizer.config
    pieces = pieces_of(model, rows)
    writer.add_tokenizer_model(way.name)
    writer.add_tokenizer_pre(way.split)
    writer.add_token_list([each.text for each in pieces])
    writer.add_token_types([int(each.kind) for each in pieces])
    if isinstance(model, ByteBpe):
        if not model.merges:
            raise RefusedError("llama.cpp needs at least one merge")
        writer.add_token_merges([" ".join(pair) for pair in model.merges])
    else:
        spacing = spacing_of(model, "llama.cpp")
        writer.add_token_scores([each.score for each in pieces])
        writer.add_add_space_prefix(spacing.prefix)
        writer.add_remove_extra_whitespaces(spacing.collapse)
        if spacing.table:
            writer.add_precompiled_charsmap(spacing.table)
    ids = {role.removesuffix("_token"): model.ids[token] for role, token in config.roles.items()}
    if "eos" in ids:
        ids.setdefault("bos", ids["eos"])  # or llama.cpp would take an ordinary token for it
    for role in (each for each in ROLES if each in ids):
        writer.add_uint32(f"tokenizer.ggml.{ROLES[role]}_token_id", ids[role])
    before, after = around(model)
    writer.add_add_bos_token(before == [ids.get("bos")])
    writer.add_add_eos_token(after == [ids.get("eos")])
    if config.chat_template:
        templates = {"default": config.chat_template} | config.named_templates
        writer.add_chat_template(
            [{"name": name, "template": text} for name, text in templates.items()]
        )


def write_gguf(path: Path, tokenizer: Tokenizer, weights: Weights | None = None) -> list[str]:
    """Returns how llama.cpp is known to differ."""
    from gguf import GGUFWriter

    way, size = _way(tokenizer.model), tokenizer.model.size
    if weights and weights.rows < size:
        raise RefusedError(
            f"the tokenizer has {size:,} tokens, and the model's embedding table {weights.rows:,} "
            "rows; resize that table, and save the model again"
        )
    with replacing(path) as draft:
        writer = GGUFWriter(draft, weights.architecture if weights else "llama")
        _add_tokenizer(writer, tokenizer, way, weights.rows if weights else 0)
        if weights:
            weights.describe(writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in weights.tensors() if weights else ():
            writer.write_tensor_data(tensor)
        writer.close()
    differences = [*way.differences, *leading_marks("llama.cpp", tokenizer.model)]
    if "eos_token" not in tokenizer.config.roles:
        differences.append("llama.cpp will end text at an ordinary token; set eos_token")
    return differences


def llama_ids(path: Path, text: str) -> list[int]:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        options = ["--ids", "--no-bos", "--no-escape", "--no-parse-special", "--log-disable"]
        command = [READER, "-m", str(path.absolute()), "-f", file.name, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise TokmillError(f"{READER} cannot read {path.name} ({said or done.returncode})")
    return list(json.loads(done.stdout))


def llama_agrees(path: Path, model: Model) -> bool | None:
    """On a sample, as one text. None if llama.cpp is not installed."""
    if not shutil.which(READER):
        return None
    texts, missing = sample_texts(model), set(model.missing_bytes)
    text = "\n".join(each for each in texts if missing.isdisjoint(each.encode())) + "."
    return llama_ids(path, text) == library_ids(model, [text])[0]
